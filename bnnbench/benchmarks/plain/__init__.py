"""The obvious Stan programs, built with CmdStan's stock flags: a baseline for speed and an oracle for tests.

They take equal widths, logistic units and the standard prior.
"""

from pathlib import Path
from typing import Any

import numpy as np

from bnnbench.model.families.classes import Classes
from bnnbench.model.model import Model, Problem
from bnnbench.stan.build import build
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output


def plain_executable(model: Model) -> Path:
    kind = "categorical" if isinstance(model.family, Classes) else "gaussian"
    return build(Path(__file__).with_name(f"plain_{kind}.stan"), tuned=False)


def plain_data(problem: Problem) -> dict[str, Any]:
    data = Coordinates(problem.model).data(problem)
    width = problem.model.layers[0].shape[1]
    return {name: data[name] for name in ("N", "K", "H", "x", "y")} | {"width": width, "C": data["n_outputs"]}


def plain_parameters(model: Model, theta: np.ndarray) -> dict[str, Any]:
    first, *middle, last = layers = [layer[0] for layer in model.matrices(theta[None])]
    return {
        "W_in": first[:-1],
        **({"W_hidden": [layer[:-1] for layer in middle]} if middle else {}),
        "b": [layer[-1] for layer in layers[:-1]],
        "W_out": last[:-1],
        "b_out": last[-1],
        "sigma": float(np.exp(theta[model.noise]).sum()),
    }


def plain_draws(model: Model, output: Output) -> np.ndarray:
    """A plain program's draws as parameter vectors. CmdStan writes the first index fastest."""
    theta = np.zeros((len(output.values), model.n_parameters))
    first, *middle, last = layers = model.matrices(theta)

    def read(name: str, *shape: int) -> np.ndarray:
        return output[name].reshape(len(theta), *shape, order="F")

    depth, width = len(layers) - 1, first.shape[2]
    first[:, :-1], last[:, :-1] = (
        read("W_in", first.shape[1] - 1, width),
        read("W_out", width, last.shape[2]),
    )
    for place, layer in enumerate(middle):
        layer[:, :-1] = read("W_hidden", depth - 1, width, width)[:, place]
    for place, layer in enumerate(layers[:-1]):
        layer[:, -1] = read("b", depth, width)[:, place]
    last[:, -1], theta[:, model.noise] = output["b_out"], np.log(output["sigma"])
    return theta

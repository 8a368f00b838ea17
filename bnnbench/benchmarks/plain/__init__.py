"""The obvious Stan programs, built with CmdStan's stock flags: a baseline for speed and an oracle for tests.

They take equal widths, logistic units and the standard prior.
"""

from pathlib import Path
from typing import Any

import numpy as np

from bnnbench.model.likelihoods import Classes
from bnnbench.model.network import Network, Problem
from bnnbench.stan.build import build
from bnnbench.stan.output import Output


def plain_executable(network: Network) -> Path:
    kind = "categorical" if isinstance(network.likelihood, Classes) else "gaussian"
    return build(Path(__file__).with_name(f"plain_{kind}.stan"), tuned=False)


def plain_data(problem: Problem) -> dict[str, Any]:
    network = problem.network
    shape = {"N": problem.n_rows, "K": network.n_inputs, "H": len(network.hidden), "width": network.hidden[0]}
    return {
        **shape,
        "C": network.sizes[-1],
        "x": problem.x,
        "y": network.likelihood.stan_data(problem.y)["y"],
    }


def plain_parameters(network: Network, theta: np.ndarray) -> dict[str, Any]:
    first, *middle, last = layers = [layer[0] for layer in network.layers(theta[None])]
    return {
        "W_in": first[:-1],
        **({"W_hidden": [layer[:-1] for layer in middle]} if middle else {}),
        "b": [layer[-1] for layer in layers[:-1]],
        "W_out": last[:-1],
        "b_out": last[-1],
        "sigma": float(np.exp(theta[network.noise]).sum()),
    }


def plain_draws(network: Network, output: Output) -> np.ndarray:
    """A plain program's draws as parameter vectors. CmdStan writes the first index fastest."""
    theta = np.zeros((len(output.values), network.n_parameters))
    first, *middle, last = layers = network.layers(theta)

    def read(name: str, *shape: int) -> np.ndarray:
        return output[name].reshape(len(theta), *shape, order="F")

    depth, width = len(network.hidden), network.hidden[0]
    first[:, :-1], last[:, :-1] = (
        read("W_in", network.n_inputs, width),
        read("W_out", width, network.sizes[-1]),
    )
    for place, layer in enumerate(middle):
        layer[:, :-1] = read("W_hidden", depth - 1, width, width)[:, place]
    for place, layer in enumerate(layers[:-1]):
        layer[:, -1] = read("b", depth, width)[:, place]
    last[:, -1], theta[:, network.noise] = output["b_out"], np.log(output["sigma"])
    return theta

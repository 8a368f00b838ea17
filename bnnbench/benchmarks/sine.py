"""50 noisy points on sin(5x), one layer of ReLUs, and 50 functions drawn from each method's fit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bnnbench import SVGD, BNNRegressor
from bnnbench.benchmarks.bench import Bench, summary
from bnnbench.datasets.synthetic import sine, sine_truth
from bnnbench.report.style import BLUE, RED

GRID = np.linspace(-2, 2, 201)
REGIONS = {"sd at the data": (0.4, 1.1), "sd in the gap": (0, 0.15), "sd beyond": (1.6, 2)}


def fit(method: str) -> dict[str, Any]:
    model = BNNRegressor(
        hidden=50,
        activation="relu",
        prior="standard",
        noise="constant",
        method=SVGD(particles=50) if method == "svgd" else method,
        random_state=0,
    ).fit(*sine(0))
    functions = model.sample_predictive(GRID[:, None], kind="mean", draws=50)
    spread = functions.std(axis=0)
    by_region = {name: spread[(low <= abs(GRID)) & (abs(GRID) <= high)].mean() for name, (low, high) in REGIONS.items()}
    return {
        "functions": functions,
        **by_region,
        "sigma": model.sigma_,
        "seconds": model.posterior_.facts["seconds"],
    }


def plot(result: Any, ax: Any) -> None:
    X, y = sine(0)
    ax.plot(GRID, np.transpose(result.functions), color=BLUE, alpha=0.25, linewidth=0.8)[0].set_label(
        f"{result.method} draws"
    )
    ax.plot(GRID, sine_truth(GRID), "--", color=RED, linewidth=1, label="truth")
    ax.plot(X[:, 0], y, ".", color="black", label="data")
    ax.set(xlabel="x", ylabel="y", ylim=(-3.5, 3.5))
    ax.legend(loc="upper center", ncols=3)


def run(bench: Bench, methods: Sequence[str] = ("svgd", "mclmc", "nuts")) -> None:
    results = bench.grid(fit, method=methods)
    bench.show("spread", summary(results, "method", [*REGIONS, "sigma", "seconds"]), "of the sampled functions")
    for result in results.itertuples():
        bench.figure(f"sine_{result.method}", partial(plot, result))


if __name__ == "__main__":
    run(Bench("sine"))

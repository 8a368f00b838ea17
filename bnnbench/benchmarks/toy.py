"""A wiggly curve with noise of sd 0.5: 800 training and 200 test points, and two layers of 10 logistic units."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bnnbench import BNNRegressor
from bnnbench.benchmarks.bench import Bench, measure, summary
from bnnbench.datasets.synthetic import toy, toy_truth
from bnnbench.report.style import BLUE, RED

GRID = np.linspace(-3.5, 3.5, 281)


def fit(method: str, seed: int) -> dict[str, Any]:
    X, y = toy(seed)
    model = BNNRegressor(
        hidden=(10, 10),
        activation="logistic",
        prior="standard",
        noise="constant",
        method=method,
        random_state=seed,
    ).fit(X[:800], y[:800])
    scores = measure(model, X[800:], y[800:])
    return {
        **scores,
        "mse": scores["rmse"] ** 2,
        "sigma": model.sigma_,
        "curve": model.predict(GRID[:, None]),
        "function_band": model.predict_interval(GRID[:, None], kind="mean").T,
        "predictive_band": model.predict_interval(GRID[:, None]).T,
    }


def plot(result: Any, ax: Any) -> None:
    X, y = toy(result.seed)
    ax.fill_between(GRID, *result.predictive_band, color=BLUE, alpha=0.15, lw=0, label="95% for a new observation")
    ax.fill_between(GRID, *result.function_band, color=BLUE, alpha=0.45, lw=0, label="95% for the function")
    ax.plot(X[800:, 0], y[800:], ".", color="black", markersize=3, label="test points")
    ax.plot(GRID, result.curve, color=BLUE, linewidth=1, label=f"fit by {result.method}")
    ax.plot(GRID, toy_truth(GRID), "--", color=RED, linewidth=1, label="truth")
    ax.set(xlabel="x", ylabel="y", ylim=(-15, 26))
    ax.legend(loc="upper right")


def run(bench: Bench, methods: Sequence[str] = ("lbfgs", "advi", "svgd", "mclmc", "nuts"), seeds: int = 1) -> None:
    results = bench.grid(fit, method=methods, seed=range(seeds))
    columns = ["mse", "sigma", "coverage", "log_likelihood", "seconds"]
    bench.show("scores", summary(results, "method", columns, "median"), f"median of {seeds} seed(s)")
    for first in results[results["seed"] == 0].itertuples():
        bench.figure(f"toy_{first.method}", partial(plot, first))


if __name__ == "__main__":
    run(Bench("toy"))

"""MNIST digits. `small`: the first 5,000 training and last 1,000 test images, and two layers of 30 logistic
units. `wide`: the same images, and one layer of 400 ReLUs. `full`: that network on all 60,000 and 10,000."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bnnbench import SVGD, BNNClassifier
from bnnbench.benchmarks.bench import Bench, measure, summary
from bnnbench.datasets.public import mnist
from bnnbench.runtime.errors import check_choice

METHODS = {"small": ("lbfgs", "sghmc"), "wide": ("svgd",), "full": ("sghmc",)}
SETTINGS = {"svgd": SVGD(particles=10, steps=2000)}


def fit(part: str, method: str, seed: int) -> dict[str, Any]:
    (X, y), (X_test, y_test) = mnist("train"), mnist("t10k")
    if part != "full":
        X, y, X_test, y_test = X[:5000], y[:5000], X_test[-1000:], y_test[-1000:]
    hidden, activation = ((30, 30), "logistic") if part == "small" else ((400,), "relu")
    model = BNNClassifier(
        hidden,
        activation=activation,
        prior="standard",
        scaling="shared",
        method=SETTINGS.get(method, method),
        random_state=seed,
    )
    model.fit(X, y)
    return {**measure(model, X_test, y_test), "observed": y_test, "predicted": model.predict(X_test)}


def run(bench: Bench, methods: Sequence[str] = (), seeds: int = 1, only: Sequence[str] = ("small",)) -> None:
    for part in only:
        check_choice("part", part, METHODS)
        results = bench.grid(fit, part=[part], method=methods or METHODS[part], seed=range(seeds))
        for first in results[results["seed"] == 0].itertuples():
            confusion = pd.crosstab(first.observed, first.predicted, rownames=["observed"], colnames=["predicted"])
            bench.show(f"confusion {part} {first.method}", confusion, "seed 0")
        bench.show(
            f"scores {part}",
            summary(results, "method", ["accuracy", "log_loss", "calibration_error", "seconds"]),
        )


if __name__ == "__main__":
    run(Bench("mnist"))

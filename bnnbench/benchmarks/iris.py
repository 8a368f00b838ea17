"""Iris: 100 training and 50 test flowers, and two hidden layers of 50 logistic units."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bnnbench import NUTS, BNNClassifier
from bnnbench.benchmarks.bench import Bench, measure, summary
from bnnbench.datasets.public import iris
from bnnbench.datasets.splits import random_split


def fit(method: str, seed: int) -> dict[str, Any]:
    X, y = iris()
    train, test = random_split(len(y), 100, seed)
    model = BNNClassifier(
        hidden=(50, 50),
        activation="logistic",
        prior="standard",
        method=NUTS(chains=4, warmup=500, draws=500, max_depth=6) if method == "nuts" else method,
        random_state=seed,
    ).fit(X[train], y[train])
    return {
        **measure(model, X[test], y[test]),
        "observed": y[test],
        "predicted": model.predict(X[test]),
        "convergence": str(model.convergence()) if seed == 0 else "",
    }


def run(bench: Bench, methods: Sequence[str] = ("lbfgs", "advi", "svgd", "mclmc", "nuts"), seeds: int = 1) -> None:
    results = bench.grid(fit, method=methods, seed=range(seeds))
    for first in results[results["seed"] == 0].itertuples():
        confusion = pd.crosstab(first.observed, first.predicted, rownames=["observed"], colnames=["predicted"])
        bench.show(f"confusion {first.method}", confusion, "seed 0")
        bench.say(first.convergence)
    bench.show("scores", summary(results, "method", ["accuracy", "log_loss", "seconds"]), f"mean of {seeds} seed(s)")


if __name__ == "__main__":
    run(Bench("iris"))

"""Covertype, all 581,012 rows split 80/20: lodgepole pine (class 2) against the rest.

`svgd` is logistic regression at Liu and Wang's settings. `network` is BNNClassifier at its defaults.
Any other method fits the logistic regression.
"""

from collections.abc import Sequence
from typing import Any

from bnnbench import SVGD, BayesianLogisticRegression, BNNClassifier
from bnnbench.benchmarks.bench import Bench, summary
from bnnbench.comparison.evaluation import evaluate
from bnnbench.datasets.public import covertype
from bnnbench.datasets.splits import random_split

REFERENCE = SVGD(particles=100, batch_size=50, steps=6000, rate=0.01)


def fit(method: str, seed: int) -> dict[str, Any]:
    X, cover = covertype()
    logistic = BayesianLogisticRegression(
        prior="gamma", method=REFERENCE if method == "svgd" else method, random_state=seed
    )
    model = BNNClassifier(random_state=seed) if method == "network" else logistic
    record = evaluate(model, model.spec().read(X, cover == 2), random_split(len(X), round(0.8 * len(X)), seed))
    return {
        name: record[name]
        for name in ("accuracy", "log_loss", "calibration_error", "fit_seconds", "peak_mb", "verdict")
    }


def run(bench: Bench, methods: Sequence[str] = ("svgd", "network"), seeds: int = 1) -> None:
    results = bench.grid(fit, method=methods, seed=range(seeds))
    bench.show(
        "scores",
        summary(results, "method", ["accuracy", "log_loss", "calibration_error", "fit_seconds", "peak_mb"]),
    )


if __name__ == "__main__":
    run(Bench("covertype"))

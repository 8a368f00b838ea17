"""Boston housing on the standard splits: one layer of 50 ReLUs, the gamma prior, and SVGD's progress by step."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bnnbench import SVGD, BNNRegressor
from bnnbench.benchmarks.bench import Bench, measure, summary
from bnnbench.datasets.public import uci
from bnnbench.datasets.splits import uci_splits

TRACED = SVGD(checkpoints=(0, 250, 500, 1000, 2000, 3000, 4000))  # otherwise the defaults


def fit(method: str, split: int) -> dict[str, Any]:
    X, y = uci("boston")
    train, test = uci_splits("boston", len(y))[split]
    model = BNNRegressor(
        hidden=50,
        activation="relu",
        prior="gamma",
        noise="constant",
        method=TRACED if method == "svgd" else method,
        random_state=split,
    ).fit(X[train], y[train])
    trace = model.trace(X[test], y[test]).reset_index().to_dict("records") if method == "svgd" else []
    return {**measure(model, X[test], y[test]), "trace": trace}


def run(bench: Bench, methods: Sequence[str] = ("svgd",), seeds: int = 20) -> None:
    results = bench.grid(fit, method=methods, split=range(min(seeds, 20)))
    if steps := results["trace"].sum():
        bench.show("by step", pd.DataFrame(steps).groupby("step")[["rmse", "log_likelihood"]].mean(), "SVGD")
    table = summary(results, "method", ["rmse", "log_likelihood", "crps", "coverage", "seconds"])
    errors = results.groupby("method")[["rmse", "log_likelihood"]].sem().add_suffix("_se")
    bench.show("scores", table.join(errors), f"mean of {min(seeds, 20)} splits; Liu and Wang report 2.957 and -2.504")


if __name__ == "__main__":
    run(Bench("boston"))

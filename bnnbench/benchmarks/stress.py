"""The defaults on awkward data, against a regularised linear model that is right or nearly so."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnnbench import BNNClassifier, BNNRegressor, compare
from bnnbench.benchmarks.bench import Bench
from bnnbench.datasets.synthetic import AWKWARD, awkward
from bnnbench.runtime.errors import check_choice


def fit(case: str, seed: int) -> dict[str, Any]:
    X, y, n_train = awkward(case, seed)
    model = BNNClassifier() if y.dtype == bool else BNNRegressor()
    split = np.arange(n_train), np.arange(n_train, len(y))
    table = compare({"ours": model, "linear": "linear"}, X, y, cv=[split], random_state=seed)
    merit = table["log_likelihood"] if "log_likelihood" in table else -table["log_loss"]
    return {**merit.to_dict(), "seconds": table.loc["ours", "fit_seconds"]}


def run(bench: Bench, seeds: int = 5, only: Sequence[str] = AWKWARD) -> None:
    for case in only:
        check_choice("case", case, AWKWARD)
    results = bench.grid(fit, case=only, seed=range(seeds)).eval("lead = ours - linear")
    groups = results.groupby("case", sort=False)
    errors = groups[["linear", "lead"]].sem().add_suffix("_se")
    table = pd.concat([groups[["ours", "linear", "lead", "seconds"]].mean(), errors], axis=1)
    bench.show("log-likelihood", table, f"on 1,000 new rows, mean of {seeds} simulated data sets")


if __name__ == "__main__":
    run(Bench("stress"))

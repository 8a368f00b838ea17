"""Nine UCI regression tables on their standard splits, beside the published results.

`auto` is BNNRegressor at its defaults, whose architecture is not the published one. `like-for-like`
is that one (a layer of 50, constant noise) under NUTS's fast preset, on the five small tables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnnbench import NUTS, BNNRegressor
from bnnbench.benchmarks.bench import Bench, evaluation_job, summary
from bnnbench.benchmarks.published import SOURCES, UCI_RESULTS
from bnnbench.comparison.evaluation import row_scores
from bnnbench.comparison.runner import Job
from bnnbench.datasets.public import SMALL_UCI, UCI, uci
from bnnbench.datasets.splits import uci_splits
from bnnbench.diagnostics.scores import coverage_by_quintile
from bnnbench.runtime.errors import check_choice

TABLES = (*UCI, "wine-distinct")  # the last is wine without its duplicate rows, split afresh


def jobs_for(table: str, method: str, count: int) -> list[Job]:
    check_choice("table", table, TABLES)
    X, y = uci(table.removesuffix("-distinct"))
    if table == "wine-distinct":
        first_copies = np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])
        X, y = X[first_copies], y[first_copies]
    options: dict[str, Any] = {"method": method}
    if method == "like-for-like":
        options = {"hidden": 50, "noise": "constant", "scaling": "columns", "method": NUTS.fast()}
        count *= table in SMALL_UCI
    return [
        evaluation_job(
            {"table": table, "model": method, "split": number},
            BNNRegressor(random_state=number, **options),
            X,
            y,
            split,
        )
        for number, split in enumerate(uci_splits(table, len(y))[:count])
    ]


def run(
    bench: Bench,
    methods: Sequence[str] = ("auto", "like-for-like"),
    seeds: int = 20,
    only: Sequence[str] = TABLES,
) -> None:
    results = bench.run([job for method in methods for table in only for job in jobs_for(table, method, seeds)])
    keys, scores = ["model", "table"], ["rmse", "log_likelihood", "crps", "coverage"]
    groups = results.groupby(keys, sort=False)
    ours = summary(results, keys, [*scores, "fit_seconds"]).join(groups[scores[:3]].sem().add_suffix("_se"))
    bench.show("scores", ours.assign(splits=groups.size(), method=groups["method"].first()))

    by_row = {key: row_scores(own.to_dict("records")) for key, own in groups}
    quintiles = {
        key: coverage_by_quintile(rows["prediction"], rows["coverage"])["coverage"] for key, rows in by_row.items()
    }
    bench.show(
        "coverage by quintile",
        pd.DataFrame(quintiles).T.rename_axis(keys),
        "of the prediction, for 95% intervals",
    )

    for place, score in enumerate(scores[:2]):
        published = pd.DataFrame({name: [pair[place] for pair in row] for name, row in UCI_RESULTS.items()}, SOURCES).T
        published["best published"] = published.max(axis=1) if place else published.min(axis=1)
        beside = ours[score].unstack("model").join(published).rename_axis("table")
        bench.show(f"published {score}", beside, "`auto` does not use the published architecture")


if __name__ == "__main__":
    run(Bench("uci"))

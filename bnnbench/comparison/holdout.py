"""A model's quality on held-out rows, beside simple baselines'."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.comparison.pinning import pinned
from bnnbench.comparison.splits import deal, duplicate_groups, time_ranks
from bnnbench.diagnostics.scores import summarise
from bnnbench.estimators.base import BayesianEstimator, draw_seed
from bnnbench.estimators.baselines import Baseline, beside, linear_scores, named_baseline, settled_roles
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.predictions import row_scores
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.spec import Prepared
from bnnbench.runtime.progress import notify

_FEWEST_ROWS = 20
_MANY_LEVELS = 15  # a category with this many is likely to bring new ones
_FEWEST_SCORED = 5


@dataclass(frozen=True)
class Holdout:
    first: Fit  # to the other rows
    rows: Rows
    scores: pd.DataFrame  # a row for the model, for any parts of the rows, and for each baseline
    how: str  # the rows were chosen


def score_holdout(
    model: BayesianEstimator, rows: Rows, share: float, groups: pd.Series | None = None, times: pd.Series | None = None
) -> Holdout | None:
    """None if there are too few rows to spare. `groups` and `times` have a value for each of the user's rows."""
    prepared = model.spec().prepare(rows)  # so that a bad cell is named by its place in the whole table
    classifies, seed, crowded = prepared.labels is not None, draw_seed(model.random_state), None
    if times is not None:
        ranks = time_ranks(times)[rows.positions]
        is_test, how = ranks > np.quantile(ranks, 1 - share, method="lower"), f"the latest by {times.name!r}"
    elif groups is not None:
        codes = pd.factorize(groups, use_na_sentinel=False)[0][rows.positions]
        is_test, how = _whole_groups(codes, share, seed), f"whole groups of {groups.name!r}"
    else:
        copies = duplicate_groups(prepared.cells, rows.y)
        is_test, how, crowded = np.zeros(len(rows), bool), "chosen at random", _most_crowded(prepared)
        if crowded is not None:  # half of the rows come as whole levels, or none would show what a new level gets
            share, how = (
                share / 2,
                f"half at random, and half as whole levels of {prepared.encoding.schema.used[crowded].name!r}",
            )
            is_test = _whole_groups(pd.factorize(prepared.cells[:, crowded], use_na_sentinel=False)[0], share, seed)
        rank = deal(rows.first_y, copies, classifies, seed)
        is_test |= np.floor((rank + 1) * share) > np.floor(rank * share)
    if len(rows) < _FEWEST_ROWS or not is_test.any() or (rows.y[~is_test].nunique() < 2).any():
        notify("Too few rows to hold some out, so the fit is not scored")
        return None
    train, test = rows.take(np.flatnonzero(~is_test)), rows.take(np.flatnonzero(is_test))
    with warnings.catch_warnings(action="ignore"):  # the final fit gives the same ones
        first = pinned(model, prepared).fit_rows(train).fit_
    by_row = {"model": (own := row_scores(first, test))}
    if (crowded := _most_crowded(prepared)) is not None:
        is_seen, name = (
            np.isin(prepared.cells[is_test, crowded], prepared.cells[~is_test, crowded]),
            prepared.encoding.schema.used[crowded].name,
        )
        if min(is_seen.sum(), (~is_seen).sum()) >= _FEWEST_SCORED:
            by_row |= {f"  {name!r} seen in training": own[is_seen], f"  {name!r} new": own[~is_seen]}
    if (linear := linear_scores(first, test)) is not None:
        constant = Baseline(named_baseline("constant", classifies), settled_roles(first.encoding.schema), first.order)
        by_row["linear model"] = beside(first, linear)
        name = "baseline (class shares)" if classifies else "baseline (mean)"
        by_row[name] = beside(first, constant.fit(train).row_scores(test))
    scores = pd.DataFrame.from_dict({name: summarise(table) for name, table in by_row.items()}, orient="index")
    return Holdout(first, test, scores, how)


def _whole_groups(codes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """At least one group, and never all."""
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    count = np.searchsorted(sizes[order].cumsum() - sizes[order] / 2, share * len(codes))
    return np.isin(codes, order[: min(max(count, 1), len(order) - 1)])


def _most_crowded(prepared: Prepared) -> int | None:
    """The used column with the most levels, if it has many."""
    counts = [len(column.levels) or (coder.levels or (0,))[0] for column, coder in prepared.encoding.pairs]
    return int(np.argmax(counts)) if max(counts) >= _MANY_LEVELS else None

"""What a fit warns of: what it set aside in the table, and ways in which it is weaker than it looks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.estimators.rows import Rows
from bnnbench.features.encoding import Encoding
from bnnbench.features.plain import Plain
from bnnbench.model.data import Data, Target, evenly_spaced
from bnnbench.model.families.family import Family
from bnnbench.model.families.scale import tally
from bnnbench.model.fitted import Fitted
from bnnbench.model.predictive import log_mean_exp
from bnnbench.tables.cells import first_of
from bnnbench.tables.roles import CATEGORY, FREE_TEXT, IDENTIFIER
from bnnbench.tables.wild import tame_range

_CHECKED_ROWS, _CHECKED_DRAWS = 1000, 40
_LEAST_EXPLAINED = 0.02  # of the best constant's loss
_MOST_SHORTFALL, _SURE = 0.1, 3.0  # of the target's total; and in standard errors
_GIVEAWAY = 0.97  # the share of the target's variance that one column explains
_FEWEST_ROWS, _GIVEAWAY_ROWS = 30, 20_000
_NAMED_COLUMNS = 5


def about_the_table(encoding: Encoding, rows: Rows, cells: np.ndarray, family: Family) -> list[str]:
    messages = []
    if left := [f"{c.name!r} ({c.role})" for c in encoding.schema.columns if c.role in (IDENTIFIER, FREE_TEXT)]:
        messages.append(f"Left out: {', '.join(left)}. To use one, name it in keep or categorical.")
    if rows.n_without_target:
        messages.append(f"Dropped {rows.n_without_target:,} row(s) with no target.")
    wild, is_plain = [], False
    for (column, coder), own, values in zip(encoding.pairs, encoding.schema.select(rows.frame), cells.T):
        if column.role != CATEGORY and (is_wild := _is_wild(values, rows.weight)).any():
            wild.append(_named(column.name, own, is_wild))
            is_plain = type(coder) is Plain
    if wild:
        treatment = (
            "They are used as they are, and can swamp their columns" if is_plain else "The fit limits their effect"
        )
        messages.append(f"Some cells are far from the rest of their column: {_listed(wild)}. {treatment}; check them.")
    for name, own in rows.y.items() if family.has_numbers else ():
        if (is_wild := _is_wild(family.on_model_scale(own.to_numpy()), rows.weight)).any():
            treatment = "takes it only to lie that way" if family.tames_wild_values else "takes it as it is"
            messages.append(
                f"The target has a value far from the rest: {_named(name, own, is_wild)}. "
                f"The fit {treatment}; check it."
            )
    return messages


def about_giveaways(encoding: Encoding, cells: np.ndarray, target: Target) -> list[str]:
    """Columns that alone all but settle the target: sorted by one of them, neighbouring rows have like targets."""
    kept = np.random.default_rng(0).permutation(len(cells))[:_GIVEAWAY_ROWS]  # so that ties fall in no order
    columns, response, found = encoding.schema.used, target.rows(kept).response, []
    n_unavoidable = (response.shape[1] - 1) * (target.values.dtype.kind == "i")  # a step from each class to the next
    for column, own in zip(columns, cells[kept].T) if len(columns) > 1 and len(kept) >= _FEWEST_ROWS else ():
        steps = (np.diff(response[np.argsort(own, kind="stable")], axis=0) ** 2).sum(axis=1)
        if np.sort(steps)[: len(steps) - n_unavoidable].mean() / 2 <= (1 - _GIVEAWAY) * response.var(axis=0).sum():
            found.append(repr(column.name))
    advice = "If that is not known when you need a prediction, or is worked out from the target, drop it."
    return [f"Column {_listed(found)} alone all but gives the target away. {advice}"] if found else []


def _is_wild(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    is_known = ~np.isnan(values)
    low, high = tame_range(*tally(values[is_known], weight[is_known]))
    return (values < low) | (values > high + 4 * np.spacing(abs(high)))


def _named(name: object, cells: pd.Series, is_wild: np.ndarray) -> str:
    others = is_wild.sum() - 1
    return f"{name!r} has {first_of(cells, is_wild)}" + (f" and {others:,} more" if others else "")


def _listed(items: list[str]) -> str:
    return "; ".join(items[:_NAMED_COLUMNS]) + "; ..." * (len(items) > _NAMED_COLUMNS)


def about_the_fit(fitted: Fitted, data: Data) -> list[str]:
    draws, some = fitted.posterior.flat, data.rows(evenly_spaced(len(data), _CHECKED_ROWS))
    posterior = replace(fitted.posterior, draws=draws[None, evenly_spaced(len(draws), _CHECKED_DRAWS)])
    fitted, y = replace(fitted, posterior=posterior), some.target.values  # type: ignore[type-var]
    messages: list[str] = []
    if not fitted.model.family.has_numbers:
        by_block = fitted.map_mixtures(
            some.features, lambda own, rows: log_mean_exp(own.log_likelihood(some.target.rows(rows)))
        )
        explained = 1 + np.concatenate(by_block).mean() / (special.entr(np.bincount(y) / len(y)).sum() or np.inf)
    elif some.target.censored is not None:
        return []  # a mean cannot be held against a value that was not seen
    else:
        means = np.concatenate(fitted.map_mixtures(some.features, lambda mixture, rows: mixture.mean()))
        pairs = [
            (own[~np.isnan(own)], mean[~np.isnan(own)], some.weight[~np.isnan(own)])
            for own, mean in zip(*np.atleast_2d(y.T, means.T))
        ]
        explained = max(_share_explained(own, mean) for own, mean, _ in pairs if len(own))
        messages += filter(None, (_shortfall(*pair, fitted.model.family) for pair in pairs if len(pair[0]) > 1))
    if not explained >= _LEAST_EXPLAINED:
        others = (
            "fewer layers or another method"
            if fitted.model.prior.learns_columns
            else "prior='hierarchical' or another method"
        )
        messages.insert(
            0,
            "The fit is no better than a constant, even on its training rows. The columns may say nothing about "
            f"the target; otherwise try {others}.",
        )
    return messages


def _share_explained(y: np.ndarray, mean: np.ndarray) -> float:
    """Of the variance; or of that of the ranks, since a few large values can hide all that a fit knows."""
    values, counts = tally(y, np.ones(len(y)))
    ranks, ranked_means = (np.interp(own, values, counts.cumsum() - counts / 2) for own in (y, mean))
    return float(
        max(
            1 - np.mean((y - mean) ** 2) / (y.var() or np.inf),
            1 - np.var(ranks - ranked_means) / (ranks.var() or np.inf),
        )
    )


def _shortfall(y: np.ndarray, mean: np.ndarray, weight: np.ndarray, family: Family) -> str | None:
    observed, predicted = np.average(y, weights=weight), np.average(mean, weights=weight)
    error = np.sqrt(((weight * (y - mean - observed + predicted)) ** 2).sum()) / weight.sum()
    if not abs(predicted - observed) > max(_MOST_SHORTFALL * np.average(np.abs(y), weights=weight), _SURE * error):
        return None
    remedy = (
        "" if family.tames_wild_values else " The default, noise='flexible', follows skewed targets and heaps at zero."
    )
    return (
        f"The predictions do not add up to the target: on training rows they average {predicted:.4g}, and the "
        f"target {observed:.4g}.{remedy}"
    )

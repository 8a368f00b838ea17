"""The splits that every model in a comparison shares."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TimeSeriesSplit, check_cv

from bnnbench.datasets.splits import Split
from bnnbench.runtime.errors import check_count
from bnnbench.tables.cells import as_numbers, first_of
from bnnbench.tables.dates import as_dates, looks_like_dates


def duplicate_groups(cells: np.ndarray, y: pd.DataFrame) -> np.ndarray:
    """A number that copies of a row share, whatever their identifiers. A copy in training flatters a test row."""
    table = pd.DataFrame(np.column_stack([cells, *(pd.factorize(own)[0] for _, own in y.items())]), copy=False)
    groups = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    # With so few distinct rows, repeats are the data and not an accident of it.
    return groups if np.bincount(groups).max() <= max(2, len(groups) / 20) else np.arange(len(groups))


def deal(y: pd.Series, groups: np.ndarray, classifies: bool, seed: int) -> np.ndarray:
    """Each row's rank when groups are shuffled and then lined up by target. Evenly spaced ranks are stratified."""
    strata = (
        pd.factorize(y)[0] if classifies else 10 * y.rank(method="min").fillna(0).to_numpy().astype(int) // (len(y) + 1)
    )
    _, first_rows, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort([np.random.default_rng(seed).random(len(first_rows)), strata[first_rows]])
    return np.argsort(order)[group]


def make_splits(
    cv: Any, X: pd.DataFrame, y: pd.Series, groups: np.ndarray, by_user: bool, classifies: bool, seed: int
) -> list[Split]:
    """`groups` are the user's if `by_user`, and otherwise mark the duplicate rows."""
    if not isinstance(cv, Integral):
        return list(check_cv(cv).split(X, y, groups if by_user else None))
    check_count("cv", cv, least=2)
    if (n_groups := len(np.unique(groups))) < int(cv):
        raise ValueError(f"{cv} folds need at least {cv} {'groups' if by_user else 'distinct rows'}, not {n_groups}.")
    if by_user:  # their sizes differ, which these splitters allow for
        splitter = (StratifiedGroupKFold if classifies else GroupKFold)(cv, shuffle=True, random_state=seed)
        return list(splitter.split(X, pd.factorize(y)[0], groups))
    fold = deal(y, groups, classifies, seed) % int(cv)
    return [(np.flatnonzero(fold != index), np.flatnonzero(fold == index)) for index in range(int(cv))]


def time_ranks(times: pd.Series) -> np.ndarray:
    """Each row's place in time, from 0. Rows with one time share it."""
    when = as_dates(times, None) if looks_like_dates(times) else pd.Series(as_numbers(times)[0])
    if (is_unknown := when.isna().to_numpy()).any():
        raise ValueError(
            f"Column {times.name!r} needs a date or number in every row, but has {first_of(times, is_unknown)}."
        )
    return pd.factorize(when, sort=True)[0]


def forward_splits(times: pd.Series, count: int) -> list[Split]:
    """Splits that train on the past and test on what follows."""
    ranks = time_ranks(times)
    parts = TimeSeriesSplit(count).split(np.arange(ranks.max() + 1))
    return [(np.flatnonzero(np.isin(ranks, past)), np.flatnonzero(np.isin(ranks, next_))) for past, next_ in parts]

"""R-hat and effective sample sizes, through ArviZ.

They equal its "rank" R-hat and "bulk" ESS (Vehtari et al. 2021). ArviZ would rank each quantity in a call of its
own, and that is most of a report's time, so it is given them already ranked.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

TAIL = (0.05, 0.95)
_AXES: dict[str, Any] = {"chain_axis": 0, "draw_axis": 1}
_RANK_OFFSET = 3 / 8  # Blom's (1958)
_RANKED_AT_ONCE = 100_000  # values


def measure_chains(values: np.ndarray, names: list[Any] | None = None) -> pd.DataFrame:
    """R-hat and effective sample sizes of (chain, draw, quantity) values."""
    from arviz_stats.base import array_stats

    with warnings.catch_warnings(action="ignore"):
        bulk = array_stats.ess(_normal_scores(_both_halves(values)), method="mean", **_AXES)
        tail = array_stats.ess(values.astype(float), method="tail", prob=TAIL, **_AXES)
    return pd.DataFrame({"R-hat": split_r_hat(values), "bulk ESS": bulk, "tail ESS": tail}, index=names)


def split_r_hat(values: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat of (chain, draw, quantity) values. Stuck chains count as infinite."""
    from arviz_stats.base import array_stats

    if len(values) == 1:  # ArviZ wants two chains, so give it the halves
        values = values[:, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    with warnings.catch_warnings(action="ignore"):
        values = _both_halves(values)
        folded = np.abs(values - np.median(values, axis=(0, 1)))
        middle, spread = (array_stats.rhat(_normal_scores(own), method="split", **_AXES) for own in (values, folded))
    return np.where(np.isnan(middle), np.inf, np.fmax(middle, spread))


def _both_halves(values: np.ndarray) -> np.ndarray:
    """An odd chain's middle draw is in neither half, so it has no rank."""
    return np.delete(values, [values.shape[1] // 2] * (values.shape[1] % 2), axis=1).astype(float)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank among its quantity's."""
    from scipy.stats import rankdata

    flat = values.reshape(-1, values.shape[2]).T
    blocks = np.array_split(flat, min(len(flat), flat.size // _RANKED_AT_ONCE + 1))
    ranks = np.concatenate([rankdata(block, axis=1) for block in blocks])
    return special.ndtri((ranks - _RANK_OFFSET) / (flat.shape[1] + 1 - 2 * _RANK_OFFSET)).T.reshape(values.shape)

"""R-hat and effective sample sizes, through ArviZ."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

TAIL = (0.05, 0.95)


def measure_chains(values: np.ndarray, names: list[Any] | None = None) -> pd.DataFrame:
    """R-hat and effective sample sizes of (chain, draw, quantity) values."""
    from arviz_stats.base import array_stats

    values, axes = values.astype(float), {"chain_axis": 0, "draw_axis": 1}
    with warnings.catch_warnings(action="ignore"):
        bulk = array_stats.ess(values, method="bulk", **axes)
        tail = array_stats.ess(values, method="tail", prob=TAIL, **axes)
    return pd.DataFrame({"R-hat": split_r_hat(values), "bulk ESS": bulk, "tail ESS": tail}, index=names)


def split_r_hat(values: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat of (chain, draw, quantity) values. Stuck chains count as infinite."""
    from arviz_stats.base import array_stats

    if len(values) == 1:  # ArviZ wants two chains, so give it the halves
        values = values[:, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    with warnings.catch_warnings(action="ignore"):
        r_hat = array_stats.rhat(values.astype(float), chain_axis=0, draw_axis=1, method="rank")
    return np.where(np.isnan(r_hat), np.inf, r_hat)

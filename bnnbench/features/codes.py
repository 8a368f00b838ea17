"""Telling a whole number that is a code, such as a zip or a shop's number, from one that measures something."""

import re

import numpy as np

MOST_LEVELS = 50_000
_LEAST_REPEATS = 1.5  # rows a value
_CODE_NAME = re.compile(r"(?i)(^|[\W_])(id|key|no|nr|num|number|code|zip|fips|sku)$|^id[\W_]|(zip|post|postal)code")
_CAMEL_CODE_NAME = re.compile(r"[a-z](Id|ID|Code|No)$")
_SURE = 3.0  # standard errors
_LEAST_SPREAD = 0.05  # in target sds


def code_spread(name: str, cells: np.ndarray, response: np.ndarray) -> float | None:
    """The rough sd of the effects of a code's values, or None for a column that is no code.

    A measurement's neighbouring values have like targets. A code's differ by more than their rows' own scatter
    explains. `response` is (row, column), with an sd of about 1.
    """
    is_known = ~np.isnan(cells)
    cells, response = cells[is_known], response[is_known]
    if (cells != cells.round()).any():
        return None
    _, level, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if not 2 < len(counts) <= min(MOST_LEVELS, len(cells) / _LEAST_REPEATS):
        return None
    means = np.column_stack([np.bincount(level, own) for own in response.T]) / counts[:, None]
    within = ((response - means[level]) ** 2).mean(axis=1).sum() / (len(cells) - len(counts)) + 1e-12
    # Second differences, which a smooth trend leaves near 0.
    by_chance = 1 / counts[:-2] + 4 / counts[1:-1] + 1 / counts[2:]
    ratio = np.mean((np.diff(means, 2, axis=0) ** 2).mean(axis=1) / by_chance) / within
    error = np.sqrt(4 / len(by_chance) + 2 / (len(cells) - len(counts)))
    if np.log(ratio + 1e-12) < _SURE * error and not (_CODE_NAME.search(name) or _CAMEL_CODE_NAME.search(name)):
        return None
    return float(np.sqrt(np.clip((ratio - 1) * within / (6 * np.mean(1 / by_chance)), _LEAST_SPREAD**2, 1)))

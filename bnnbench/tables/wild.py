"""Values so far from all the others that they are more likely slips or codes than measurements."""

import numpy as np

_MOST_SHARE, _MOST_ALWAYS = 0.01, 2  # of the rows on each side that can be wild; and how many always can
# A wild value is this many times as far from the middle as the next tame one. Costs and incomes are skewed
# enough for a factor of three or four between their largest two.
_LEAP = 8
_FEWEST_VALUES = 8  # among fewer distinct values, nothing stands out


def tame_range(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The least and greatest of some sorted values that are not wild."""
    if len(distinct) < _FEWEST_VALUES:
        return float(distinct[0]), float(distinct[-1])
    return -_greatest_tame(-distinct[::-1], counts[::-1]), _greatest_tame(distinct, counts)


def _greatest_tame(distinct: np.ndarray, counts: np.ndarray) -> float:
    # The middle of the distinct values, since a heap at zero would make every other value look far off.
    middle = distinct[len(distinct) // 2]
    rows_above = counts[::-1].cumsum()[::-1][1:]
    reach = np.maximum(distinct[:-1] - middle, middle - distinct[len(distinct) // 4])
    leaps = (distinct[1:] - middle > _LEAP * reach) & (rows_above <= max(_MOST_ALWAYS, _MOST_SHARE * counts.sum()))
    return float(distinct[np.argmax(leaps)] if leaps.any() else distinct[-1])

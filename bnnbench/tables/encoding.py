"""From a user's table to standardised features, learned from the training rows alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.runtime.errors import check_choice
from bnnbench.tables.columns import MISSING, Column
from bnnbench.tables.roles import CATEGORY, NUMBER
from bnnbench.tables.schema import Overrules, Schema

MOST_FEATURES, MOST_CELLS = 20_000, 1_000_000_000
MOST_LEVELS = 100  # rarer ones share a feature
SCALINGS = ("columns", "shared")
_RARELY_DIFFERS = 0.01  # a nearly constant column differs from its usual value in fewer rows than this


def feature_names(column: Column) -> list[str]:
    """A number or date comes first; the rest are indicators or waves, of size 1."""
    if column.role == CATEGORY:
        return [f"{column.name}={level}" for level in column.categories[len(column.categories) == 2 :]]
    return [column.name, *column.waves(np.empty(0)), *[f"{column.name}={MISSING}"] * column.has_blanks]


def features(column: Column, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """(row, feature) values, NaN where unknown, and which rows are unlike the training data."""
    if column.role == CATEGORY:
        codes, count = column.codes(cells), len(column.categories)
        indicators = (codes[:, None] == np.arange(count == 2, count)).astype(float)
        indicators[codes < 0] = np.nan
        return indicators, codes < 0
    values = column.read(cells)
    blanks = [np.isnan(values)] * column.has_blanks
    return np.column_stack([values, *column.waves(values).values(), *blanks]), column.is_odd(values)


@dataclass
class Encoding:
    schema: Schema
    centre: np.ndarray
    scale: np.ndarray
    bound: np.ndarray  # on each standardised feature's size

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        row_weight: np.ndarray,
        overrules: Overrules,
        scaling: str = "columns",
    ) -> "Encoding":
        check_choice("scaling", scaling, SCALINGS)
        _check_size(*frame.shape)
        schema = Schema.learn(frame, overrules, MOST_LEVELS)
        used = list(zip(schema.used, schema.select(frame)))
        _check_size(len(frame), sum(len(feature_names(column)) for column, _ in used))

        summaries, is_number = [], []
        for column, cells in used:
            for place, values in enumerate(features(column, cells)[0].T):
                is_measured = place == 0 and column.role != CATEGORY
                summaries.append(_summarise(values, row_weight, is_measured))
                is_number.append(is_measured and column.role == NUMBER)
        centre, scale, bound, width = np.array(summaries).T.copy()
        if scaling == "shared" and any(is_number):
            scale[is_number], bound[is_number] = width[is_number].max(), _NO_BOUND
        return cls(schema, centre, scale, bound)

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.schema.used for name in feature_names(column)]

    @property
    def spans(self) -> list[slice]:
        """Where each used column's features stand."""
        ends = np.cumsum([0, *(len(feature_names(column)) for column in self.schema.used)])
        return list(map(slice, ends, ends[1:]))

    def encode(self, frame: pd.DataFrame) -> tuple[np.ndarray, dict[str, int]]:
        """The standardised features, and for each column how many rows are unlike its training data, if any.

        Unknown values, such as a new category, stand at the training mean.
        """
        _check_size(len(frame), len(self.centre))
        x, odd_rows = np.empty((len(frame), len(self.centre)), order="F"), {}
        for column, cells, own in zip(self.schema.used, self.schema.select(frame), self.spans):
            values, is_odd = features(column, cells)
            x[:, own] = self.standardise(values, own)
            if is_odd.any():
                odd_rows[column.name] = int(is_odd.sum())
        return x, odd_rows

    def standardise(self, values: np.ndarray, own: slice) -> np.ndarray:
        values = np.clip((values - self.centre[own]) / self.scale[own], -self.bound[own], self.bound[own])
        return np.where(np.isnan(values), 0, values)


_NO_BOUND = 1e15  # still keeps a wild value from overflowing the network


def _summarise(values: np.ndarray, row_weight: np.ndarray, is_measured: bool) -> tuple[float, float, float, float]:
    """One feature's centre, scale, bound and range."""
    if (is_blank := np.isnan(values)).any():
        values, row_weight = values[~is_blank], row_weight[~is_blank]
    shifted = values - values[0]  # exact, so a large offset costs no digits
    mean = shifted @ row_weight / row_weight.sum()
    sd = float(np.sqrt((shifted - mean) ** 2 @ row_weight / row_weight.sum()))
    centre, width = float(values[0] + mean), float(np.ptp(shifted))
    if not is_measured or sd == 0:
        return centre, 0.5, _NO_BOUND, width
    # Dividing a border pixel by its tiny sd would blow it up, in training and even more on new rows.
    usual = np.median(shifted[:: max(1, len(shifted) // 101)])
    if (shifted != usual) @ row_weight < _RARELY_DIFFERS * row_weight.sum():
        return centre, width / 3, 6.0, width
    return centre, sd, _NO_BOUND, width


def _check_size(n_rows: int, n_features: int) -> None:
    if n_features > MOST_FEATURES or n_rows * n_features > MOST_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {n_features:,} features are past the limits of {MOST_FEATURES:,} features and "
            f"{MOST_CELLS:,} cells. Leave out some columns or rows."
        )

"""The column that a count is proportional to. It is no feature, so that doubling it doubles the mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.features.coder import Coded, Coder
from bnnbench.tables.cells import first_of
from bnnbench.tables.columns import Column


@dataclass(frozen=True)
class Exposure(Coder):
    def code(self, column: Column, cells: np.ndarray) -> Coded:
        return Coded(exposure=cells)

    def names(self, column: Column) -> list[str]:
        return []

    def is_odd(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return np.zeros(len(cells), bool)

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.full(len(shares), column.high)


def read_exposure(column: Column, cells: pd.Series) -> np.ndarray:
    values = column.read(cells)
    if (is_odd := ~(values > 0)).any():
        raise ValueError(
            f"The exposure {column.name!r} must be above 0 in every row, but has {first_of(cells, is_odd)}."
        )
    return values

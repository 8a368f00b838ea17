"""Knowing the training rows again, without keeping them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.model.data import Target

# Each row sets one bit of a table. Any other row finds its bit set with a chance of about one in this many, so
# the table tells what share of a set of rows it has seen, and cannot say that of any one row for sure.
_BITS_A_ROW = 8
_MOST_SEEN = 0.05  # a share this small barely moves a conformal quantile
_SURE = 3.5  # standard errors


def row_hashes(cells: np.ndarray, target: Target) -> np.ndarray:
    """In float32, so that a trip through a text file changes nothing."""
    columns = [*cells.T, *target.values.reshape(len(cells), -1).T, target.sides]
    with np.errstate(over="ignore"):
        table = pd.DataFrame(dict(enumerate(np.nan_to_num(own, nan=np.inf).astype(np.float32) + 0 for own in columns)))
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


@dataclass(frozen=True)
class Fingerprint:
    n_rows: int
    is_weighted: bool = False
    total: int | None = None  # of the rows' hashes. This and the rest are None for a file in format 1.
    weighted_total: float | None = None
    bits: np.ndarray | None = None
    repeats: float = 0.0  # the share of the rows that have a twin: the chance that a new row is one of them

    @classmethod
    def of(cls, hashes: np.ndarray, weight: np.ndarray) -> "Fingerprint":
        table = np.zeros(_BITS_A_ROW * max(len(hashes), 128), bool)
        table[hashes % len(table)] = True
        repeats = float(pd.Series(hashes).duplicated(keep=False).mean())
        totals = int(hashes.sum()), _weighted_total(hashes, weight)
        return cls(len(hashes), bool((weight != 1).any()), *totals, np.packbits(table), repeats)

    def check_same(self, hashes: np.ndarray, weight: np.ndarray, purpose: str) -> None:
        """The order does not matter."""
        if len(hashes) != self.n_rows:
            raise ValueError(f"{purpose} needs the {self.n_rows:,} training rows, not {len(hashes):,}.")
        if self.total not in (None, int(hashes.sum())):
            raise ValueError(
                f"{purpose} needs the training rows, and these differ from them, or in which are censored."
            )
        if self.weighted_total is not None and not np.isclose(self.weighted_total, _weighted_total(hashes, weight)):
            raise ValueError(f"{purpose} needs the training rows' own sample_weight.")

    def share_seen(self, hashes: np.ndarray) -> float:
        """The share of these rows that are training rows, if that is clearly more than chance. Otherwise 0."""
        if self.bits is None:
            return 0.0
        table = np.unpackbits(self.bits).astype(bool)
        by_chance, found = 1 - (1 - table.mean()) * (1 - self.repeats), table[hashes % len(table)].mean()
        error = np.sqrt(by_chance * (1 - by_chance) / len(hashes) + 2 * self.repeats * (1 - self.repeats) / self.n_rows)
        if found - by_chance <= max(_SURE * error, _MOST_SEEN):
            return 0.0
        return float((found - by_chance) / (1 - by_chance))


def _weighted_total(hashes: np.ndarray, weight: np.ndarray) -> float:
    return float((hashes / 2.0**64) @ weight)

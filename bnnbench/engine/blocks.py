"""The training rows as the kernels read them: in blocks laid out (column, row), all of them or a minibatch."""

import threading
from collections.abc import Callable

import numpy as np

from bnnbench.engine.lanes import LANES
from bnnbench.engine.plan import buffer, padded

# Longer blocks spread the cost of adding up each weight's gradient. Past these they would leave the CPU's cache.
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 384, 128, 2**17


class Blocks:
    """The shape of the blocks, and the tables that all of a fit's chains share."""

    def __init__(self, n_rows: int, batch_size: int | None, values_a_row: int) -> None:
        self.n_rows, self.is_minibatch = n_rows, batch_size is not None and batch_size < n_rows
        taken = min(batch_size or n_rows, n_rows)
        self.count = -(-taken // int(np.clip(_MOST_VALUES // values_a_row, _FEWEST_ROWS, _MOST_ROWS)))
        self.length = padded(-(-taken // self.count))
        self.stride = self.length + LANES * (self.length // LANES % 2 == 0)  # an odd multiple spreads over the cache
        # What each slot's row counts for. The slots past the last row hold real rows, which count for nothing.
        self.worth = buffer(self.count, self.length)
        self.worth.reshape(-1)[:taken] = n_rows / taken
        self._tables: dict[int, tuple[object, np.ndarray]] = {}
        self._lock = threading.Lock()

    def table(self, owner: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        """`make`'s (row, column) values and then a column of ones, made once for each `owner`.

        For minibatches they stay (row, column), to be gathered. Otherwise they become (block, column, row).
        """
        with self._lock:
            if id(owner) not in self._tables:
                self._tables[id(owner)] = owner, self._lay_out(make())
            return self._tables[id(owner)][1]

    def _lay_out(self, values: np.ndarray) -> np.ndarray:
        width = values.shape[1]
        if self.is_minibatch:
            table = buffer(len(values), padded(width + 1))
            for first in range(0, len(values), _MOST_ROWS):  # `values` lie by column: a short run turns in the cache
                rows = slice(first, first + _MOST_ROWS)
                table[rows, :width], table[rows, width] = values[rows], 1
            return table
        table = buffer(self.count, width + 1, self.stride)
        for number, block in enumerate(table):
            taken = np.arange(number * self.length, (number + 1) * self.length) % len(values)
            block[:-1, : self.length], block[-1] = values[taken].T, 1
        return table


def as_words(values: np.ndarray) -> np.ndarray:
    """As float32, with whole numbers held as the bits of an int32."""
    is_index = values.dtype.kind in "iu"
    return np.ascontiguousarray(values, np.int32).view(np.float32) if is_index else values.astype(np.float32)

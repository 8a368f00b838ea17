"""The operations that models are written in.

A model's code takes a `Maths` and never asks which. NumPy's predicts, PyTorch's is differentiated by
autograd, and the engine's records each call so as to compile it. Parameters are (draw, value), a row's
quantities are (draw, row) or (row,), and units are (draw, unit, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from bnnbench.model.data import Inputs

A = TypeVar("A")


class Operations(ABC, Generic[A]):
    @abstractmethod
    def exp(self, x: A) -> A: ...
    @abstractmethod
    def expm1(self, x: A) -> A: ...
    @abstractmethod
    def log(self, x: A) -> A: ...
    @abstractmethod
    def log1p(self, x: A) -> A: ...
    @abstractmethod
    def sqrt(self, x: A) -> A: ...
    @abstractmethod
    def tanh(self, x: A) -> A: ...

    @abstractmethod
    def softplus(self, x: A) -> A:
        """log(1 + exp(x))."""

    @abstractmethod
    def if_positive(self, test: A, chosen: A | float, otherwise: A | float) -> A:
        """Both sides are worked out, so both must be finite."""

    @abstractmethod
    def constant(self, values: np.ndarray) -> A:
        """Fixed values, to combine with as many parameters."""

    @abstractmethod
    def mix(self, parameters: A, matrix: np.ndarray | sparse.coo_array) -> A:
        """parameters @ matrix."""

    @abstractmethod
    def scale_runs(self, weights: A, scales: A, lengths: np.ndarray) -> A:
        """Each run of weights times its own scale."""

    @abstractmethod
    def by_row(self, columns: Mapping[str, np.ndarray]) -> dict[str, A]:
        """The data's own (row,) arrays, for the rows in hand."""

    @abstractmethod
    def take(self, parameters: A, index: A) -> A:
        """parameters[:, index], for a whole-number column from `by_row`."""

    @abstractmethod
    def from_inputs(self, weights: A, inputs: Inputs, width: int, has_bias: bool, onto: A | None = None) -> A:
        """A layer's units, added to `onto`. The weights are a (feature, width) matrix, with any biases last."""

    @abstractmethod
    def from_units(self, weights: A, units: A, width: int) -> A:
        """The same from activated units, always with biases."""

    @abstractmethod
    def from_levels(self, weights: A, level: np.ndarray, width: int, onto: A) -> A:
        """`onto` plus, for each of the (row, factor) indices, that row of a (level, width) matrix."""

    @abstractmethod
    def activate(self, activation: Callable[[A], A], units: A) -> A: ...

    @abstractmethod
    def split(self, units: A) -> Sequence[A]:
        """Each unit's (draw, row) values."""

    @abstractmethod
    def log_softmax(self, units: A, label: A) -> A:
        """The log probability of each row's label, which is a whole number held as a float."""


# Tensors and the engine's records take the same arithmetic as arrays, so a model's code is typed for arrays.
Maths: TypeAlias = Operations[np.ndarray]


class NumPyMaths(Maths):
    """PyTorch spells nearly all of this alike, and overrides the rest."""

    xp = np

    def exp(self, x: np.ndarray) -> np.ndarray:
        return self.xp.exp(x)

    def expm1(self, x: np.ndarray) -> np.ndarray:
        return self.xp.expm1(x)

    def log(self, x: np.ndarray) -> np.ndarray:
        return self.xp.log(x)

    def log1p(self, x: np.ndarray) -> np.ndarray:
        return self.xp.log1p(x)

    def sqrt(self, x: np.ndarray) -> np.ndarray:
        return self.xp.sqrt(x)

    def tanh(self, x: np.ndarray) -> np.ndarray:
        return self.xp.tanh(x)

    def softplus(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # five times as fast as logaddexp

    def if_positive(self, test: np.ndarray, chosen: np.ndarray | float, otherwise: np.ndarray | float) -> np.ndarray:
        return self.xp.where(test > 0, chosen, otherwise)

    def constant(self, values: np.ndarray) -> np.ndarray:
        return values

    def mix(self, parameters: np.ndarray, matrix: np.ndarray | sparse.coo_array) -> np.ndarray:
        return parameters @ matrix

    def scale_runs(self, weights: np.ndarray, scales: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return weights * np.repeat(scales, lengths, axis=1)

    def by_row(self, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: self._rows(values) for name, values in columns.items()}

    def take(self, parameters: np.ndarray, index: np.ndarray) -> np.ndarray:
        return parameters[:, index]

    def from_inputs(
        self, weights: np.ndarray, inputs: Inputs, width: int, has_bias: bool, onto: np.ndarray | None = None
    ) -> np.ndarray:
        x, layer = self._rows(inputs.matrix), weights.reshape(len(weights), -1, width)
        # One product for all the draws, which share their inputs.
        units = (layer[:, : x.shape[1]].mT.reshape(-1, x.shape[1]) @ x.T).reshape(len(weights), width, -1)
        if has_bias:
            units += layer[:, -1, :, None]
        return units if onto is None else units + onto

    def from_units(self, weights: np.ndarray, units: np.ndarray, width: int) -> np.ndarray:
        layer = weights.reshape(len(weights), -1, width)
        units = layer[:, :-1].mT @ units
        units += layer[:, -1, :, None]
        return units

    def from_levels(self, weights: np.ndarray, level: np.ndarray, width: int, onto: np.ndarray) -> np.ndarray:
        return onto + weights.reshape(len(weights), -1, width)[:, self._rows(level)].sum(2).mT

    def activate(self, activation: Callable[[np.ndarray], np.ndarray], units: np.ndarray) -> np.ndarray:
        return activation(units)

    def split(self, units: np.ndarray) -> Sequence[np.ndarray]:
        return list(units.swapaxes(0, 1))

    def log_softmax(self, units: np.ndarray, label: np.ndarray) -> np.ndarray:
        shifted = units - units.max(axis=1, keepdims=True)
        return shifted[:, label.astype(int), np.arange(len(label))] - np.log(np.exp(shifted).sum(axis=1))

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return values


NUMPY = NumPyMaths()

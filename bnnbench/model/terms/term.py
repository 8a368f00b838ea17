"""What every term is: layers of weights, and a contribution to the outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnnbench.model.blocks import Block
from bnnbench.model.data import Features
from bnnbench.model.maths import Maths

StanData = dict[str, int | float | list[int] | np.ndarray]


@dataclass(frozen=True)
class Layer(Block):
    """A (row, width) matrix of weights, stored row by row, with any biases as its last row."""

    has_bias: bool = False
    groups: tuple[int, ...] = ()  # if it reads the data: the sizes of the runs of rows that belong together
    spreads: tuple[float, ...] = ()  # for groups that stand alone, with no scale in common: each one's typical sd
    is_output: bool = True
    gain: float = 1.0  # the size at which its weights start, times sqrt(fan-in)
    held_gain: float = 1.0  # the scale at which optimisers hold it

    @property
    def fan_in(self) -> int:
        return len(self.groups) or self.shape[0] - self.has_bias


class Term(ABC):
    @property
    @abstractmethod
    def layers(self) -> tuple[Layer, ...]: ...

    @abstractmethod
    def outputs(
        self, xp: Maths, weights: Sequence[np.ndarray], features: Features, onto: np.ndarray | None
    ) -> np.ndarray:
        """(draw, output, row): this term's part, added to that of the terms before it."""

    @abstractmethod
    def stan_data(self, features: Features, suffix: str) -> StanData:
        """Its sizes, and its features under names that end in `suffix`."""

    @abstractmethod
    def describe(self) -> str: ...

    def named(self, weights: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Each (draw, row, width) layer by the name that users see."""
        return {layer.name: values for layer, values in zip(self.layers, weights)}


def stan_groups(groups: tuple[int, ...]) -> np.ndarray:
    """Each feature's group, counted from 1."""
    return np.repeat(np.arange(len(groups)) + 1, groups)

"""Named slices of the flat parameter vector, and the priors that they take. Densities leave out constants."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from bnnbench.model.maths import Maths


class Law(ABC):
    """The prior of each value in a block."""

    @abstractmethod
    def log_density(self, xp: Maths, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def sample(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class Normal(Law):
    mean: float = 0.0
    sd: float = 1.0

    def log_density(self, xp: Maths, values: np.ndarray) -> np.ndarray:
        gap = values - self.mean
        return gap * gap * (-0.5 / self.sd**2)

    def sample(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        return random.normal(self.mean, self.sd, shape)


@dataclass(frozen=True)
class LogOfHalfNormal(Law):
    def log_density(self, xp: Maths, values: np.ndarray) -> np.ndarray:
        return values - 0.5 * xp.exp(2 * values)

    def sample(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        return np.log(np.abs(random.standard_normal(shape)))


@dataclass(frozen=True)
class LogSdOfGammaPrecision(Law):
    """log(sd), where 1 / sd^2 is Gamma(1, rate)."""

    rate: float

    def log_density(self, xp: Maths, values: np.ndarray) -> np.ndarray:
        return -2 * values - self.rate * xp.exp(-2 * values)

    def sample(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        return -0.5 * np.log(random.exponential(1 / self.rate, shape))


@dataclass(frozen=True)
class Block:
    name: str
    shape: tuple[int, ...] = (1,)
    prior: Law = field(default_factory=Normal)
    start: float = 0.0
    # How far an optimiser may expect to move it. At 0 optimisers hold it, since its joint mode is degenerate.
    reach: float = 0.0
    is_noise: bool = False  # whether it sets the noise, which training residuals understate at a mode

    @property
    def size(self) -> int:
        return math.prod(self.shape)

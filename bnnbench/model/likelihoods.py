"""Likelihoods and their gradients. Each mirrors its branch of a Stan program, without constants.

Outputs are (chain, output, row). Noise parameters are logs, as (chain, parameter).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bnnbench.model.arrays import Array, Arrays


@dataclass(frozen=True)
class Likelihood(ABC):
    name: ClassVar[str]
    noise_names: ClassVar[tuple[str, ...]] = ()
    noise_start: ClassVar[tuple[float, ...]] = ()  # for all but sigma, also the prior's mean

    @property
    def n_outputs(self) -> int:
        return 1

    def targets(self, y: np.ndarray) -> np.ndarray:
        """The target as `score` takes it: (column, row)."""
        return y[None, :]

    @abstractmethod
    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        """Each row's log likelihood as (chain, row), its gradient for the outputs, and that for
        each noise parameter. May overwrite `outputs`."""

    @abstractmethod
    def stan_data(self, y: np.ndarray) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Classes(Likelihood):
    """A softmax with one output per class, so that no class is special."""

    name = "categorical"
    n_classes: int

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def targets(self, y: np.ndarray) -> np.ndarray:
        return np.arange(self.n_classes)[:, None] == y

    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        xp = arrays.xp
        outputs -= xp.amax(outputs, axis=1, keepdims=True)
        picked = (outputs * y).sum(axis=1)
        odds = xp.exp(outputs, out=outputs)
        total = odds.sum(axis=1)
        odds /= total[:, None]
        return picked - xp.log(total), xp.subtract(y, odds, out=odds), []

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def stan_data(self, y: np.ndarray) -> dict[str, Any]:
        return {"y": y + 1}


@dataclass(frozen=True)
class TwoClasses(Classes):
    """One output: the log odds of the second class."""

    name = "bernoulli"
    n_classes: int = 2

    @property
    def n_outputs(self) -> int:
        return 1

    def targets(self, y: np.ndarray) -> np.ndarray:
        return 1.0 - 2 * y[None, :]

    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        loss, slope = softplus(arrays.xp, outputs * y)
        return -loss[:, 0], slope * -y, []

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros_like(outputs), outputs], axis=1)


@dataclass(frozen=True)
class ConstantNoise(Likelihood):
    name = "constant"
    stan_code: ClassVar[int] = 1
    noise_names: ClassVar[tuple[str, ...]] = ("sigma",)
    noise_start: ClassVar[tuple[float, ...]] = (-0.5,)
    sigma_floor: float = 0.0

    def sigma(self, xp: Any, outputs: Array, log_noise: Array) -> Array:
        """The noise's scale, as (chain, row) or (chain, 1)."""
        return self.sigma_floor + xp.exp(log_noise[:, :1])

    def degrees_of_freedom(self, xp: Any, log_noise: Array) -> Array | None:
        return None

    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        xp = arrays.xp
        sigma = self.sigma(xp, outputs, log_noise)
        z = (y - outputs[:, 0]) / sigma
        square = z * z
        by_sigma = (square - 1) * (1 - self.sigma_floor / sigma)
        return -0.5 * square - xp.log(sigma), (z / sigma)[:, None], [by_sigma]

    def stan_data(self, y: np.ndarray) -> dict[str, Any]:
        return {"y": y, "noise": self.stan_code, "sigma_floor": self.sigma_floor}


@dataclass(frozen=True)
class VaryingNoise(ConstantNoise):
    """sigma = floor + excess * softplus(bend * second output) / log 2. No bend is constant noise."""

    name = "varying"
    stan_code = 2
    noise_names = ("sigma", "bend")
    noise_start = (-0.5, -1.0)

    @property
    def n_outputs(self) -> int:
        return 2

    def _parts(self, xp: Any, outputs: Array, log_noise: Array) -> tuple[Array, Array]:
        """Sigma's excess over the floor, and its slope in the second output."""
        unit, bend = xp.exp(log_noise[:, :1]) / math.log(2), xp.exp(log_noise[:, 1:])
        value, slope = softplus(xp, bend * outputs[:, 1])
        return unit * value, (unit * bend) * slope

    def sigma(self, xp: Any, outputs: Array, log_noise: Array) -> Array:
        return self.sigma_floor + self._parts(xp, outputs, log_noise)[0]

    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        xp = arrays.xp
        excess, slope = self._parts(xp, outputs, log_noise)
        sigma = excess + self.sigma_floor
        z = (y - outputs[:, 0]) / sigma
        square = z * z
        by_sigma = (square - 1) / sigma
        slope *= by_sigma
        by_noise = [by_sigma * excess, slope * outputs[:, 1]]
        outputs[:, 0], outputs[:, 1] = z / sigma, slope
        return -0.5 * square - xp.log(sigma), outputs, by_noise


@dataclass(frozen=True)
class StudentNoise(ConstantNoise):
    """Student's t, with more than two degrees of freedom so that its variance exists."""

    name = "student"
    stan_code = 3
    noise_names = ("sigma", "nu")
    noise_start = (-0.5, 2.0)

    def degrees_of_freedom(self, xp: Any, log_noise: Array) -> Array:
        return 2 + xp.exp(log_noise[:, 1:])

    def score(self, arrays: Arrays, outputs: Array, y: Array, log_noise: Array) -> tuple[Array, Array, list[Array]]:
        from scipy.special import digamma, gammaln

        xp = arrays.xp
        sigma, nu = self.sigma(xp, outputs, log_noise), self.degrees_of_freedom(xp, log_noise)
        half = arrays.get(nu).astype(float) / 2
        constant = arrays.put(gammaln(half + 0.5) - gammaln(half) - 0.5 * np.log(2 * half))
        constant_slope = arrays.put(0.5 * (digamma(half + 0.5) - digamma(half)) - 0.25 / half)
        z = (y - outputs[:, 0]) / sigma
        square = z * z
        log_tail = xp.log1p(square / nu)
        damping = (nu + 1) / (nu + square)
        square *= damping
        by_sigma = (square - 1) * (1 - self.sigma_floor / sigma)
        by_nu = (constant_slope - 0.5 * log_tail + square * (0.5 / nu)) * (nu - 2)
        density = (constant - xp.log(sigma)) - (0.5 * (nu + 1)) * log_tail
        return density, (damping * z / sigma)[:, None], [by_sigma, by_nu]


def softplus(xp: Any, z: Array) -> tuple[Array, Array]:
    """log(1 + exp(z)) and its slope, neither of which overflows."""
    value = xp.clip(z, 0, math.inf) + xp.log1p(xp.exp(-xp.abs(z)))
    return value, xp.exp(z - value)


NOISES = {noise.name: noise for noise in (ConstantNoise, VaryingNoise, StudentNoise)}
LIKELIHOODS: dict[str, type[Likelihood]] = {**NOISES, Classes.name: Classes, TwoClasses.name: TwoClasses}

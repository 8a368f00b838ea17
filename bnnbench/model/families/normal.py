"""Noise that is added to the standardised target: normal with one sigma or one for each row, or Student's t."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from bnnbench.model.blocks import Block, Law, Normal
from bnnbench.model.data import Data, Target
from bnnbench.model.families.family import Named, NumberFamily
from bnnbench.model.families.scale import TargetScale, lattice_step, tally
from bnnbench.model.maths import NUMPY, Maths
from bnnbench.model.predictive import NumberMixture, invert
from bnnbench.model.special import log_gamma_ratio, log_normal_tail
from bnnbench.model.terms.term import StanData

LEAST_SIGMA = 1e-4  # in target sds: a noise-free target must not send it to zero
BEND = Block("log_bend", prior=Normal(-1), start=-1, is_noise=True)


def sigma_block(prior: Law) -> Block:
    return Block("log_sigma", prior=prior, start=-0.5, reach=0.25, is_noise=True)


def bent_sigma(xp: Maths, output: np.ndarray, log_sigma: np.ndarray, log_bend: np.ndarray) -> np.ndarray:
    """An output bends sigma by a learned amount. No bend is constant noise, and softplus grows only slowly."""
    return xp.exp(log_sigma) * (1 / math.log(2)) * xp.softplus(xp.exp(log_bend) * output)


@dataclass(frozen=True)
class ConstantNoise(NumberFamily):
    name = "constant"
    program = "nn_gaussian"
    takes_censoring = True
    stan_code: ClassVar[int] = 1

    sigma_floor: float = LEAST_SIGMA

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return (sigma_block(sigma),)

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        sides = {} if target.censored is None else {"side": target.censored.astype(float)}
        return {"y": self.scale.encode(target.values), **sides}

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        centre, sigma = self._centre_and_sigma(xp, outputs, parameters)
        z = (columns["y"] - centre) / sigma
        density = -0.5 * z * z - xp.log(sigma)
        if (side := columns.get("side")) is None:
            return density
        return xp.if_positive(side * side, log_normal_tail(xp, side * z), density)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> "NormalMixture":
        return NormalMixture(self.scale, *self._centre_and_sigma(NUMPY, outputs, parameters))

    def stan_data(self, data: Data, test: Data) -> StanData:
        censored = np.flatnonzero(data.target.sides)
        return {
            "y": self.scale.encode(data.target.values),
            "noise": self.stan_code,
            "sigma_floor": self.sigma_floor,
            "n_censored": len(censored),
            "censored_row": censored + 1,
            "censored_side": data.target.sides[censored],
        }

    def _centre_and_sigma(self, xp: Maths, outputs: np.ndarray, parameters: Named) -> tuple[np.ndarray, np.ndarray]:
        return xp.split(outputs)[0], self.sigma_floor + xp.exp(parameters["log_sigma"])


@dataclass(frozen=True)
class _FlooredNoise(ConstantNoise):
    """Noise that can single out rows, and so would collapse on a lattice's repeats. Rounding bounds it from below."""

    @classmethod
    def learn(cls, target: Target, weight: np.ndarray, exposure: np.ndarray | None, transform: str | None) -> Self:
        family, (distinct, counts) = super().learn(target, weight, exposure, transform), tally(target.values, weight)
        typical = distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        spacing = lattice_step(distinct, counts) * math.exp(family.scale.log_slope(np.array(typical)))
        return replace(family, sigma_floor=max(LEAST_SIGMA, spacing / math.sqrt(12)))


@dataclass(frozen=True)
class VaryingNoise(_FlooredNoise):
    name = "varying"
    stan_code = 2

    @property
    def n_outputs(self) -> int:
        return 2

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return sigma_block(sigma), BEND

    def _centre_and_sigma(self, xp: Maths, outputs: np.ndarray, parameters: Named) -> tuple[np.ndarray, np.ndarray]:
        centre, second = xp.split(outputs)
        return centre, self.sigma_floor + bent_sigma(xp, second, parameters["log_sigma"], parameters["log_bend"])


@dataclass(frozen=True)
class StudentNoise(_FlooredNoise):
    """Student's t, with more than two degrees of freedom so that its variance exists."""

    name = "student"
    stan_code = 3
    takes_censoring = False

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return sigma_block(sigma), Block("log_nu", prior=Normal(2), start=2, is_noise=True)

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        (centre, sigma), nu = self._centre_and_sigma(xp, outputs, parameters), _degrees_of_freedom(xp, parameters)
        z = (columns["y"] - centre) / sigma
        constant = log_gamma_ratio(xp, 0.5 * nu, 0.5) - 0.5 * xp.log(nu) - xp.log(sigma)
        return constant - 0.5 * (nu + 1) * xp.log1p(z * z / nu)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> "NormalMixture":
        return replace(super().mixture(outputs, parameters, exposure), nu=_degrees_of_freedom(NUMPY, parameters))

    def named(self, parameters: Named) -> dict[str, np.ndarray]:
        return {"nu": _degrees_of_freedom(NUMPY, parameters)[:, 0]}


def _degrees_of_freedom(xp: Maths, parameters: Named) -> np.ndarray:
    return 2 + xp.exp(parameters["log_nu"])


@dataclass(frozen=True)
class NormalMixture(NumberMixture):
    """On the standardised scale, normal components, or Student's t if there are degrees of freedom."""

    scale: TargetScale
    centre: np.ndarray  # (draw, row)
    sigma: np.ndarray  # (draw, row) or (draw, 1)
    nu: np.ndarray | None = None  # (draw, 1)

    def functions(self) -> np.ndarray:
        return self.scale.decode(self.centre) if self.scale.transform is None else self._moments[0]

    def noise_variance(self) -> np.ndarray:
        return self._moments[1]

    def log_likelihood(self, target: Target) -> np.ndarray:
        z = (self.scale.encode(target.values) - self.centre) / self.sigma
        density = self._log_standard_density(z) - np.log(self.sigma) + self.scale.log_slope(target.values)
        return (
            density
            if target.censored is None
            else np.where(target.censored, special.log_ndtr(-target.censored * z), density)
        )

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._standard_cdf((self.scale.encode(y) - self.centre) / self.sigma).mean(axis=0)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        shape = self.centre.shape
        noise = random.standard_normal(shape) if self.nu is None else random.standard_t(self.nu, shape)
        return self.scale.decode(self.centre + self.sigma * noise)

    def quantile(self, level: float) -> np.ndarray:
        sigmas = np.broadcast_to(self.sigma, self.centre.shape)

        def cdf_and_density(at: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
            z = (at - self.centre[:, rows]) / (sigma := sigmas[:, rows])
            return self._standard_cdf(z).mean(axis=0), (np.exp(self._log_standard_density(z)) / sigma).mean(axis=0)

        standard = special.ndtri(level) if self.nu is None else special.stdtrit(self.nu, level)
        return self.scale.decode(invert(level, cdf_and_density, self.centre + self.sigma * standard))

    def misfit(self, y: np.ndarray) -> np.ndarray:
        """In predictive sds. These tails are too thin to rank the rows that a wrong model misses by far."""
        centre, sd = self._centre_and_sd()
        return np.abs(self.scale.encode(y) - centre) / sd

    def conformal_interval(self, limit: np.ndarray) -> np.ndarray:
        centre, sd = self._centre_and_sd()
        return self.scale.decode(np.column_stack([centre - limit * sd, centre + limit * sd]))

    def watched(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centre, np.broadcast_to(self.sigma, self.centre.shape)

    @property
    def _variance(self) -> np.ndarray:
        variance = self.sigma**2 if self.nu is None else self.sigma**2 * self.nu / (self.nu - 2)
        return np.broadcast_to(variance, self.centre.shape)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scale.moments(self.centre, self._variance)

    def _centre_and_sd(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centre.mean(axis=0), np.sqrt(self.centre.var(axis=0) + self._variance.mean(axis=0))

    def _standard_cdf(self, z: np.ndarray) -> np.ndarray:
        return special.ndtr(z) if self.nu is None else special.stdtr(self.nu, z)

    def _log_standard_density(self, z: np.ndarray) -> np.ndarray:
        if self.nu is None:
            return -0.5 * z * z - 0.5 * np.log(2 * np.pi)
        constant = -special.betaln(self.nu / 2, 0.5) - 0.5 * np.log(self.nu)
        return constant - (self.nu + 1) / 2 * np.log1p(z * z / self.nu)

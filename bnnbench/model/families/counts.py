"""Counts, whose mean is the exposure times a rate: Poisson, or negative binomial."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.model.blocks import Block, Law
from bnnbench.model.data import Data, Target
from bnnbench.model.families.family import Named, NumberFamily
from bnnbench.model.families.normal import sigma_block
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.maths import NUMPY, Maths
from bnnbench.model.predictive import NumberMixture
from bnnbench.model.special import log_gamma_ratio
from bnnbench.model.terms.term import StanData
from bnnbench.tables.cells import first_of

MOST_COUNT = 2**31 - 1  # Stan's integers end here
_LARGEST_MEAN = 1e15  # far outside the data a mean stops here, where whole numbers are still exact


@dataclass(frozen=True)
class Poisson(NumberFamily):
    name = "poisson"
    program = "nn_counts"
    takes_exposure = True
    is_dispersed: ClassVar[bool] = False

    base_rate: float  # an output of 0 stands for this
    largest_rate: float = _LARGEST_MEAN  # of any training row

    @property
    def point_masses(self) -> str:
        return "lattice"

    @classmethod
    def check(cls, y: pd.Series, transform: str | None) -> None:
        if transform is not None:
            raise ValueError(f"noise={cls.name!r} takes counts as they are, so it cannot have a target_transform.")
        if (is_odd := ((y < 0) | (y > MOST_COUNT) | (y % 1 > 0)).to_numpy()).any():
            raise ValueError(
                f"noise={cls.name!r} needs counts: whole numbers from 0 to {MOST_COUNT:,}. "
                f"The target has {first_of(y, is_odd)}."
            )

    @classmethod
    def learn(cls, target: Target, weight: np.ndarray, exposure: np.ndarray | None, transform: str | None) -> Self:
        y, exposure = target.values, _or_ones(exposure, len(weight))
        # One event in each of some unequal exposures is no constant target.
        scale = TargetScale() if y[0] > 0 and np.ptp(y) == 0 < np.ptp(exposure) else TargetScale.learn(y, weight, None)
        return cls(scale, float(weight @ y / (weight @ exposure)), float((y / exposure).max()))

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        """The mean is measured against the count itself, so that large counts cost float32 no digits."""
        y = target.values
        unit = np.maximum(y, 1)
        return {"y": y, "unit": unit, "offset": np.log(self.base_rate * _or_ones(exposure, len(y)) / unit)}

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        log_ratio = self._log_rate(xp, outputs) + columns["offset"]
        return columns["y"] * log_ratio - columns["unit"] * xp.expm1(log_ratio)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> "CountMixture":
        rate = self.base_rate * np.exp(np.minimum(self._log_rate(NUMPY, outputs), np.log(_LARGEST_MEAN)))
        shape = np.exp(-2 * parameters["log_sigma"]) if self.is_dispersed else None
        return CountMixture(self.scale, np.clip(rate * _or_ones(exposure, rate.shape[1]), 1e-300, _LARGEST_MEAN), shape)

    def stan_data(self, data: Data, test: Data) -> StanData:
        return {
            "y": data.target.values.astype(int),
            "is_dispersed": int(self.is_dispersed),
            "base_rate": self.base_rate,
            "largest_rate": self.largest_rate,
            "exposure": _or_ones(data.features.exposure, len(data)),
            "exposure_test": _or_ones(test.features.exposure, len(test)),
        }

    def _log_rate(self, xp: Maths, outputs: np.ndarray) -> np.ndarray:
        """Against the base rate. Past the largest a rate goes on straight, or a few draws would swamp a mean."""
        output = xp.split(outputs)[0]
        past = output - math.log(self.largest_rate / self.base_rate)
        past = xp.if_positive(past, past, 0.0)
        return output - past + xp.log1p(past)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The variance is mean + (dispersion * mean)^2. The dispersion has sigma's prior, which favours Poisson."""

    name = "negative_binomial"
    is_dispersed = True

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return (sigma_block(sigma),)

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        y, shape = columns["y"], xp.exp(-2 * parameters["log_sigma"])
        log_odds = self._log_rate(xp, outputs) + columns["log_base"] + 2 * parameters["log_sigma"]
        # Gamma(y + shape) / (Gamma(shape) y!). The ratio is taken against the larger of the two, or it would cancel.
        is_large = y - shape
        larger, smaller = xp.if_positive(is_large, y + 1, shape), xp.if_positive(is_large, shape - 1, y)
        rest = xp.if_positive(
            is_large, log_gamma_ratio(xp, 1 + 0 * shape, shape) - xp.log(shape), columns["log_factorial"]
        )
        return log_gamma_ratio(xp, larger, smaller) - rest - shape * xp.softplus(log_odds) - y * xp.softplus(-log_odds)

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        y = target.values
        log_base = np.log(self.base_rate * _or_ones(exposure, len(y)))
        return {"y": y, "log_base": log_base, "log_factorial": special.gammaln(y + 1)}

    def named(self, parameters: Named) -> dict[str, np.ndarray]:
        return {"dispersion": np.exp(parameters["log_sigma"][:, 0])}


def _or_ones(exposure: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if exposure is None else exposure


@dataclass(frozen=True)
class CountMixture(NumberMixture):
    scale: TargetScale
    means: np.ndarray  # (draw, row)
    shape: np.ndarray | None  # (draw, 1), for the negative binomial

    def functions(self) -> np.ndarray:
        return self.means

    def noise_variance(self) -> np.ndarray:
        return self.means if self.shape is None else self.means + self.means**2 / self.shape

    def log_likelihood(self, target: Target) -> np.ndarray:
        y, mean, shape = target.values, self.means, self.shape
        if shape is None:
            return y * np.log(mean) - mean - special.gammaln(y + 1)
        ways = -special.betaln(y + 1, shape) - np.log(y + shape)
        return ways - shape * np.log1p(mean / shape) - y * np.log1p(shape / mean)

    def cdf(self, y: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        count, mean, shape = np.floor(np.clip(y, 0, 1e3 * _LARGEST_MEAN)) + 1, self.means[:, rows], self.shape
        by_draw = (
            special.gammaincc(count, mean) if shape is None else special.betainc(shape, count, shape / (shape + mean))
        )
        return np.where(y < 0, 0, by_draw.mean(axis=0))

    def below(self, y: np.ndarray) -> np.ndarray:
        return self.cdf(np.ceil(y) - 1)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        rate = self.means if self.shape is None else random.gamma(self.shape, self.means / self.shape)
        return random.poisson(np.minimum(rate, 1e3 * _LARGEST_MEAN)).astype(float)

    def quantile(self, level: float) -> np.ndarray:
        """From a gamma's guess, by strides that double until they pass it and then halve."""
        mean = self.mean()
        variance = self.means.var(axis=0) + self.noise_variance().mean(axis=0)
        guess = np.nan_to_num(np.round(special.gammaincinv(mean**2 / variance, level) * variance / mean))
        low, high = np.full(len(mean), -1.0), np.full(len(mean), np.inf)  # cdf(low) < level <= cdf(high)
        rows, stride = np.arange(len(mean)), np.ceil(np.sqrt(variance) / 20)
        while len(rows):
            at = guess[rows]
            reaches = (self.cdf(at, rows) >= level) | (at > _LARGEST_MEAN)
            low[rows], high[rows] = np.where(reaches, low[rows], at), np.where(reaches, at, high[rows])
            middle = np.floor((low[rows] + high[rows]) / 2)
            guess[rows] = np.where(
                reaches, np.maximum(at - stride[rows], middle), np.minimum(at + stride[rows], middle)
            )
            stride *= 2
            rows = rows[high[rows] - low[rows] > np.maximum(1, 1e-15 * low[rows])]
        return high

    def watched(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scale.encode(self.means), np.sqrt(self.noise_variance()) / self.scale.scale

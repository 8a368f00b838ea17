"""The posterior predictive distribution of a block of rows: an equal mixture over the draws, in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bnnbench.model.data import Target

_MOST_ITERATIONS = 200
_CLOSE = 1e-5  # in log odds. Newton's last step leaves about its square.
_SMALLEST_TAIL = 1e-15


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis, which holds the draws."""
    return special.logsumexp(values, axis=0) - np.log(len(values))


def equal_tails(draws: np.ndarray, prob: float) -> np.ndarray:
    """The equal-tailed interval over the first axis, as a new last axis."""
    return np.moveaxis(np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0), 0, -1)


class Mixture(ABC):
    """Results are (draw, row) or (row,), and then a class or target axis if there is one."""

    @abstractmethod
    def functions(self) -> np.ndarray:
        """Each draw's mean, or its class probabilities."""

    @abstractmethod
    def noise_variance(self) -> np.ndarray:
        """Of a new observation about `functions`."""

    @abstractmethod
    def log_likelihood(self, target: Target) -> np.ndarray: ...

    @abstractmethod
    def sample(self, random: np.random.Generator) -> np.ndarray:
        """A new observation from each draw."""

    @abstractmethod
    def misfit(self, y: np.ndarray) -> np.ndarray:
        """The conformal score: how badly each row's target fits its prediction."""

    @abstractmethod
    def watched(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The (draw, row) prediction and noise whose convergence is checked, on the standardised scale."""

    def mean(self) -> np.ndarray:
        return self.functions().mean(axis=0)

    def monte_carlo_variance(self, n_chains: int) -> np.ndarray:
        """Of each row's mean prediction, as a share of its predictive variance. One chain counts as its halves."""
        functions, n_parts = self.functions(), max(2, n_chains)
        by_chain = np.stack([part.mean(axis=0) for part in np.array_split(functions, n_parts)])
        total = functions.var(axis=0) + self.noise_variance().mean(axis=0)
        return self._share(by_chain.var(axis=0, ddof=1) / n_parts, total + np.finfo(float).tiny)

    def _share(self, part: np.ndarray, total: np.ndarray) -> np.ndarray:
        return part / total


@dataclass(frozen=True)
class ClassMixture(Mixture):
    logits: np.ndarray  # (draw, class, row)

    def functions(self) -> np.ndarray:
        return self._probabilities

    @cached_property
    def _probabilities(self) -> np.ndarray:
        return special.softmax(self.logits, axis=1).swapaxes(1, 2)

    def noise_variance(self) -> np.ndarray:
        probabilities = self.functions()
        return probabilities * (1 - probabilities)

    def log_likelihood(self, target: Target) -> np.ndarray:
        return self.logits[:, target.values, np.arange(len(target.values))] - special.logsumexp(self.logits, axis=1)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return np.argmax(self.logits + random.gumbel(size=self.logits.shape), axis=1)

    def misfit(self, y: np.ndarray) -> np.ndarray:
        return -self.mean()[np.arange(len(y)), y]

    def watched(self) -> tuple[np.ndarray, None]:
        """The log odds of each row's likeliest class."""
        is_likeliest = np.arange(self.logits.shape[1])[:, None] == self.mean().argmax(axis=1)
        others = np.logaddexp.reduce(np.where(is_likeliest, -np.inf, self.logits), axis=1)
        return np.where(is_likeliest, self.logits, 0).sum(axis=1) - others, None

    def _share(self, part: np.ndarray, total: np.ndarray) -> np.ndarray:
        return part.sum(axis=1) / total.sum(axis=1)


class NumberMixture(Mixture):
    @abstractmethod
    def cdf(self, y: np.ndarray) -> np.ndarray:
        """The probability of y or less."""

    @abstractmethod
    def quantile(self, level: float) -> np.ndarray:
        """The least value whose `cdf` reaches `level`. It is exact, and needs no random numbers."""

    def below(self, y: np.ndarray) -> np.ndarray:
        """The probability of less than y."""
        return self.cdf(y)

    def interval(self, prob: float) -> np.ndarray:
        return np.stack([self.quantile((1 + sign * prob) / 2) for sign in (-1, 1)], axis=-1)

    def misfit(self, y: np.ndarray) -> np.ndarray:
        """The probability of the narrowest equal-tailed interval that holds y, so calibration keeps to the support."""
        return 1 - 2 * np.minimum(self.cdf(y), 1 - self.below(y))

    def conformal_interval(self, limit: np.ndarray) -> np.ndarray:
        """The values whose `misfit` is at most `limit`."""
        return self.interval(float(np.clip(limit + _SMALLEST_TAIL, 0, 1 - 2 * _SMALLEST_TAIL)))


def invert(
    level: float,
    cdf_and_density: Callable[[np.ndarray, np.ndarray | slice], tuple[np.ndarray, np.ndarray]],
    own: np.ndarray,
) -> np.ndarray:
    """Where each row's continuous mixture reaches `level`, given where each of its (draw, row) components does.

    `cdf_and_density(at, rows)` is the mixture's. This is Newton's method on the log odds, which are nearly
    straight, kept inside a shrinking bracket.
    """
    low, high, guess = own.min(axis=0), own.max(axis=0), own.mean(axis=0)
    rows, last_gap = np.arange(len(guess)), np.full(len(guess), np.inf)
    for iteration in range(_MOST_ITERATIONS):
        at = guess[rows]
        cdf, density = cdf_and_density(at, rows if iteration else slice(None))
        with np.errstate(all="ignore"):
            gap = special.logit(cdf) - special.logit(level)
            newton = at - gap * cdf * (1 - cdf) / density
        low[rows], high[rows] = np.where(gap < 0, at, low[rows]), np.where(gap > 0, at, high[rows])
        # Between far-apart components the slope misleads, and the bracket is halved instead.
        gains = (newton >= low[rows]) & (newton <= high[rows]) & (np.abs(gap) < 0.7 * last_gap[rows])
        guess[rows] = np.where(gains, newton, np.where(np.abs(gap) < _CLOSE**2, at, (low[rows] + high[rows]) / 2))
        last_gap[rows] = np.where(gains, np.abs(gap), np.inf)
        rows = rows[(np.abs(gap) > np.where(gains, _CLOSE, _CLOSE**2)) & (guess[rows] != at)]
        if not len(rows):
            break
    return guess

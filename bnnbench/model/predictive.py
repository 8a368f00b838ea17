"""The posterior predictive distribution of a block of rows: an equal mixture over the draws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bnnbench.model.likelihoods import Classes, ConstantNoise
from bnnbench.model.network import Network


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis, which holds the draws."""
    return special.logsumexp(values, axis=0) - np.log(len(values))


def equal_tails(draws: np.ndarray, prob: float) -> np.ndarray:
    """The equal-tailed interval over the first axis, as a new last axis."""
    return np.moveaxis(np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0), 0, -1)


@dataclass(frozen=True)
class ClassMixture:
    logits: np.ndarray  # (draw, class, row)

    def probabilities(self) -> np.ndarray:
        """As (draw, row, class)."""
        return special.softmax(self.logits, axis=1).swapaxes(1, 2)

    def log_likelihood(self, y: np.ndarray) -> np.ndarray:
        return self.logits[:, y, np.arange(len(y))] - special.logsumexp(self.logits, axis=1)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return np.argmax(self.logits + random.gumbel(size=self.logits.shape), axis=1)


@dataclass(frozen=True)
class NumberMixture:
    """Normal components, or Student's t if there are degrees of freedom. All broadcast to (draw, row)."""

    centre: np.ndarray
    sigma: np.ndarray
    nu: np.ndarray | None = None

    def noise_variance(self) -> np.ndarray:
        variance = self.sigma**2 if self.nu is None else self.sigma**2 * self.nu / (self.nu - 2)
        return np.broadcast_to(variance, self.centre.shape)

    def log_likelihood(self, y: np.ndarray) -> np.ndarray:
        return self._log_standard_density((y - self.centre) / self.sigma) - np.log(self.sigma)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        z = (y - self.centre) / self.sigma
        return (special.ndtr(z) if self.nu is None else special.stdtr(self.nu, z)).mean(axis=0)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        shape = self.centre.shape
        noise = random.standard_normal(shape) if self.nu is None else random.standard_t(self.nu, shape)
        return self.centre + self.sigma * noise

    def quantile(self, level: float) -> np.ndarray:
        """Exact, so it needs no random numbers: Halley's method, kept inside a shrinking bracket."""
        own = self.centre + self.sigma * (special.ndtri(level) if self.nu is None else special.stdtrit(self.nu, level))
        low, high = own.min(axis=0), own.max(axis=0)
        spread = np.sqrt(self.centre.var(axis=0) + (self.sigma**2).mean(axis=0))
        middle = self.centre.mean(axis=0)
        guess = np.clip(middle + (own.mean(axis=0) - middle) * spread / self.sigma.mean(axis=0), low, high)
        tolerance = 1e-3 * self.sigma.min(axis=0) + np.zeros_like(guess)  # the error left is its cube
        mixture, rows = self, np.arange(len(guess))
        for _ in range(100):
            at = guess[rows]
            excess = mixture.cdf(at) - level
            low[rows], high[rows] = np.where(excess < 0, at, low[rows]), np.where(excess > 0, at, high[rows])
            density, slope = mixture._density_and_slope(at)
            with np.errstate(all="ignore"):
                curve = 0.5 * excess * slope / density**2
                step = excess / (density * (1 - curve))
            # Between far-apart components the curvature misleads, and the bracket is halved instead.
            inside = (np.abs(curve) < 0.5) & (at - step >= low[rows]) & (at - step <= high[rows])
            guess[rows] = np.where(inside, at - step, (low[rows] + high[rows]) / 2)
            unsettled = np.where(inside, np.abs(step), 1e6 * (high[rows] - low[rows])) > tolerance[rows]
            if not unsettled.any():
                break
            rows = rows[unsettled]
            sigma = self.sigma if self.sigma.shape[1] == 1 else self.sigma[:, rows]
            mixture = NumberMixture(self.centre[:, rows], sigma, self.nu)
        return guess

    def _density_and_slope(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = (y - self.centre) / self.sigma
        density = np.exp(self._log_standard_density(z)) / self.sigma
        pull = z if self.nu is None else z * (self.nu + 1) / (self.nu + z * z)
        return density.mean(axis=0), -(density * pull / self.sigma).mean(axis=0)

    def _log_standard_density(self, z: np.ndarray) -> np.ndarray:
        if self.nu is None:
            return -0.5 * z * z - 0.5 * np.log(2 * np.pi)
        constant = -special.betaln(self.nu / 2, 0.5) - 0.5 * np.log(self.nu)
        return constant - (self.nu + 1) / 2 * np.log1p(z * z / self.nu)


def mixture_of(network: Network, theta: np.ndarray, outputs: np.ndarray) -> ClassMixture | NumberMixture:
    """The distribution that (draw, output, row) outputs stand for."""
    likelihood = network.likelihood
    if isinstance(likelihood, Classes):
        return ClassMixture(likelihood.logits(outputs))
    assert isinstance(likelihood, ConstantNoise)
    log_noise = theta[:, network.noise].astype(float)
    sigma = likelihood.sigma(np, outputs, log_noise)
    return NumberMixture(outputs[:, 0], sigma, likelihood.degrees_of_freedom(np, log_noise))

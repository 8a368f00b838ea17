"""Several numeric targets on shared hidden layers, each with its own transformation.

The likelihood takes them as independent given the row, and is raised to a power below 1 as far as they repeat one
another: noise that two targets share would otherwise count twice, and be fitted as signal. Their residuals'
correlation is measured afterwards, and joins their draws by a Gaussian copula, which leaves each target's own
distribution exact.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bnnbench.model.blocks import Block, Law
from bnnbench.model.data import Data, Target
from bnnbench.model.families.family import Family, Named
from bnnbench.model.families.flexible import Flexible, stan_targets
from bnnbench.model.families.flexible_mixture import FlexibleMixture
from bnnbench.model.maths import Maths
from bnnbench.model.predictive import Mixture, NumberMixture
from bnnbench.model.terms.term import StanData

MOST_TARGETS = 32
_FEWEST_PAIRS = 5  # rows with both of two targets, for their correlation to count
_LEAST_EIGENVALUE, _LARGEST_SCORE = 1e-6, 6.0


@dataclass(frozen=True)
class Several(Family):
    name = "several"
    program = "nn_flexible"
    has_numbers = tames_wild_values = True

    parts: tuple[Flexible, ...]
    correlation: np.ndarray
    power: float = 1.0

    @classmethod
    def learn(cls, target: Target, weight: np.ndarray, transform: str | None) -> Self:
        has_value = ~np.isnan(target.values.T)
        parts = (
            Flexible.learn(Target(y[has]), weight[has], None, transform) for y, has in zip(target.values.T, has_value)
        )
        return cls(tuple(parts), np.eye(len(has_value)))

    @property
    def n_outputs(self) -> int:
        return 2 * len(self.parts)

    @property
    def point_masses(self) -> str:
        return " ".join(part.point_masses for part in self.parts).strip()

    @property
    def overlap(self) -> float:
        """How many times a residual is counted: 1 if they are independent, and the number of targets if all alike."""
        return float((self.correlation**2).sum(axis=1).mean())

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        numbered = enumerate(self.parts)
        return tuple(
            replace(block, name=f"{block.name} {number}") for number, own in numbered for block in own.blocks(sigma)
        )

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        by_target = enumerate(zip(self.parts, target.values.T))
        return {
            f"{name} {number}": values
            for number, (part, y) in by_target
            for name, values in part.encode(Target(y), None).items()
        }

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        split = xp.split(outputs)
        first, *others = (
            part.log_probability(
                xp, split[2 * number], split[2 * number + 1], _own(columns, number), _own(parameters, number)
            )
            for number, part in enumerate(self.parts)
        )
        return self.power * sum(others, first)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> "SeveralMixture":
        parts = [
            part.mixture(outputs[:, 2 * number : 2 * number + 2], _own(parameters, number), None)
            for number, part in enumerate(self.parts)
        ]
        return SeveralMixture(parts, self.correlation)

    def finished(self, mixture: Callable[[], tuple[Mixture, Data]]) -> Self:
        fitted, data = mixture()
        assert isinstance(fitted, SeveralMixture)
        scores = np.stack(list(fitted.normal_scores(data.target.values)), axis=2)
        has_value = ~np.isnan(data.target.values)
        scores = np.where(has_value, scores, 0) * np.sqrt(data.weight)[:, None]
        products = np.einsum("drs,drt->st", scores, scores)
        squares = (scores**2).sum(axis=0).T @ has_value  # of each target, over the rows that have the other
        is_known = has_value.T.astype(int) @ has_value >= _FEWEST_PAIRS
        correlation = np.where(is_known, products / np.sqrt(squares * squares.T + 1e-300), np.eye(len(products)))
        # Pairs measured on different rows need not agree with one another.
        sizes, axes = np.linalg.eigh(correlation)
        correlation = (axes * np.maximum(sizes, _LEAST_EIGENVALUE)) @ axes.T
        return replace(self, correlation=correlation / np.sqrt(np.outer(*[np.diag(correlation)] * 2)))

    def stan_data(self, data: Data, test: Data) -> StanData:
        by_target = stan_targets(self.parts, [Target(y) for y in data.target.values.T])
        return by_target | {"row_weight": self.power * data.weight}

    def on_model_scale(self, y: np.ndarray) -> np.ndarray:
        return self.parts[0].on_model_scale(y)

    def describe(self) -> str:
        return f"flexible noise for each of {len(self.parts)} targets"


def _own(named: Named, number: int) -> Named:
    return {name.removesuffix(f" {number}"): values for name, values in named.items() if name.endswith(f" {number}")}


@dataclass(frozen=True)
class SeveralMixture(NumberMixture):
    """Every result, and every y, has a target axis after the row axis."""

    parts: list[FlexibleMixture]
    correlation: np.ndarray

    def functions(self) -> np.ndarray:
        return np.stack([part.functions() for part in self.parts], axis=2)

    def noise_variance(self) -> np.ndarray:
        return np.stack([part.noise_variance() for part in self.parts], axis=2)

    def log_likelihood(self, target: Target) -> np.ndarray:
        return self._each(lambda part, y: part.log_likelihood(Target(y)), target.values)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._each(FlexibleMixture.cdf, y)

    def below(self, y: np.ndarray) -> np.ndarray:
        return self._each(FlexibleMixture.below, y)

    def quantile(self, level: float) -> np.ndarray:
        return np.column_stack([part.quantile(level) for part in self.parts])

    def conformal_interval(self, limit: np.ndarray) -> np.ndarray:
        return np.stack([part.conformal_interval(own) for part, own in zip(self.parts, limit)], axis=1)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        shape = (*self.parts[0].centre.shape, len(self.parts))
        scores = random.standard_normal(shape) @ np.linalg.cholesky(self.correlation).T
        noise = special.log_ndtr(scores) - special.log_ndtr(-scores)
        return np.stack([part.value_at(noise[..., number]) for number, part in enumerate(self.parts)], axis=2)

    def watched(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows take the targets in turn."""
        turn = np.arange(self.parts[0].centre.shape[1]) % len(self.parts)
        predictions, sigmas = (np.stack(own, axis=2) for own in zip(*(part.watched() for part in self.parts)))
        return predictions[:, np.arange(len(turn)), turn], sigmas

    def normal_scores(self, y: np.ndarray) -> Iterator[np.ndarray]:
        """Of each target's residuals, as (draw, row)."""
        for part, own in zip(self.parts, np.nan_to_num(y).T):
            yield np.clip(special.ndtri(part.middle_share(own)), -_LARGEST_SCORE, _LARGEST_SCORE)

    def _each(self, measure: Callable[[FlexibleMixture, np.ndarray], np.ndarray], y: np.ndarray) -> np.ndarray:
        """NaN where y is blank."""
        y = np.broadcast_to(y.reshape(len(y), -1), (len(y), len(self.parts)))
        measured = np.stack([measure(part, own) for part, own in zip(self.parts, np.nan_to_num(y).T)], axis=-1)
        return np.where(np.isnan(y), np.nan, measured)

"""A model with its draws: named parameters, and a predictive distribution for any rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import numpy as np

from bnnbench.model.data import Features
from bnnbench.model.maths import NUMPY
from bnnbench.model.model import Model
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import Mixture
from bnnbench.model.unknown import StandIns, filled_in, with_new_levels
from bnnbench.runtime.threads import one_blas_thread

T = TypeVar("T")

# Values held at once. These keep a block's arrays in the CPU's cache, and are enough to hide Python's overhead.
_BLOCK_OUTPUTS, _BLOCK_UNITS = 2**16, 2**17
_FEWEST_ROWS, _MOST_ROWS = 128, 2048


class Fitted(ABC):
    model: Model
    posterior: Posterior

    @property
    def point_masses(self) -> str:
        """Where `log_likelihood` is a probability and not a density, so that only like is ranked against like by it."""
        return self.model.family.point_masses

    @abstractmethod
    def describe(self) -> str:
        """The model in a line."""

    @abstractmethod
    def parameters(self) -> dict[str, np.ndarray]:
        """The draws by name, each (chain, draw, ...), on the standardised scale."""

    @abstractmethod
    def map_mixtures(self, features: Features, use: Callable[[Mixture, slice], T], n_jobs: int = 1) -> list[T]:
        """`use(mixture, rows)` for each block of rows."""


@dataclass(frozen=True)
class FittedModel(Fitted):
    """Predicts from arrays alone, with no CmdStan and nothing compiled.

    It works in float64, so that a row gets the same answer whichever rows come with it.
    """

    model: Model
    posterior: Posterior
    stand_ins: Callable[[int], StandIns] | None = None  # for so many draws; needed if a feature is unknown

    @classmethod
    def of(cls, model: Model, theta: np.ndarray) -> "FittedModel":
        """For some (draw, parameter) points on their way to being a posterior."""
        return cls(model, Posterior(theta[None], "", "point"))

    def describe(self) -> str:
        model = self.model
        about = [f"{model.n_weights:,} weights", f"{model.prior_name} prior", model.family.describe()]
        return f"{', '.join(term.describe() for term in model.terms)}; {', '.join(filter(None, about))}"

    def parameters(self) -> dict[str, np.ndarray]:
        model, theta = self.model, self.posterior.flat
        named: dict[str, np.ndarray] = {}
        for term, own in zip(model.terms, model.by_term(self.matrices())):
            named |= term.named(own)
        if model.prior.blocks:
            named["prior_scale"] = np.exp(theta[:, model.scales])
        named |= model.family.named(self.family_parameters)
        chains_and_draws = self.posterior.draws.shape[:2]
        return {name: values.reshape(chains_and_draws + values.shape[1:]) for name, values in named.items()}

    def matrices(self) -> list[np.ndarray]:
        """Each layer's weights as they are applied, as (draw, row, width)."""
        return [own.reshape(len(own), *layer.shape) for layer, own in zip(self.model.layers, self._applied)]

    def outputs(self, features: Features) -> np.ndarray:
        """As (draw, output, row)."""
        return np.concatenate([self._outputs(features.rows(rows)) for rows in self._blocks(len(features))], axis=2)

    def mixture(self, features: Features) -> Mixture:
        """For few enough rows to hold at once."""
        return self.model.family.mixture(self.outputs(features), self.family_parameters, features.exposure)

    def map_mixtures(self, features: Features, use: Callable[[Mixture, slice], T], n_jobs: int = 1) -> list[T]:
        blocks = self._blocks(len(features))
        with one_blas_thread():
            if len(blocks) < 2 or n_jobs < 2:
                return [use(self.mixture(features.rows(rows)), rows) for rows in blocks]
            with ThreadPoolExecutor(n_jobs) as threads:
                return list(threads.map(lambda rows: use(self.mixture(features.rows(rows)), rows), blocks))

    def _blocks(self, n_rows: int) -> list[slice]:
        size = _BLOCK_OUTPUTS // (len(self.posterior.flat) * self.model.family.n_outputs)
        size = int(np.clip(size, max(8, _FEWEST_ROWS * 16 // max(16, self.model.family.n_outputs)), _MOST_ROWS))
        return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]

    def _outputs(self, features: Features) -> np.ndarray:
        model, applied, n_draws = self.model, self._applied, len(self.posterior.flat)
        if features.has_unknown:
            applied, features = filled_in(model, self.with_new_levels, features, self.stand_in_values)
        outputs = np.empty((n_draws, model.family.n_outputs, len(features)))
        size = max(1, _BLOCK_UNITS // (len(features) * max(layer.shape[1] for layer in model.layers)))
        for start in range(0, n_draws, size):
            outputs[start : start + size] = model.outputs(
                NUMPY, [own[start : start + size] for own in applied], features
            )
        return outputs

    @cached_property
    def _applied(self) -> list[np.ndarray]:
        return self.model.applied(NUMPY, self.posterior.flat.astype(float))

    @cached_property
    def family_parameters(self) -> dict[str, np.ndarray]:
        return {name: own.astype(float) for name, own in self.model.family_parameters(self.posterior.flat).items()}

    @cached_property
    def stand_in_values(self) -> StandIns:
        assert self.stand_ins is not None
        return self.stand_ins(len(self.posterior.flat))

    @cached_property
    def with_new_levels(self) -> list[np.ndarray]:
        return with_new_levels(self.model, self._applied, self.stand_in_values)

    def __getstate__(self) -> dict[str, object]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

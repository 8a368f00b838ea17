"""What a family is: all that depends on the kind of target.

A new one is a subclass, a Stan program, and a line in `FAMILIES`. Its fields are saved with a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bnnbench.model.blocks import Block, Law
from bnnbench.model.data import Data, Target
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.maths import Maths
from bnnbench.model.predictive import Mixture, NumberMixture
from bnnbench.model.terms.term import StanData

Named = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    program: ClassVar[str]  # in stan_models/, for a network
    has_numbers: ClassVar[bool] = False  # or else classes
    tames_wild_values: ClassVar[bool] = False
    output_size: ClassVar[float] = 1.0  # at which a chain starts a network's outputs: their scale is slow to climb

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def point_masses(self) -> str:
        """Says where a number's distribution has them: "", "lattice" or "heaps"."""
        return ""

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        """Its own parameters. `sigma` is the prior for the log of a noise's scale."""
        return ()

    @abstractmethod
    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        """The (row,) columns that `log_likelihood` reads. Whole-number ones are indices, for `Maths.take`."""

    @abstractmethod
    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        """As (draw, row), without constants. Both engines derive its gradient from this."""

    @abstractmethod
    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> Mixture:
        """The distribution that (draw, output, row) outputs stand for."""

    @abstractmethod
    def stan_data(self, data: Data, test: Data) -> StanData: ...

    def finished(self, mixture: Callable[[], tuple[Mixture, Data]]) -> Self:
        """With anything that is measured after a fit. `mixture` gives the fit's on some training rows, and those."""
        return self

    def named(self, parameters: Named) -> dict[str, np.ndarray]:
        """Any of its parameters that users should see, each as (draw, ...)."""
        return {}

    def on_model_scale(self, y: np.ndarray) -> np.ndarray:
        """The scale on which a value may be wild."""
        return y

    def describe(self) -> str:
        return ""


@dataclass(frozen=True)
class NumberFamily(Family):
    """One that `noise=` chooses."""

    has_numbers = True
    takes_exposure: ClassVar[bool] = False
    takes_censoring: ClassVar[bool] = False

    scale: TargetScale

    @classmethod
    def check(cls, y: pd.Series, transform: str | None) -> None:
        """Refuse a value that this family cannot have, naming its row."""
        TargetScale(transform).check(y)

    @classmethod
    def learn(cls, target: Target, weight: np.ndarray, exposure: np.ndarray | None, transform: str | None) -> Self:
        return cls(TargetScale.learn(target.values, weight, transform))

    @abstractmethod
    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> NumberMixture: ...

    def on_model_scale(self, y: np.ndarray) -> np.ndarray:
        return self.scale.encode(y) if self.scale.transform else y

    def describe(self) -> str:
        return f"{self.name.replace('_', ' ')} noise"

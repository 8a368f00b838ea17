"""Unordered classes."""

from dataclasses import dataclass

import numpy as np

from bnnbench.model.data import Data, Target
from bnnbench.model.families.family import Family, Named
from bnnbench.model.maths import Maths
from bnnbench.model.predictive import ClassMixture
from bnnbench.model.terms.term import StanData


@dataclass(frozen=True)
class Classes(Family):
    """A softmax with one output per class, so that no class is special."""

    name = "categorical"
    program = "nn_categorical"
    output_size = 4.0

    n_classes: int

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        return {"label": target.values.astype(float)}

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        return xp.log_softmax(outputs, columns["label"])

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> ClassMixture:
        return ClassMixture(outputs)

    def stan_data(self, data: Data, test: Data) -> StanData:
        return {"y": data.target.values + 1}


@dataclass(frozen=True)
class TwoClasses(Classes):
    """One output: the log odds of the second class."""

    name = "bernoulli"
    program = "logistic"

    n_classes: int = 2

    @property
    def n_outputs(self) -> int:
        return 1

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        return -xp.softplus(xp.split(outputs)[0] * (1 - 2 * columns["label"]))

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> ClassMixture:
        return ClassMixture(np.concatenate([np.zeros_like(outputs), outputs], axis=1))

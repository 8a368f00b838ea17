"""Ordered classes: the flexible likelihood, with a point mass for each grade."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bnnbench.model.blocks import Block, Law
from bnnbench.model.data import Data, Target
from bnnbench.model.families.curve import Curve
from bnnbench.model.families.family import Family, Named
from bnnbench.model.families.flexible import Flexible
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.families.segments import shape_along
from bnnbench.model.maths import Maths
from bnnbench.model.predictive import ClassMixture
from bnnbench.model.terms.term import StanData


@dataclass(frozen=True)
class Grades(Family):
    name = "grades"
    program = "nn_flexible"

    ranks: Flexible  # of each grade's position, from 0

    @classmethod
    def learn(cls, n_grades: int, target: Target, weight: np.ndarray) -> Self:
        edges, scale = np.arange(n_grades + 1) - 0.5, TargetScale()
        shape = shape_along(Curve(edges, 1.0, edges[0], edges[-1]), _as_numbers(target), weight, scale)
        return cls(Flexible(scale, shape, (0, n_grades - 1)))

    @property
    def n_outputs(self) -> int:
        return 2

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return self.ranks.blocks(sigma)

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        return self.ranks.encode(_as_numbers(target), exposure)

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        return self.ranks.log_likelihood(xp, outputs, columns, parameters)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> ClassMixture:
        ranks = self.ranks.mixture(outputs, parameters, exposure)
        grades = (Target(np.full(outputs.shape[2], float(grade))) for grade in range(ranks.rises.shape[1]))
        return ClassMixture(np.stack([ranks.log_likelihood(grade) for grade in grades], axis=1))

    def stan_data(self, data: Data, test: Data) -> StanData:
        return self.ranks.stan_data(Data(data.features, _as_numbers(data.target), data.weight), test)

    def describe(self) -> str:
        return "ordered classes"


def _as_numbers(target: Target) -> Target:
    return Target(target.values.astype(float))

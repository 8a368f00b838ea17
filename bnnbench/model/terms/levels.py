"""An effect for each level of a category, partially pooled. A row costs the same however many levels there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnnbench.model.data import Features
from bnnbench.model.maths import Maths
from bnnbench.model.terms.term import Layer, StanData, Term


@dataclass(frozen=True)
class Levels(Term):
    counts: tuple[int, ...]  # each factor's levels
    spreads: tuple[float, ...]  # each factor's typical sd between levels, before the data
    n_outputs: int

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return (Layer("levels", (sum(self.counts), self.n_outputs), groups=self.counts, spreads=self.spreads),)

    def outputs(
        self, xp: Maths, weights: Sequence[np.ndarray], features: Features, onto: np.ndarray | None
    ) -> np.ndarray:
        assert features.level is not None
        assert onto is not None, "another term has the intercept"
        return xp.from_levels(weights[0], features.level, self.n_outputs, onto)

    def stan_data(self, features: Features, suffix: str) -> StanData:
        assert features.level is not None
        return {
            "F": len(self.counts),
            "n_levels": list(self.counts),
            "level_spread": np.array(self.spreads),
            f"level{suffix}": features.level.T + 1,
        }

    def describe(self) -> str:
        return f"effects of {sum(self.counts):,} levels"

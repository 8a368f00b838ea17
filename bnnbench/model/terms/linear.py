"""Terms that are linear in their features: logistic regression's, and the one beside a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnnbench.model.data import Features
from bnnbench.model.maths import Maths
from bnnbench.model.terms.term import Layer, StanData, Term, stan_groups


@dataclass(frozen=True)
class Regression(Term):
    """Coefficients and an intercept. To the Stan programs it is a network with no hidden layer."""

    groups: tuple[int, ...]  # of its features
    n_outputs: int

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return (Layer("coef", (sum(self.groups) + 1, self.n_outputs), has_bias=True, groups=self.groups, gain=2),)

    def outputs(
        self, xp: Maths, weights: Sequence[np.ndarray], features: Features, onto: np.ndarray | None
    ) -> np.ndarray:
        return xp.from_inputs(weights[0], features.x, self.n_outputs, has_bias=True, onto=onto)

    def stan_data(self, features: Features, suffix: str) -> StanData:
        shape: StanData = {"K": sum(self.groups), "x_group": stan_groups(self.groups), "H": 0, "widths": []}
        return shape | {f"x{suffix}": features.x.matrix, "activation": 1}

    def describe(self) -> str:
        return f"Logistic regression on {sum(self.groups):,} features"

    def named(self, weights: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        by_output = weights[0][..., 0] if self.n_outputs == 1 else weights[0].mT
        return {"coef": by_output[..., :-1], "intercept": by_output[..., -1]}


@dataclass(frozen=True)
class Linear(Term):
    """Goes past a network to its outputs, and so carries trends beyond the data and simple effects cheaply."""

    groups: tuple[int, ...]  # of its features
    n_outputs: int

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return (Layer("linear", (sum(self.groups), self.n_outputs), groups=self.groups),)

    def outputs(
        self, xp: Maths, weights: Sequence[np.ndarray], features: Features, onto: np.ndarray | None
    ) -> np.ndarray:
        assert features.x_linear is not None
        return xp.from_inputs(weights[0], features.x_linear, self.n_outputs, has_bias=False, onto=onto)

    def stan_data(self, features: Features, suffix: str) -> StanData:
        assert features.x_linear is not None
        return {
            "J": sum(self.groups),
            f"x_linear{suffix}": features.x_linear.matrix,
            "linear_group": stan_groups(self.groups),
        }

    def describe(self) -> str:
        return "a linear term"

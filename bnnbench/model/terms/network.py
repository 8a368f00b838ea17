"""Hidden layers, and then a layer of outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.data import Features
from bnnbench.model.maths import Maths
from bnnbench.model.terms.term import Layer, StanData, Term, stan_groups
from bnnbench.runtime.errors import check_choice


@dataclass(frozen=True)
class Network(Term):
    groups: tuple[int, ...]  # of its features
    hidden: tuple[int, ...]
    n_outputs: int
    activation: str = "tanh"

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        activation, last = ACTIVATIONS[self.activation], len(self.hidden)
        return tuple(
            Layer(
                f"layer_{place + 1}",
                (n_in + 1, n_out),
                has_bias=True,
                groups=() if place else self.groups,
                is_output=place == last,
                gain=activation.gain,
                held_gain=activation.gain * (2 if activation.offset and 0 < place < last else 1),
            )
            for place, (n_in, n_out) in enumerate(pairwise((sum(self.groups), *self.hidden, self.n_outputs)))
        )

    def outputs(
        self, xp: Maths, weights: Sequence[np.ndarray], features: Features, onto: np.ndarray | None
    ) -> np.ndarray:
        assert onto is None, "a network comes first"
        activation = partial(ACTIVATIONS[self.activation].apply, xp)
        units = xp.from_inputs(weights[0], features.x, self.hidden[0], has_bias=True)
        for layer, own in zip(self.layers[1:], weights[1:]):
            units = xp.from_units(own, xp.activate(activation, units), layer.shape[1])
        return units

    def stan_data(self, features: Features, suffix: str) -> StanData:
        return {
            "K": sum(self.groups),
            f"x{suffix}": features.x.matrix,
            "x_group": stan_groups(self.groups),
            "H": len(self.hidden),
            "widths": list(self.hidden),
            "activation": ACTIVATIONS[self.activation].stan_code,
        }

    def describe(self) -> str:
        return (
            f"Network of {' + '.join(map(str, self.hidden))} {self.activation} units on {sum(self.groups):,} features"
        )

    def named(self, weights: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        named: dict[str, np.ndarray] = {}
        for number, layer in enumerate(weights, start=1):
            named |= {f"weights_{number}": layer[:, :-1], f"biases_{number}": layer[:, -1]}
        return named

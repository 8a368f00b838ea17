"""A whole model, and the flat parameter vector that every engine shares.

That vector is the terms' weights, then the prior's log scales, then the family's parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from bnnbench.model.blocks import Block
from bnnbench.model.data import Data, Features, RowChoice
from bnnbench.model.families.family import Family
from bnnbench.model.maths import NUMPY, Maths
from bnnbench.model.priors import PRIORS
from bnnbench.model.priors.standard import Prior
from bnnbench.model.terms.term import Layer, Term
from bnnbench.runtime.errors import check_choice


@dataclass(frozen=True)
class Model:
    terms: tuple[Term, ...]
    family: Family
    prior_name: str = "standard"
    ordered_biases: bool = True
    prior_options: dict[str, float | list[list[float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("prior", self.prior_name, PRIORS)

    @cached_property
    def prior(self) -> Prior:
        return PRIORS[self.prior_name](self.terms, **self.prior_options)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(layer for term in self.terms for layer in term.layers)

    @cached_property
    def family_blocks(self) -> tuple[Block, ...]:
        return self.family.blocks(self.prior.sigma)

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each block stands in the vector."""
        blocks = (*self.layers, *self.prior.blocks, *self.family_blocks)
        ends = accumulate((block.size for block in blocks), initial=0)
        return {block.name: slice(*span) for block, span in zip(blocks, pairwise(ends))}

    @property
    def n_weights(self) -> int:
        return self.prior.n_weights

    @cached_property
    def n_parameters(self) -> int:
        return max(place.stop for place in self.places.values())

    @property
    def weights(self) -> slice:
        return slice(0, self.n_weights)

    @cached_property
    def scales(self) -> slice:
        return slice(self.n_weights, self.n_weights + sum(block.size for block in self.prior.blocks))

    @property
    def noise(self) -> slice:
        """The family's parameters."""
        return slice(self.scales.stop, self.n_parameters)

    @property
    def is_linear(self) -> bool:
        """With no hidden units there is one mode, and every method has a far easier time."""
        return all(layer.is_output for layer in self.layers)

    def applied(self, xp: Maths, theta: np.ndarray) -> list[np.ndarray]:
        """Each layer's weights as the terms apply them, as (draw, weight)."""
        weights = self.prior.applied(xp, theta[:, self.weights], theta[:, self.scales])
        return [weights[:, self.places[layer.name]] for layer in self.layers]

    def outputs(self, xp: Maths, applied: Sequence[np.ndarray], features: Features) -> np.ndarray:
        """As (draw, output, row)."""
        total = None
        for term, own in zip(self.terms, self.by_term(applied)):
            total = term.outputs(xp, own, features, total)
        assert total is not None
        return total

    def family_parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return {block.name: theta[:, self.places[block.name]] for block in self.family_blocks}

    def log_prior(self, xp: Maths, theta: np.ndarray) -> list[np.ndarray]:
        """(draw, value) arrays, all of whose values add up to the log prior."""
        others = (*self.prior.blocks, *self.family_blocks)
        return [
            self.prior.log_density(xp, theta[:, self.weights], theta[:, self.scales]),
            *(block.prior.log_density(xp, theta[:, self.places[block.name]]) for block in others),
        ]

    def by_term(self, by_layer: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
        ends = accumulate((len(term.layers) for term in self.terms), initial=0)
        return [by_layer[start:stop] for start, stop in pairwise(ends)]

    def matrices(self, theta: np.ndarray) -> list[np.ndarray]:
        """Views of (draw, parameter) values as a (draw, row, width) array for each layer."""
        return [theta[:, self.places[layer.name]].reshape(len(theta), *layer.shape) for layer in self.layers]

    def hidden_biases(self, theta: np.ndarray) -> list[np.ndarray]:
        """Views, as (draw, unit)."""
        return [values[:, -1] for layer, values in zip(self.layers, self.matrices(theta)) if not layer.is_output]

    def sort_units(self, theta: np.ndarray) -> np.ndarray:
        """The same functions, with each hidden layer's units in order of their biases."""
        keys, theta = self.hidden_biases(theta), theta.copy()
        for (into, out_of), key in zip(pairwise(self.matrices(theta)), keys):
            order = np.argsort(key, axis=1, kind="stable")
            into[:] = np.take_along_axis(into, order[:, None, :], axis=2)
            out_of[:, :-1] = np.take_along_axis(out_of[:, :-1], order[:, :, None], axis=1)
        return theta

    def mean_over_units(self, values: np.ndarray) -> np.ndarray:
        """Each (draw, parameter) value's mean over the units of its hidden layers, which the posterior treats alike."""
        values = values.copy()
        for layer, (into, out_of) in zip(self.layers, pairwise(self.matrices(values))):
            if not layer.is_output:
                into[:] = into.mean(axis=2, keepdims=True)
                out_of[:, :-1] = out_of[:, :-1].mean(axis=1, keepdims=True)
        return values

    def sample_prior(self, count: int, random: np.random.Generator) -> np.ndarray:
        theta = random.standard_normal((count, self.n_parameters))
        for block in (*self.prior.blocks, *self.family_blocks):
            theta[:, self.places[block.name]] = block.prior.sample((count, block.size), random)
        theta[:, self.weights] *= self.prior.stored_sd(theta[:, self.scales])
        return theta


@dataclass(frozen=True)
class Problem:
    """A model and its training rows."""

    model: Model
    data: Data

    @property
    def n_rows(self) -> int:
        return len(self.data)

    def rows(self, kept: RowChoice) -> "Problem":
        return Problem(self.model, self.data.rows(kept))

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The target as the family encodes it, and the weights."""
        return self.model.family.encode(self.data.target, self.data.features.exposure) | {"weight": self.data.weight}

    def log_likelihood(self, xp: Maths, theta: np.ndarray) -> np.ndarray:
        """As (draw, row), times each row's weight and without constants."""
        model, columns = self.model, xp.by_row(self.columns)
        outputs = model.outputs(xp, model.applied(xp, theta), self.data.features)
        return columns["weight"] * model.family.log_likelihood(xp, outputs, columns, model.family_parameters(theta))

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """The log posterior of each draw, in float64 and without constants."""
        parts = (self.log_likelihood(NUMPY, theta), *self.model.log_prior(NUMPY, theta))
        return np.sum([part.sum(axis=1) for part in parts], axis=0)

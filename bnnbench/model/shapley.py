"""Shapley values over a table's columns, by sampled orders (Strumbelj and Kononenko 2014).

Each posterior draw takes one usual row and one order of the columns, and walks from that row to the row to
explain, a column at a time. Every walk ends at that draw's own prediction, so the values add up exactly, and
for an additive function the order does not matter. The first layer is additive in the columns, so a whole walk
through it costs one pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnnbench.model.data import Features, Inputs
from bnnbench.model.fitted import FittedModel
from bnnbench.model.maths import NumPyMaths
from bnnbench.model.terms.levels import Levels


@dataclass(frozen=True)
class Owners:
    """The column that each feature comes from."""

    n_columns: int
    x: np.ndarray
    x_linear: np.ndarray
    level: np.ndarray
    exposure: int | None = None


def shapley_values(fitted: FittedModel, features: Features, usual: Features, owners: Owners) -> np.ndarray:
    """As (row, column, output), with the baseline as a last column. `usual` has a row for each draw."""
    model, n_draws, random = fitted.model, len(fitted.posterior.flat), np.random.default_rng(0)
    applied, total, order = fitted.with_new_levels, 0, np.arange(owners.n_columns)
    for draw in range(n_draws):
        order = order[::-1] if draw % 2 else random.permutation(order)  # a reversed order cancels pairs' noise
        walk = _Walk(fitted, draw, features, usual, owners, order)
        outputs = model.outputs(walk, [own[draw : draw + 1] for own in applied], features)
        parameters = {name: own[draw : draw + 1] for name, own in fitted.family_parameters.items()}
        along = (
            model.family.mixture(outputs, parameters, walk.exposure())
            .functions()
            .reshape(len(order) + 1, len(features), -1)
        )
        total = total + np.concatenate([np.diff(along, axis=0)[np.argsort(order)], along[:1]])
    return np.swapaxes(total, 0, 1) / n_draws


class _Walk(NumPyMaths):
    """For one draw. Its rows are the steps of the walk, each with all the rows to explain."""

    def __init__(
        self, fitted: FittedModel, draw: int, features: Features, usual: Features, owners: Owners, order: np.ndarray
    ) -> None:
        self._fitted, self._draw, self._features, self._usual, self._owners = fitted, draw, features, usual, owners
        self._step_of = np.argsort(order) + 1

    def from_inputs(
        self, weights: np.ndarray, inputs: Inputs, width: int, has_bias: bool, onto: np.ndarray | None = None
    ) -> np.ndarray:
        name, layer = "x" if inputs is self._features.x else "x_linear", weights.reshape(-1, width)
        start, end, owner = getattr(self._usual, name).matrix[self._draw], inputs.matrix, getattr(self._owners, name)
        if np.isnan(start).any() or inputs.has_unknown:
            stand_in = getattr(self._fitted.stand_in_values, name)[self._draw]
            start, end = (np.where(np.isnan(own), stand_in, own) for own in (start, end))
        # The features in the order in which the walk reaches them, so that each column's are one slice.
        by_step = np.argsort(self._step_of[owner], kind="stable")
        ends = np.searchsorted(self._step_of[owner][by_step], np.arange(len(self._step_of) + 1), "right")
        change, ordered = end.T[by_step] - start[by_step, None], layer[by_step].T
        steps = np.empty((len(ends), width, len(end)))
        steps[0] = (start @ layer[: len(start)] + has_bias * layer[-1])[:, None]
        for step in range(1, len(ends)):
            own = slice(ends[step - 1], ends[step])
            np.add(steps[step - 1], ordered[:, own] @ change[own], out=steps[step])
        units = steps.swapaxes(0, 1).reshape(1, width, -1)
        return units if onto is None else units + onto

    def from_levels(self, weights: np.ndarray, level: np.ndarray, width: int, onto: np.ndarray) -> np.ndarray:
        term, table = self._fitted.model.terms[-1], weights.reshape(-1, width)
        assert isinstance(term, Levels) and self._usual.level is not None
        new = sum(term.counts) + np.arange(len(term.counts))
        start, end = (np.where(own < 0, new, own) for own in (self._usual.level[self._draw], level))
        for factor, column in enumerate(self._owners.level):
            onto = onto + table[self._along(column, start[factor], end[:, factor])].T
        return onto

    def exposure(self) -> np.ndarray | None:
        if self._owners.exposure is None or self._usual.exposure is None or self._features.exposure is None:
            return None
        return self._along(self._owners.exposure, self._usual.exposure[self._draw], self._features.exposure)

    def _along(self, column: int, start: np.ndarray, end: Sequence[float] | np.ndarray) -> np.ndarray:
        has_arrived = np.arange(len(self._step_of) + 1)[:, None] >= self._step_of[column]
        return np.where(has_arrived, end, start).ravel()

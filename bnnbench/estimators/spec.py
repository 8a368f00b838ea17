"""From an estimator's options and its rows to a problem. Whatever cannot be done is refused here, before any work."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bnnbench.estimators.own_priors import chosen_priors
from bnnbench.estimators.rows import Rows, read_rows
from bnnbench.features.encoding import PLAIN_STYLES, Encoding
from bnnbench.inference.own_program import Program
from bnnbench.model.data import Data, Features, Target
from bnnbench.model.families import noises
from bnnbench.model.families.classes import Classes, TwoClasses
from bnnbench.model.families.counts import NegativeBinomial
from bnnbench.model.families.family import Family, NumberFamily
from bnnbench.model.families.flexible import Flexible
from bnnbench.model.families.grades import Grades
from bnnbench.model.families.normal import ConstantNoise, VaryingNoise
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.families.several import Several
from bnnbench.model.model import Model, Problem
from bnnbench.model.priors import PRIORS
from bnnbench.model.priors.hierarchical import Hierarchical
from bnnbench.model.terms.levels import Levels
from bnnbench.model.terms.linear import Linear, Regression
from bnnbench.model.terms.network import Network
from bnnbench.model.terms.term import Term
from bnnbench.runtime.errors import check_choice, check_count
from bnnbench.tables.schema import Overrules
from bnnbench.tables.targets import ClassTarget

MOST_WEIGHTS, MOST_LAYERS = 5_000_000, 16
# More rows can support more layers and units: the hidden layers for up to so many.
_HIDDEN = {100: (16,), 5000: (16, 16), 40_000: (32, 32), 200_000: (32, 32, 32), math.inf: (64, 64, 64)}
_PLAIN_HIDDEN = {100: (16,), 2000: (16, 16), 20_000: (32, 32, 32), math.inf: (64, 64, 64)}  # with no knots to help
# Smooth units give better class probabilities on ordinary tables, and ReLUs learn large ones sooner.
_MOST_TANH_ROWS, _MOST_TANH_COLUMNS = 40_000, 200

OwnPriors = Mapping[str | int, Sequence[float]]


@dataclass(frozen=True)
class Prepared:
    encoding: Encoding
    labels: ClassTarget | None
    problem: Problem
    cells: np.ndarray


@dataclass(frozen=True)
class Spec:
    """The options that describe the model, as the user gave them."""

    task: Literal["numbers", "classes", "logistic"]
    prior: str | OwnPriors
    overrules: Overrules = field(default_factory=Overrules)
    scaling: str = "auto"
    stan_file: str | os.PathLike[str] | None = None
    hidden: int | Sequence[int] | str = "auto"
    activation: str = "tanh"
    ordered_biases: bool = False
    noise: str = "auto"
    target_transform: str | None = None
    exposure: str | int | None = None
    order: Sequence[Any] | None = None

    def read(self, X: Any, y: Any, sample_weight: Any = None, censored: Any = None, least: int = 2) -> Rows:
        return read_rows(X, y, sample_weight, censored, are_labels=self.task != "numbers", least=least)

    @cached_property
    def program(self) -> Program | None:
        return None if self.stan_file is None else Program.read(self.stan_file)

    @property
    def prior_name(self) -> str:
        if isinstance(self.prior, Mapping):
            if self.task != "logistic" or self.stan_file is not None:
                raise ValueError("Priors for single columns are for BayesianLogisticRegression's own program.")
            return Hierarchical.name
        check_choice("prior", self.prior, PRIORS)
        return self.prior

    @property
    def style(self) -> str:
        """Of the features. Knots and pooled levels need a prior that gives each column a scale."""
        check_choice("scaling", self.scaling, ("auto", *PLAIN_STYLES))
        if self.scaling != "auto":
            return self.scaling
        if self.stan_file is not None or not PRIORS[self.prior_name].learns_columns:
            return "columns"
        return "regression" if self.task == "logistic" else "network"

    def prepare(self, rows: Rows) -> Prepared:
        check_choice("ordered_biases", self.ordered_biases, (True, False))
        prior, (labels, target) = PRIORS[self.prior_name], self.learn_target(rows)
        if self.stan_file is not None and self.prior_name == "horseshoe":
            raise ValueError("The files that a program of your own includes have no horseshoe prior.")
        encoding, cells = Encoding.learn(rows.frame, rows.weight, self.overrules, self.style, self.exposure, target)
        own_priors = self.prior if isinstance(self.prior, Mapping) else {}
        encoding, chosen = chosen_priors(own_priors, encoding, labels)
        data = Data(encoding.features(cells), target, rows.weight)
        family = self._family(labels, data)
        terms = self._terms(encoding, data.features, family, self.hidden_widths(rows, labels))
        options = prior.options_for(data) | ({"chosen": chosen} if chosen else {})
        model = Model(terms, family, prior.name, bool(self.ordered_biases), options)
        if model.n_weights > MOST_WEIGHTS:
            raise ValueError(
                f"{model.n_weights:,} weights are past the limit of {MOST_WEIGHTS:,}. Use narrower layers."
            )
        return Prepared(encoding, labels, Problem(model, data), cells)

    def learn_target(self, rows: Rows) -> tuple[ClassTarget | None, Target]:
        if self.task == "numbers":
            for name in rows.y.columns[rows.y.nunique() < 2] if rows.y.shape[1] > 1 else ():
                raise ValueError(f"The target {name!r} is constant or blank, so there is nothing to learn of it.")
            return None, number_target(
                rows, self._noise(rows.y.shape[1], rows.censored is not None), self.target_transform
            )
        if self.order is not None and self.stan_file is not None:
            raise ValueError("A program of your own decides what its classes mean, so it cannot have an order.")
        labels = (
            ClassTarget.learn(rows.first_y) if self.order is None else ClassTarget.in_order(self.order, rows.first_y)
        )
        return labels, Target(labels.encode(rows.first_y))

    def hidden_widths(self, rows: Rows, labels: ClassTarget | None) -> tuple[int, ...]:
        if self.task == "logistic":
            return ()
        if isinstance(self.hidden, str) and self.hidden == "auto":
            # More classes, or more targets, say more.
            each = rows.y.shape[1] if labels is None else 1 if self.order is not None else np.log2(len(labels.classes))
            table = _HIDDEN if self.style == "network" else _PLAIN_HIDDEN
            return tuple(next(hidden for most, hidden in table.items() if each * rows.weight.sum() < most))
        widths = list(np.atleast_1d(np.asarray(self.hidden, dtype=object)))
        if not 1 <= len(widths) <= MOST_LAYERS:
            raise ValueError(
                f"hidden must give the widths of 1 to {MOST_LAYERS} layers, such as (16, 16), not {self.hidden!r}."
            )
        for width in widths:
            check_count("Each width in hidden", width)
        return tuple(map(int, widths))

    def _noise(self, n_targets: int, is_censored: bool) -> type[NumberFamily]:
        check_choice("noise", self.noise, ["auto", *noises()])
        if self.stan_file is not None:
            # A program of your own has its own likelihood. It is offered the outputs of a normal noise.
            if n_targets > 1 or not issubclass(noise := noises().get(self.noise, VaryingNoise), ConstantNoise):
                raise ValueError(
                    "A program of your own takes one target, and noise='constant', 'varying' or 'student'."
                )
            return noise
        noise = noises().get(self.noise, Flexible if self.exposure is None else NegativeBinomial)
        if n_targets > 1 and noise is not Flexible:
            raise ValueError(
                "Several targets need noise='flexible', and no exposure. Otherwise fit them one at a time."
            )
        for what, is_asked, takes in (
            ("an exposure", self.exposure is not None, "takes_exposure"),
            ("censoring", is_censored, "takes_censoring"),
        ):
            if is_asked and not getattr(noise, takes):
                able = " or ".join(repr(name) for name, other in noises().items() if getattr(other, takes))
                raise ValueError(f"noise={noise.name!r} cannot take {what}. That needs noise={able}.")
        return noise

    def _family(self, labels: ClassTarget | None, data: Data) -> Family:
        if labels is not None:
            n_classes = len(labels.classes)
            if self.order is not None:
                return Grades.learn(n_classes, data.target, data.weight)
            return TwoClasses() if self.task == "logistic" and n_classes == 2 else Classes(n_classes)
        if data.target.values.ndim == 2:
            return Several.learn(data.target, data.weight, self.target_transform)
        if data.target.sides.all():
            raise ValueError(
                "Every row is censored, so there is no value to learn from. True means censored, not observed."
            )
        noise = self._noise(1, data.target.censored is not None)
        if self.program is not None and self.program.takes_counts:
            if self.target_transform is not None:
                raise ValueError(
                    f"{self.program.name} takes the target as integers, so it cannot have a target_transform."
                )
            return noise(TargetScale())
        return noise.learn(data.target, data.weight, data.features.exposure, self.target_transform)

    def _activation(self, features: Features) -> str:
        if self.activation != "auto":
            return self.activation
        is_large = len(features) > _MOST_TANH_ROWS or len(features.x.groups) > _MOST_TANH_COLUMNS
        return "relu" if self.task == "classes" and (is_large or self.style != "network") else "tanh"

    def _terms(
        self, encoding: Encoding, features: Features, family: Family, hidden: tuple[int, ...]
    ) -> tuple[Term, ...]:
        groups, n_outputs = features.x.groups, family.n_outputs
        terms: list[Term] = [
            Network(groups, hidden, n_outputs, self._activation(features)) if hidden else Regression(groups, n_outputs)
        ]
        if features.x_linear is not None:
            terms.append(Linear(features.x_linear.groups, n_outputs))
        if encoding.factors:
            counts, spreads = zip(*encoding.factors)
            terms.append(Levels(counts, spreads, n_outputs))
        return tuple(terms)


def number_target(rows: Rows, noise: type[NumberFamily], transform: str | None) -> Target:
    for _, values in rows.y.items():
        noise.check(values.dropna(), transform)
    return Target(rows.y_as_given.to_numpy(float), rows.censored)

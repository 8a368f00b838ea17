"""A small problem for each kind of target, with any terms and prior."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from bnnbench.model.data import LEFT, RIGHT, Data, Features, Inputs, Lookups, Target
from bnnbench.model.families import Classes, Grades, Several, TwoClasses, noises
from bnnbench.model.model import Model, Problem
from bnnbench.model.priors import PRIORS
from bnnbench.model.terms.levels import Levels
from bnnbench.model.terms.linear import Linear, Regression
from bnnbench.model.terms.network import Network

ROWS = 150


def numbers(noise, values, transform=None, sides=None, is_exposed=False):
    """`values` makes the target from standard normals."""

    def make(random):
        y = np.asarray(values(random.normal(size=ROWS)), float)
        target = Target(y, sides and random.choice([0, 0, *sides], ROWS).astype(np.int8))
        exposure = random.uniform(0.2, 3, ROWS) if is_exposed else None
        return noises()[noise].learn(target, np.ones(ROWS), exposure, transform), target, exposure

    return make


def classes(family):
    return lambda random: (family, Target(random.integers(family.n_classes, size=ROWS)), None)


def grades(chances):
    def make(random):
        target = Target(random.choice(len(chances), ROWS, p=chances))
        return Grades.learn(len(chances), target, np.ones(ROWS)), target, None

    return make


def several(random):
    z = random.normal(size=(ROWS, 3))
    y = np.column_stack([z[:, 0], np.maximum(z[:, 1], 0), np.round(2 * z[:, 2])])
    y[:, 1:][random.random((ROWS, 2)) < 0.2] = np.nan
    return Several.learn(Target(y), np.ones(ROWS), None), Target(y), None


def counts(z):
    return np.floor(np.exp(1 + z))


TARGETS = {
    "constant": numbers("constant", lambda z: 5 + 2 * z),
    "constant, censored": numbers("constant", np.exp, "log", sides=[RIGHT, LEFT]),
    "varying": numbers("varying", lambda z: np.round(3 * z)),
    "varying, censored": numbers("varying", special.expit, "logit", sides=[RIGHT, LEFT]),
    "student": numbers("student", np.sinh),
    "flexible": numbers("flexible", lambda z: 100 + z),
    "positive": numbers("flexible", np.exp),
    "share": numbers("flexible", lambda z: special.expit(1.5 * z)),
    "heap at zero": numbers("flexible", lambda z: np.maximum(z, 0) ** 2),
    "heaps at both ends": numbers("flexible", lambda z: np.clip(z, -0.8, 1)),
    "heap inside": numbers("flexible", lambda z: np.where(abs(z) < 0.3, 0, z)),
    "two clusters": numbers("flexible", lambda z: np.where(z > 0.2, 1000 + z, 0)),
    "lattice": numbers("flexible", lambda z: np.round(z, 1)),
    "flexible counts": numbers("flexible", counts),
    "ratings": numbers("flexible", lambda z: np.clip(np.round(3 + 1.3 * z), 1, 5)),
    "right-censored": numbers("flexible", np.exp, sides=[RIGHT]),
    "censored lattice": numbers("flexible", counts, sides=[RIGHT, LEFT]),
    "log": numbers("flexible", np.exp, "log", sides=[RIGHT, LEFT]),
    "logit": numbers("flexible", special.expit, "logit"),
    "poisson": numbers("poisson", counts, is_exposed=True),
    "negative binomial": numbers("negative_binomial", counts, is_exposed=True),
    "large counts": numbers("negative_binomial", lambda z: counts(8 + z)),
    "several": several,
    "grades": grades([0.1, 0.4, 0.3, 0.2]),
    "an absent grade": grades([0.3, 0, 0.7]),
    "two grades": grades([0.3, 0.7]),
    "classes": classes(Classes(3)),
    "two classes": classes(TwoClasses()),
}


@cache
def learned(name):
    """The family, the target and any exposure."""
    return TARGETS[name](np.random.default_rng(0))


@dataclass(frozen=True)
class Case:
    target: str
    prior: str = "hierarchical"
    hidden: tuple[int, ...] = (4,)
    activation: str = "tanh"
    has_all_terms: bool = False  # knots, levels and, beside a network, the linear term
    is_weighted: bool = True
    chosen: tuple[tuple[float, float, float], ...] = ()

    def __str__(self):
        flags = ["all terms"] * self.has_all_terms + ["weighted"] * self.is_weighted + ["chosen"] * bool(self.chosen)
        return "-".join([self.target, self.prior, self.activation, str(len(self.hidden)), *flags])

    def build(self, draws=3):
        """The problem, and some parameter vectors with their units in order."""
        (family, target, exposure), random = learned(self.target), np.random.default_rng(1)
        width, lookups, x_linear, level = family.n_outputs, None, None, None
        if self.has_all_terms:
            bases = tuple(0.5 * random.normal(size=shape) for shape in [(5, 3), (4, 2)])
            lookups = Lookups(bases, random.integers([4, 3], size=(ROWS, 2)), random.random((ROWS, 2)))
            x_linear = Inputs(0.5 * random.normal(size=(ROWS, 4)), lookups) if self.hidden else None
            level = random.integers([0, 7], [7, 10], size=(ROWS, 2))
        x = Inputs(random.normal(size=(ROWS, 3)), lookups)
        terms = [Network(x.groups, self.hidden, width, self.activation) if self.hidden else Regression(x.groups, width)]
        terms += [] if x_linear is None else [Linear(x_linear.groups, width)]
        terms += [] if level is None else [Levels((7, 3), (0.3, 0.6), width)]
        weight = random.uniform(0.5, 3, ROWS) if self.is_weighted else np.ones(ROWS)
        data = Data(Features(x, x_linear, level, exposure), target, weight)
        options = {"chosen": self.chosen} if self.chosen else PRIORS[self.prior].options_for(data)
        model = Model(tuple(terms), family, self.prior, prior_options=options)
        return Problem(model, data), model.sort_units(random.normal(0, 0.4, (draws, model.n_parameters)))

"""Whatever a target looks like, its learned transformation gives every training row a place."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

from bnnbench.model.blocks import Normal
from bnnbench.model.data import LEFT, RIGHT, Target
from bnnbench.model.families import Flexible
from bnnbench.model.families.scale import tally
from bnnbench.model.maths import NUMPY

SHAPES = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(2 * z),
    "negative": lambda z: -np.exp(z),
    "far from zero": lambda z: 1e6 + z,
    "share": lambda z: special.expit(3 * z),
    "mostly zero": lambda z: np.maximum(z - 1, 0) * 40,
    "capped": lambda z: np.clip(60 + 30 * z, 0, 100),
    "clusters": lambda z: z + 50 * np.round(z),
    "heap in the middle": lambda z: np.where(abs(z) < 0.7, 0, 5 * z),
}


def learn(y, sides=None, weight=None, transform=None):
    return Flexible.learn(Target(y, sides), np.ones(len(y)) if weight is None else weight, None, transform)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([2, 3, 7, 20, 60, 400]),
    shape=st.sampled_from(list(SHAPES)),
    digits=st.sampled_from([0, 1, 2, 12]),
    censoring=st.sampled_from([(), (), (RIGHT,), (LEFT,), (RIGHT, LEFT)]),
    is_weighted=st.booleans(),
    transform=st.sampled_from([None, None, "log"]),
)
def test_fitting_and_predicting_agree_on_any_target(seed, rows, shape, digits, censoring, is_weighted, transform):
    random = np.random.default_rng(seed)
    y = SHAPES[shape](random.normal(size=rows)).round(digits)
    sides = random.choice([0, 0, *censoring], rows).astype(np.int8)
    assume(len(set(y[sides == 0])) > 1)
    weight = random.choice([0.3, 1, 9], rows) if is_weighted else None
    family = learn(y, sides, weight, transform if y.min() > 0 else None)
    parameters = {own.name: random.normal(0, 0.3, (2, own.size)) for own in family.blocks(Normal())}
    outputs, target = random.normal(0, 0.5, (2, 2, rows)), Target(y, sides)

    fitted = family.log_likelihood(NUMPY, outputs, family.encode(target, None), parameters)
    mixture, is_tame = family.mixture(outputs, parameters, None), (family.tame[0] <= y) & (y <= family.tame[1])
    predicted = mixture.log_likelihood(target)
    assert np.isfinite(fitted).all() and np.isfinite(predicted[:, is_tame]).all()
    # Fitting takes a value as a very short interval, and not as a point.
    np.testing.assert_allclose(*(np.diff(own[:, is_tame], axis=0) for own in (fitted, predicted)), 2e-3, 2e-3)
    ends = mixture.interval(1 - 1e-9)
    assert np.isfinite(mixture.noise_variance()).all() and np.isfinite(ends).all()
    assert ((ends[:, 0] <= mixture.mean()) & (mixture.mean() <= ends[:, 1])).all()
    if 0 <= y.min() <= np.ptp(y) / 2 and LEFT not in sides and is_tame.all():
        assert ends.min() >= 0


def test_a_few_whole_numbers_are_no_lattice_and_a_few_repeats_no_heap():
    random = np.random.default_rng(0)
    assert learn(random.choice(500, 30, replace=False).astype(float)).point_masses == ""
    assert learn(np.append(random.normal(size=200), [0.5] * 3)).point_masses == ""
    assert learn(np.append(random.normal(size=200), [0.5] * 30)).point_masses == "heaps"
    assert learn(random.poisson(3, 200).astype(float)).point_masses == "lattice"


def test_a_target_that_only_happens_to_be_positive_has_no_bound():
    assert learn(np.random.default_rng(0).normal(100, 5, 200)).shape.curve.lower is None


def test_a_target_with_one_uncensored_value_is_refused():
    with pytest.raises(ValueError, match="two different values that are not censored"):
        learn(np.array([1.0, 1, 2, 3]), np.array([0, 0, RIGHT, RIGHT]))


def test_times_go_on_past_a_last_heap_of_events_if_rows_are_censored_there():
    random = np.random.default_rng(0)
    y = np.minimum(random.exponential(3, 300), 5)
    family = learn(y, np.where((y == 5) & (random.random(300) < 0.6), RIGHT, 0))
    parameters = {own.name: np.zeros((1, own.size)) for own in family.blocks(Normal())}
    mixture = family.mixture(np.zeros((1, 2, 1)), parameters, None)
    below, up_to, later = mixture.below(np.array([5.0])), *(mixture.cdf(np.array([at])) for at in (5.0, 5.2))
    assert below < up_to < later < 1


@pytest.mark.parametrize("weight", [1.0, 2.5])
def test_a_tally_joins_values_that_differ_only_by_rounding(weight):
    distinct, counts = tally(np.array([7, 0.3, -0.0, 0.1 + 0.2, 0.0, 0.3, 0.3001]), np.full(7, weight))
    assert distinct.tolist() == [0, 0.3, 0.3001, 7]
    assert counts.tolist() == [2 * weight, 3 * weight, weight, weight]

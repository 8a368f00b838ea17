"""Each family's predictive distribution, against SciPy and against sums over its own density."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.cases import TARGETS, learned
from scipy import special, stats

from bnnbench.model.blocks import Normal
from bnnbench.model.data import LEFT, RIGHT, Target
from bnnbench.model.families import Flexible, NegativeBinomial, NumberFamily, Poisson
from bnnbench.model.families.counts import CountMixture
from bnnbench.model.families.normal import NormalMixture
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.maths import NUMPY
from bnnbench.model.special import log_gamma_ratio, log_normal_tail

NUMBERS = [name for name in TARGETS if isinstance(learned(name)[0], NumberFamily)]
FLEXIBLE = [name for name in NUMBERS if isinstance(learned(name)[0], Flexible)]
LEVELS = [1e-6, 0.025, 0.3, 0.5, 0.8, 0.975, 1 - 1e-6]


def mixture_of(name, centres, log_sigma=-0.7, draws=3):
    """Rows that differ only by their centres."""
    family, random = learned(name)[0], np.random.default_rng(0)
    parameters = {own.name: random.normal(0, 0.4, (draws, own.size)) for own in family.blocks(Normal())}
    parameters = {name: own + log_sigma * name.startswith("log_sigma") for name, own in parameters.items()}
    outputs = random.normal(0, 0.3, (draws, family.n_outputs, 1)).repeat(len(centres), axis=2)
    outputs[:, 0] += centres
    return family.mixture(outputs, parameters, None)


def quadrature(name, centre, log_sigma):
    """Values, and the probability that each stands for by the density alone."""
    family = learned(name)[0]

    def copies(count):
        return mixture_of(name, np.full(count, centre), log_sigma, draws=1)

    ends, curve = copies(1).interval(1 - 1e-9)[0], family.shape.curve
    if curve.step:
        values = ends[0] + curve.step * np.arange(round(np.ptp(ends) / curve.step) + 1)
        widths = np.full(len(values), curve.step)
    else:
        cuts = [copies(1).quantile(level)[0] for level in special.expit(np.linspace(-20, 20, 81))]
        cuts = np.unique(np.clip([*cuts, *curve.edges], *ends))
        (nodes, weights), halves = np.polynomial.legendre.leggauss(8), np.diff(cuts)[:, None] / 2
        atoms = curve.edges[:-1][curve.is_atom]
        values = np.append(cuts[:-1, None] + halves * (1 + nodes), atoms)
        widths = np.append(halves * weights, np.ones(len(atoms)))
    return values, widths * np.exp(copies(len(values)).log_likelihood(Target(values))[0])


@pytest.mark.parametrize(
    ("centre", "log_sigma"), [(0.2, -0.5), (-2.5, -1), (2.5, -1), (0.9, -3), (-1.5, -2), (1.7, -5)]
)
@pytest.mark.parametrize("name", FLEXIBLE)
def test_the_flexible_density_adds_up_to_its_cdf_mean_and_variance(name, centre, log_sigma):
    (values, chances), mixture = quadrature(name, centre, log_sigma), mixture_of(name, [centre], log_sigma, draws=1)
    mean = chances @ values / chances.sum()
    sd, least = np.sqrt(chances @ (values - mean) ** 2), 1e-4 * learned(name)[0].scale.scale
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    assert mixture.mean()[0] == pytest.approx(mean, abs=0.003 * learned(name)[0].shape.curve.step + 1e-4 * sd + least)
    assert np.sqrt(mixture.noise_variance()[0, 0]) == pytest.approx(sd, rel=0.003, abs=10 * least)
    curve = learned(name)[0].shape.curve
    for at in values[::3] if curve.step else curve.edges[::3]:
        assert mixture.cdf(np.array([at]))[0] == pytest.approx(chances[values <= at].sum(), abs=1e-4)


@pytest.mark.parametrize("log_sigma", [-4, -0.7, 0.7])
@pytest.mark.parametrize("name", [*NUMBERS, "several"])
def test_a_quantile_is_the_least_value_whose_cdf_reaches_its_level(name, log_sigma):
    mixture = mixture_of(name, np.linspace(-3, 3, 13), log_sigma)
    quantiles = [mixture.quantile(level) for level in LEVELS]
    assert (np.diff(quantiles, axis=0) >= 0).all()
    for level, quantile in zip(LEVELS, quantiles):
        slack, rounding = 1e-4 * min(level, 1 - level), 4e-16 * np.abs(quantile)  # a tail may crowd up against 1
        assert (mixture.below(quantile - rounding) <= level + slack).all()
        assert (mixture.cdf(quantile + rounding) >= level - slack).all()


@pytest.mark.parametrize("name", NUMBERS)
def test_draws_follow_the_cdf_and_the_mean(name):
    mixture = mixture_of(name, np.full(4000, 0.3))
    draws, one = mixture.sample(np.random.default_rng(0)), mixture_of(name, [0.3])
    assert np.isfinite(mixture.log_likelihood(Target(draws[0]))).all()
    assert draws.mean() == pytest.approx(one.mean()[0], abs=4 * stats.sem(draws, axis=None))
    for at in map(one.quantile, LEVELS[1:-1]):
        assert np.mean(draws <= at) == pytest.approx(one.cdf(at)[0], abs=4 * 0.5 / draws.size**0.5)


@pytest.mark.parametrize("name", [name for name in NUMBERS if learned(name)[0].takes_censoring])
def test_a_censored_row_has_the_probability_of_its_side(name):
    y = learned(name)[1].values
    mixture = mixture_of(name, np.zeros(len(y)))
    for side, expected in ((LEFT, mixture.cdf(y)), (RIGHT, 1 - mixture.below(y))):
        chances = np.exp(mixture.log_likelihood(Target(y, np.full(len(y), side)))).mean(axis=0)
        np.testing.assert_allclose(chances, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("positive", 0, np.inf), ("share", 0, 1), ("heap at zero", 0, np.inf), ("ratings", 1, 5), ("logit", 0, 1)],
)
def test_nothing_leaves_the_targets_bounds(name, low, high):
    mixture = mixture_of(name, [-1e3, -30, 0, 30, 1e3], log_sigma=1)
    for values in (mixture.interval(0.999), mixture.functions(), mixture.sample(np.random.default_rng(0))):
        assert ((low - 1e-12 <= values) & (values <= high + 1e-12)).all()
    np.testing.assert_array_equal(mixture.cdf(np.full(5, low - 0.5)), 0)


@pytest.mark.parametrize("name", ["grades", "an absent grade", "two grades"])
def test_grades_are_a_cumulative_logit(name):
    chances = mixture_of(name, [-1, 0, 1, 2]).functions()
    np.testing.assert_allclose(chances.sum(axis=2), 1)
    shifts = np.diff(special.logit(chances.cumsum(axis=2)[..., :-1]), axis=1)
    assert (shifts < 0).all()
    np.testing.assert_allclose(shifts / shifts[:, :1, :1], 1, rtol=1e-6)


@given(
    seed=st.integers(0, 10**6),
    level=st.sampled_from([0.0005, 0.025, 0.3, 0.5, 0.975]),
    separation=st.sampled_from([0, 0.1, 3, 1000]),
    draws=st.sampled_from([1, 2, 50]),
    heavy=st.booleans(),
)
def test_quantiles_invert_the_distribution(seed, level, separation, draws, heavy):
    random = np.random.default_rng(seed)
    centre, sigma = separation * random.normal(size=(draws, 7)), random.lognormal(0, 1.5, (draws, 7))
    nu = 2 + random.lognormal(size=(draws, 1)) if heavy else None
    component = stats.t(nu, centre, sigma) if heavy else stats.norm(centre, sigma)
    quantile = NormalMixture(TargetScale(), centre, sigma, nu).quantile(level)
    np.testing.assert_allclose(component.cdf(quantile).mean(axis=0), level, atol=1e-6)


@pytest.mark.parametrize("kind", ["normal", "student", "lognormal"])
def test_added_noise_matches_scipy(kind):
    centre, sigma, y = np.array([[0.0, 1.0], [2.0, -1.0]]), np.array([[0.5], [2.0]]), np.array([0.3, 4.0])
    nu, middle, spread = np.array([[3.0], [40.0]]), 1 + 0.5 * centre, 0.5 * sigma
    component = {
        "normal": stats.norm(middle, spread),
        "student": stats.t(nu, middle, spread),
        "lognormal": stats.lognorm(spread, scale=np.exp(middle)),
    }[kind]
    scale = TargetScale("log" if kind == "lognormal" else None, 1, 0.5)
    mixture = NormalMixture(scale, centre, sigma, nu if kind == "student" else None)
    np.testing.assert_allclose(mixture.log_likelihood(Target(y)), component.logpdf(y))
    np.testing.assert_allclose(mixture.cdf(y), component.cdf(y).mean(axis=0))
    np.testing.assert_allclose(mixture.functions(), component.mean())
    np.testing.assert_allclose(mixture.noise_variance(), component.var(), rtol=1e-6)


@pytest.mark.parametrize("family", [Poisson, NegativeBinomial])
def test_counts_match_scipy(family):
    y, exposure = np.array([0.0, 1, 7, 300, 2e6]), np.array([0.01, 1, 2, 100, 1e6])
    outputs, log_sigma = np.array([0.0, 0.002, -0.5])[:, None, None].repeat(5, axis=2), np.array([[-5.0], [-1], [1]])
    mean, shape = 2 * exposure * np.exp(outputs[:, 0]), np.exp(-2 * log_sigma)
    component = stats.nbinom(shape, shape / (shape + mean)) if family.is_dispersed else stats.poisson(mean)
    family, parameters = family(TargetScale(), 2.0), {"log_sigma": log_sigma}
    mixture = family.mixture(outputs, parameters, exposure)
    np.testing.assert_allclose(mixture.log_likelihood(Target(y)), component.logpmf(y), rtol=1e-6)
    np.testing.assert_allclose(mixture.cdf(y + 0.5), component.cdf(y).mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(mixture.functions(), component.mean())
    np.testing.assert_allclose(mixture.noise_variance(), component.var())
    fitted = family.log_likelihood(NUMPY, outputs, family.encode(Target(y), exposure), parameters)
    np.testing.assert_allclose(np.diff(fitted, axis=0), np.diff(component.logpmf(y), axis=0), rtol=1e-6, atol=1e-6)


def test_past_the_largest_rate_in_training_a_rate_goes_on_straight():
    family = Poisson.learn(Target(np.array([0.0, 2, 20, 2])), np.ones(4), np.array([1.0, 1, 2, 2]), None)
    outputs = np.log(10 / 4) + np.array([-1.0, 0, 1, 2, 9])
    np.testing.assert_allclose(family.mixture(outputs[None, None], {}, None).mean(), [10 / np.e, 10, 20, 30, 100])


@pytest.mark.parametrize("level", LEVELS)
def test_count_quantiles_match_scipy_at_any_size(level):
    means = 10.0 ** np.arange(-6, 7)[None]
    for shape, component in ((None, stats.poisson(means)), (np.array([[0.3]]), stats.nbinom(0.3, 0.3 / (0.3 + means)))):
        own = CountMixture(TargetScale(), means, shape).quantile(level)
        np.testing.assert_allclose(own, component.ppf(level)[0], rtol=1e-6)


def test_special_functions_match_scipy():
    z, x, step = np.linspace(-12, 300, 2001), np.geomspace(1e-3, 1e6, 50)[:, None], np.array([0, 0.5, 3, 1e4])
    np.testing.assert_allclose(log_normal_tail(NUMPY, z), special.log_ndtr(-z), atol=1e-6)
    np.testing.assert_allclose(
        log_gamma_ratio(NUMPY, x, step), special.gammaln(x + step) - special.gammaln(x), atol=1e-7
    )

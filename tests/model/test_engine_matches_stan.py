"""One harness for every family, term and prior: the Stan programs, the compiled engine, autograd and predictions."""

from dataclasses import replace
from functools import cache
from itertools import cycle, product

import numpy as np
import pytest
from model.cases import ROWS, TARGETS, Case, learned

from bnnbench import compile_model
from bnnbench.benchmarks.plain import plain_data, plain_executable, plain_parameters
from bnnbench.engine.autograd import TorchEngine
from bnnbench.engine.density import CompiledEngine
from bnnbench.engine.noise import new_stream
from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.data import Inputs, Target
from bnnbench.model.families import FAMILIES, Classes, ConstantNoise
from bnnbench.model.fitted import FittedModel
from bnnbench.model.maths import NUMPY
from bnnbench.model.model import Problem
from bnnbench.model.priors import PRIORS
from bnnbench.model.terms.term import Term
from bnnbench.model.unknown import StandIns
from bnnbench.stan.build import PROGRAMS, build
from bnnbench.stan.coordinates import Coordinates, Guide, program_for
from bnnbench.stan.output import Output
from bnnbench.stan.run import generate

DEPTHS = [(4,), (3, 5), (5, 1, 3), (2, 4, 5, 3), (19,)]  # Stan takes another way through a wide ReLU layer
BY_TARGET = [Case(name, hidden=(4, 3), has_all_terms=True) for name in TARGETS if name != "two classes"]
BY_PRIOR = [
    Case(name, prior, has_all_terms=PRIORS[prior].learns_columns, is_weighted=False)
    for name, prior in product(["constant", "student", "heap at zero", "negative binomial", "classes"], PRIORS)
]
BY_NETWORK = [
    Case(name, prior, hidden, activation)
    for (activation, hidden, prior), name in zip(
        product(ACTIVATIONS, DEPTHS, ["standard", "hierarchical"]), cycle(["varying", "classes", "poisson"])
    )
]
REGRESSIONS = [
    Case(name, prior, (), has_all_terms=is_rich and PRIORS[prior].learns_columns, is_weighted=is_rich)
    for name, prior, is_rich in product(["two classes", "classes"], PRIORS, [False, True])
] + [
    Case("two classes", hidden=(), has_all_terms=is_rich, chosen=((5 * is_rich, 0.7, 0.2), (2 + 5 * is_rich, -1, 3)))
    for is_rich in (False, True)
]
CASES = BY_TARGET + BY_PRIOR + BY_NETWORK + REGRESSIONS

stan_model = cache(compile_model)


def log_prob(program, data, points):
    rows = np.vstack([program.log_prob(point, data, sig_figs=18).to_numpy() for point in points])
    return rows[:, 0], rows[:, 1:]


def by_stan(problem, theta, **coordinates):
    own = Coordinates(problem.model, **coordinates)
    return log_prob(stan_model(program_for(problem.model)), own.data(problem), map(own.to_stan, theta))


def gradients(engine, theta, calls=1):
    """As (call, draw, parameter)."""
    density, positions, out = engine.density(), engine.put(theta), engine.put(theta)
    stream, results = new_stream(np.random.default_rng(0)), []
    for _ in range(calls):
        engine.gradients(density, positions, out, stream)
        results.append(engine.get(out))
    return np.array(results, float)


def by_engine(problem, theta):
    engine = CompiledEngine(problem)
    return engine.log_densities(theta), gradients(engine, theta)[0]


def by_autograd(problem, theta):
    engine = TorchEngine(problem, None, "torch:cpu", "float64")
    values = [engine.evaluate(engine.put(point), engine.put(point))[0] for point in theta]
    return np.array(values), gradients(engine, theta)[0]


def assert_close(actual, expected, error):
    """Each value to `error` of itself, or of a typical one."""
    np.testing.assert_allclose(actual, expected, rtol=error, atol=error * np.abs(expected).mean(), equal_nan=False)


def generated(problem, theta, test, stand_ins=None):
    coordinates = Coordinates(problem.model, ordered=True)
    points = [coordinates.to_stan(point) for point in theta]
    columns = [f"{name}.{place + 1}" for name, values in points[0].items() for place in range(len(values))]
    draws = Output(columns, np.array([np.concatenate(list(point.values())) for point in points]))
    np.testing.assert_allclose(coordinates.from_stan(draws), theta, atol=1e-12)
    return generate(build(program_for(problem.model)), coordinates.data(problem, test, stand_ins), draws, seed=1)


def test_every_family_term_prior_and_program_is_covered():
    models = [case.build()[0].model for case in CASES]
    assert {model.family.name for model in models} == set(FAMILIES)
    assert {model.prior_name for model in models} == set(PRIORS)
    assert {type(term) for model in models for term in model.terms} == set(Term.__subclasses__())
    assert {program_for(model) for model in models} == set(PROGRAMS)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_log_density_and_gradient(case):
    problem, theta = case.build()
    (stan, stan_slopes), (own, own_slopes), (auto, auto_slopes) = (
        engine(problem, theta) for engine in (by_stan, by_engine, by_autograd)
    )
    # Stan has exact special functions where the model's own code has series, and leaves out other constants.
    assert_close(np.diff(auto), np.diff(stan), 1e-6)
    assert_close(auto_slopes, stan_slopes, 1e-5)
    assert_close(problem.log_density(theta), auto, 1e-12)
    assert_close(own, auto, 1e-5)
    assert_close(own_slopes, auto_slopes, 2e-4)
    assert_close(own_slopes, stan_slopes, 2e-4)

    model, data = problem.model, problem.data
    predicted = FittedModel.of(model, theta).mixture(data.features).log_likelihood(data.target)
    predicted = data.weight * (np.nansum(predicted, axis=2) if predicted.ndim == 3 else predicted)
    assert_close(np.diff(predicted, axis=0), np.diff(problem.log_likelihood(NUMPY, theta), axis=0), 1e-4)
    total = predicted.sum(axis=1) + sum(part.sum(axis=1) for part in model.log_prior(NUMPY, theta))
    assert_close(np.diff(total), np.diff(stan), 1e-4)


@pytest.mark.parametrize("case", BY_NETWORK[::3] + BY_TARGET[::9], ids=str)
def test_ordered_coordinates_add_only_their_jacobian(case):
    problem, theta = case.build()
    jacobian = sum(np.log(np.diff(bias)).sum(axis=1) for bias in problem.model.hidden_biases(theta))
    assert_close(by_stan(problem, theta)[0] + jacobian, by_stan(problem, theta, ordered=True)[0], 1e-10)


@pytest.mark.parametrize("case", [BY_TARGET[5], BY_NETWORK[3], REGRESSIONS[5], REGRESSIONS[-1]], ids=str)
def test_guided_coordinates_add_only_their_jacobian(case):
    (problem, theta), random = case.build(), np.random.default_rng(2)
    model = problem.model
    guide = Guide(
        model.prior.scale_places(), random.uniform(0, 30, model.n_weights), random.normal(size=model.n_weights)
    )
    jacobian = np.log(guide.centre_and_sd(theta[:, model.scales])[1]).sum(axis=1)
    assert_close(by_stan(problem, theta)[0] + jacobian, by_stan(problem, theta, guide=guide)[0], 1e-10)


@pytest.mark.parametrize("case", CASES[2::7], ids=str)
def test_held_parameters_and_units(case):
    problem, theta = case.build(2)
    model = problem.model
    theta[1, model.n_weights :] = theta[0, model.n_weights :]
    unit = np.linspace(0.1, 2, model.n_weights)
    held = {"held_scales": theta[0, model.scales], "held_noise": theta[0, model.noise]}
    expected = by_autograd(problem, theta)[1][:, model.weights] * unit
    assert_close(by_stan(problem, theta, weight_unit=unit, **held)[1], expected, 1e-5)


@pytest.mark.parametrize("case", BY_TARGET + BY_NETWORK[::4] + REGRESSIONS[1::2], ids=str)
def test_predictions_equal_generated_quantities(case):
    problem, theta = case.build()
    family, test = problem.model.family, problem.data.rows(slice(5))
    stans, mixture = generated(problem, theta, test), FittedModel.of(problem.model, theta).mixture(test.features)
    own = mixture.functions()
    if isinstance(family, Classes):
        assert_close(stans["probability_test"], own.swapaxes(1, 2).reshape(len(theta), -1), 1e-9)
    elif family.program == "nn_flexible":  # whose means are over a grid of quantiles
        if not family.has_numbers:
            own, spread = own @ np.arange(own.shape[2]), 1
        else:
            spread = np.sqrt(mixture.noise_variance()) + np.nanstd(problem.data.target.values, axis=0) / 10
        gap = (
            stans["mean_test"].reshape(own.shape[0], *own.shape[:0:-1]).transpose(0, *range(own.ndim - 1, 0, -1)) - own
        )
        assert np.abs(gap / spread).max() < 0.02
    else:
        assert_close(stans["mean_test"], mixture.centre if isinstance(family, ConstantNoise) else own, 1e-9)


@pytest.mark.parametrize("name", [name for name in TARGETS if learned(name)[0].has_numbers])
def test_stans_draws_follow_the_predictive_distribution(name):
    problem, theta = Case(name).build(1)
    theta /= 4  # or a tenth of the draws would be too near a bound for Stan's twelve digits
    family, test, count = problem.model.family, problem.data.rows(np.zeros(20, int)), 25
    draws = generated(problem, theta.repeat(count, axis=0), test)["y_test"].reshape(count, -1, len(test))
    draws = draws.swapaxes(1, 2).reshape(count * len(test), *test.target.values.shape[1:])
    draws = family.scale.decode(draws) if isinstance(family, ConstantNoise) else draws
    mixture = FittedModel.of(problem.model, theta).mixture(test.features.rows(np.zeros(len(draws), int)))
    assert not family.point_masses or np.isfinite(mixture.log_likelihood(Target(draws))).all()
    for level in (0.1, 0.5, 0.9):
        at = mixture.quantile(level)
        assert np.abs((draws <= at + 1e-9).mean(axis=0) - mixture.cdf(at)[0]).max() < 4 * 0.5 / len(draws) ** 0.5


def test_stan_fills_in_unknown_cells_and_new_levels_as_predictions_do():
    problem, theta = Case("constant", has_all_terms=True).build(1)
    test, count = problem.data.rows(slice(2)), 2000
    known = test.features
    x, x_linear = (own.values.copy() for own in (known.x, known.x_linear))
    x[0, 1] = x_linear[0, 2] = np.nan
    unknown = replace(
        known,
        x=Inputs(x, known.x.lookups),
        x_linear=Inputs(x_linear, known.x.lookups),
        level=np.where([[0, 0], [0, 1]], -1, known.level),
    )
    features, random = problem.data.features, np.random.default_rng(0)
    some = np.arange(count) % ROWS
    stand_ins = StandIns(features.x.matrix[some], features.x_linear.matrix[some], random.normal(size=(count, 2)))
    theta = theta.repeat(count, axis=0)
    own = replace(FittedModel.of(problem.model, theta), stand_ins=lambda count: stand_ins).mixture(unknown).centre
    stans = generated(problem, theta, replace(test, features=unknown), stand_ins)["mean_test"]
    assert (np.abs(own.mean(axis=0) - stans.mean(axis=0)) < 4 * (2 / count) ** 0.5 * own.std(axis=0)).all()
    np.testing.assert_allclose(own.std(axis=0), stans.std(axis=0), rtol=0.08)


@pytest.mark.parametrize("hidden", [(4,), (4, 4), (4, 4, 4)])
@pytest.mark.parametrize("name", ["constant", "classes"])
def test_tuned_programs_equal_the_plain_ones(name, hidden):
    from cmdstanpy import CmdStanModel

    problem, theta = Case(name, "standard", hidden, "logistic", is_weighted=False).build(2)
    if name == "constant":  # the plain program has no floor under sigma
        family = replace(problem.model.family, sigma_floor=0)
        problem = replace(problem, model=replace(problem.model, family=family))
    tuned, points = by_stan(problem, theta), [plain_parameters(problem.model, point) for point in theta]
    plain = log_prob(CmdStanModel(exe_file=plain_executable(problem.model)), plain_data(problem), points)
    np.testing.assert_allclose(np.diff(tuned[0]), np.diff(plain[0]), rtol=1e-9)
    # The two list their parameters in different orders.
    np.testing.assert_allclose(np.sort(tuned[1]), np.sort(plain[1]), atol=1e-9)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("name", "hidden"), [("classes", (4,)), ("two classes", ())])
def test_huge_logits_do_not_overflow(name, hidden, is_weighted):
    problem, theta = Case(name, "standard", hidden, "relu", is_weighted=is_weighted).build()
    theta *= 100 if hidden else 2000
    for own, stans in zip(by_engine(problem, theta), by_stan(problem, theta)):
        assert_close(own, stans, 1e-3)


@pytest.mark.parametrize("name", ["constant, censored", "right-censored", "poisson", "negative binomial"])
def test_a_far_tail_keeps_its_gradient(name):
    problem, theta = Case(name).build(2)
    problem.model.matrices(theta)[-1][:, -1, 0] = 20, -20  # the output's bias
    expected = by_autograd(problem, theta)[1]
    assert_close(by_stan(problem, theta)[1], expected, 1e-4)
    assert_close(by_engine(problem, theta)[1], expected, 1e-3)


@pytest.mark.parametrize("device", ["compiled", "torch:cpu"])
@pytest.mark.parametrize("case", BY_TARGET[1::7] + REGRESSIONS[-1:], ids=str)
def test_minibatch_gradients_average_to_the_full_one(case, device):
    problem, theta = case.build(1)
    engine = CompiledEngine(problem, 37) if device == "compiled" else TorchEngine(problem, 37, device)
    sampled, full = gradients(engine, theta, calls=200), by_engine(problem, theta)[1]
    assert sampled.std(axis=0).mean() > 0.01 * np.abs(full).mean()
    assert (np.abs(sampled.mean(axis=0) - full) <= 5 * sampled.std(axis=0) / len(sampled) ** 0.5 + 1e-3).all()


@pytest.mark.parametrize("case", [Case("varying", hidden=(50, 50)), BY_TARGET[8], BY_TARGET[-1]], ids=str)
def test_blocks_of_rows_add_up_like_repeat_counts(case):
    problem, theta = case.build()
    repeated = problem.rows(np.tile(np.arange(ROWS), 23))
    counted = Problem(problem.model, replace(problem.data, weight=23 * problem.data.weight))
    for one, other in zip(by_engine(repeated, theta), by_engine(counted, theta)):
        assert_close(one, other, 1e-4)


@pytest.mark.parametrize("case", BY_NETWORK[::3] + BY_PRIOR[2:4], ids=str)
def test_sorting_units_keeps_the_density(case):
    problem, theta = case.build()
    theta = np.random.default_rng(2).normal(0, 0.4, theta.shape)
    ordered = problem.model.sort_units(theta)
    assert all((np.diff(bias) > 0).all() for bias in problem.model.hidden_biases(ordered))
    assert_close(problem.log_density(ordered), problem.log_density(theta), 1e-12)

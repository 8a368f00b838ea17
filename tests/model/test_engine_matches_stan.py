"""The one piece of logic that stands twice: the batched engine against the Stan programs."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from bnnbench import compile_model
from bnnbench.benchmarks.plain import plain_data, plain_executable, plain_parameters
from bnnbench.model.arrays import arrays_on
from bnnbench.model.engine import Engine
from bnnbench.model.fitted import FittedNetwork
from bnnbench.model.likelihoods import Classes, ConstantNoise, StudentNoise, TwoClasses, VaryingNoise
from bnnbench.model.network import Network, Problem
from bnnbench.model.posterior import Posterior
from bnnbench.stan.build import build
from bnnbench.stan.coordinates import Coordinates, program_for
from bnnbench.stan.output import Output
from bnnbench.stan.run import generate

LIKELIHOODS = [ConstantNoise(0.01), VaryingNoise(0.05), StudentNoise(0.02), Classes(3)]
PRIORS = ["standard", "gamma", "hierarchical"]
HIDDEN = [(4,), (3, 5), (5, 1, 3), (2, 4, 5, 3)]
NETWORKS = [
    Network(3, hidden, likelihood, activation, prior)
    for likelihood, activation, prior, hidden in product(LIKELIHOODS, ["logistic", "tanh", "relu"], PRIORS, HIDDEN)
] + [Network(3, (), likelihood, "logistic", prior) for likelihood in (TwoClasses(), Classes(4)) for prior in PRIORS]

stan_model = cache(compile_model)


def label(network):
    return f"{network.likelihood.name}-{network.activation}-{network.prior_name}-{len(network.hidden)}"


def example(network, weighted=False, rows=12):
    random = np.random.default_rng(1)
    is_classes = isinstance(network.likelihood, Classes)
    y = random.integers(network.likelihood.n_classes, size=rows) if is_classes else random.normal(size=rows)
    weight = random.uniform(0.5, 3, rows) if weighted else np.ones(rows)
    theta = network.sort_units(random.normal(0, 0.7, (2, network.n_parameters)))
    return Problem(network, random.normal(size=(rows, 3)), y, weight), theta


def engine_gradient(problem, theta, device="cpu"):
    arrays = arrays_on(device, dtype="float64")
    return [arrays.get(part) for part in Engine(problem, arrays, len(theta)).gradient(arrays.put(theta))]


def stan_gradient(model, data, points):
    rows = np.vstack([model.log_prob(point, data, sig_figs=18).to_numpy() for point in points])
    return rows[:, 0], rows[:, 1:]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("network", NETWORKS, ids=label)
def test_log_density_and_gradient(network, weighted):
    problem, theta = example(network, weighted)
    coordinates = Coordinates(network)
    model = stan_model(program_for(network))
    density, gradient = stan_gradient(model, coordinates.data(problem), map(coordinates.to_stan, theta))
    own_density, own_gradient = engine_gradient(problem, theta)
    np.testing.assert_allclose(own_density, density, rtol=1e-9)
    np.testing.assert_allclose(own_gradient, gradient, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("network", NETWORKS[::5], ids=label)
def test_ordered_coordinates_add_only_their_jacobian(network):
    problem, theta = example(network)
    coordinates = Coordinates(network, ordered=True)
    density, _ = stan_gradient(
        stan_model(program_for(network)), coordinates.data(problem), map(coordinates.to_stan, theta)
    )
    jacobian = sum(np.log(np.diff(layer[:, -1])).sum(axis=1) for layer in network.layers(theta)[:-1])
    np.testing.assert_allclose(engine_gradient(problem, theta)[0] + jacobian, density, rtol=1e-9)


@pytest.mark.parametrize("network", NETWORKS[2::7], ids=label)
def test_held_parameters_and_units(network):
    problem, theta = example(network)
    theta[1, network.n_weights :] = theta[0, network.n_weights :]
    unit = np.linspace(0.1, 2, network.n_weights)
    coordinates = Coordinates(
        network, held_scales=theta[0, network.scales], held_noise=theta[0, network.noise], weight_unit=unit
    )
    _, gradient = stan_gradient(
        stan_model(program_for(network)), coordinates.data(problem), map(coordinates.to_stan, theta)
    )
    np.testing.assert_allclose(engine_gradient(problem, theta)[1][:, network.weights] * unit, gradient, atol=1e-7)


@pytest.mark.parametrize("network", NETWORKS, ids=label)
def test_predictions_equal_generated_quantities(network):
    problem, theta = example(network)
    coordinates = Coordinates(network, ordered=True)
    points = [coordinates.to_stan(point) for point in theta]
    columns = [f"{name}.{place + 1}" for name, values in points[0].items() for place in range(len(values))]
    draws = Output(columns, np.array([np.concatenate(list(point.values())) for point in points]))
    generated = generate(build(program_for(network)), coordinates.data(problem, problem.x[:5]), draws, seed=1)

    fitted = FittedNetwork(network, Posterior(theta[None], "test", "point"))
    (mixture,) = fitted.map_mixtures(problem.x[:5], lambda mixture, rows: mixture)
    if isinstance(network.likelihood, Classes):
        own, stans = mixture.probabilities().swapaxes(1, 2).reshape(2, -1), generated["probability_test"]
    else:
        own, stans = mixture.centre, generated["mean_test"]
    np.testing.assert_allclose(own, stans, atol=1e-9)
    np.testing.assert_allclose(coordinates.from_stan(draws), theta, atol=1e-12)


@pytest.mark.parametrize("hidden", [(4,), (4, 4), (4, 4, 4)])
@pytest.mark.parametrize("likelihood", [ConstantNoise(), Classes(3)], ids=["gaussian", "categorical"])
def test_tuned_programs_equal_the_plain_ones(likelihood, hidden):
    from cmdstanpy import CmdStanModel

    network = Network(3, hidden, likelihood, "logistic", "standard")
    problem, theta = example(network)
    coordinates = Coordinates(network)
    tuned = stan_gradient(stan_model(program_for(network)), coordinates.data(problem), map(coordinates.to_stan, theta))
    points = [plain_parameters(network, point) for point in theta]
    plain = stan_gradient(CmdStanModel(exe_file=plain_executable(network)), plain_data(problem), points)
    np.testing.assert_allclose(np.diff(tuned[0]), np.diff(plain[0]), rtol=1e-9)
    # The two list their parameters in different orders.
    np.testing.assert_allclose(np.sort(tuned[1]), np.sort(plain[1]), atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_huge_logits_do_not_overflow(weighted):
    network = Network(3, (4,), Classes(3), "relu", "standard")
    problem, theta = example(network, weighted)
    coordinates = Coordinates(network)
    density, gradient = stan_gradient(
        stan_model("nn_categorical"), coordinates.data(problem), map(coordinates.to_stan, 50 * theta)
    )
    own_density, own_gradient = engine_gradient(problem, 50 * theta)
    np.testing.assert_allclose(own_density, density, rtol=1e-9)
    np.testing.assert_allclose(own_gradient, gradient, atol=1e-6)


@pytest.mark.parametrize("network", NETWORKS[::5] + NETWORKS[-6:], ids=label)
def test_pytorch_gives_numpys_gradient(network):
    problem, theta = example(network, weighted=True)
    for own, torchs in zip(engine_gradient(problem, theta), engine_gradient(problem, theta, "torch:cpu")):
        np.testing.assert_allclose(own, torchs, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("network", NETWORKS[::13] + NETWORKS[-4:], ids=label)
def test_minibatch_gradients_average_to_the_full_one(network):
    problem, theta = example(network, weighted=True, rows=40)
    engine = Engine(problem, arrays_on("cpu", dtype="float64"), 2, batch_size=10)
    gradients = np.array([engine.gradient(theta)[1] for _ in range(500)])
    error = gradients.mean(axis=0) - engine_gradient(problem, theta)[1]
    assert (np.abs(error) <= 5 * gradients.std(axis=0) / 500**0.5 + 1e-9).all()


def test_blocks_of_rows_add_up_like_repeat_counts():
    network = Network(3, (50, 50), VaryingNoise(0.05), "tanh", "hierarchical")
    problem, theta = example(network)
    repeated = problem.rows(np.tile(np.arange(12), 301))
    counted = Problem(network, problem.x, problem.y, np.full(12, 301.0))
    for one, other in zip(engine_gradient(repeated, theta), engine_gradient(counted, theta)):
        np.testing.assert_allclose(one, other, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("network", NETWORKS[::11], ids=label)
def test_sorting_units_keeps_the_density(network):
    problem, _ = example(network)
    theta = np.random.default_rng(2).normal(size=(2, network.n_parameters))
    np.testing.assert_allclose(
        engine_gradient(problem, theta)[0], engine_gradient(problem, network.sort_units(theta))[0]
    )

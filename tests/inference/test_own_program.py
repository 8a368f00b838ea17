import pickle

import numpy as np
import pytest
from scipy import stats
from support import QUICK, ROOT, curve

from bnnbench import NUTS, BNNClassifier, BNNRegressor, compare
from bnnbench.stan.build import STAN_MODELS

POISSON = ROOT / "examples" / "poisson_network.stan"
SAMPLER = NUTS(chains=2, warmup=150, draws=100, max_depth=6)


def counts(seed):
    X, log_rate = curve(150, seed, noise=0)
    return X, np.random.default_rng(seed).poisson(np.exp(log_rate + 0.5))


def test_the_poisson_example_predicts_through_its_generated_quantities(tmp_path):
    model = BNNRegressor(5, stan_file=POISSON, method=SAMPLER, random_state=0).fit(*counts(0))
    X, y = counts(1)
    rates, draws = model.sample_predictive(X, kind="mean"), model.sample_predictive(X)
    assert (draws == draws.round()).all()
    assert np.corrcoef(rates.mean(axis=0), np.exp(curve(150, 1, noise=0)[1]))[0, 1] > 0.85
    np.testing.assert_allclose(model.log_density(X, y), np.log(stats.poisson.pmf(y, rates).mean(axis=0)), rtol=1e-6)
    assert list(model.convergence().table.index) == ["predictions", "log density", "weights"]
    assert np.isfinite(model.loo().elpd)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert model.report(tmp_path / "fit.html").exists()
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "fit.bnn")


@pytest.mark.parametrize("name", ["lbfgs", "advi", "pathfinder", "laplace"])
def test_it_gets_the_other_cmdstan_methods(name):
    model = BNNRegressor(2, stan_file=POISSON, method=QUICK[name], random_state=0).fit(*counts(0))
    assert np.isfinite(model.log_density(*counts(1))).all()
    assert model.convergence().verdict == "approximate"


def test_it_gets_a_row_in_a_comparison():
    table = compare(
        {"poisson": BNNRegressor(4, stan_file=POISSON, method=SAMPLER), "linear": "linear"}, *counts(0), cv=2
    )
    assert list(table["standing"]) == ["best", "worse"]


def test_a_classifier_takes_a_program_too():
    X, y = curve()
    model = BNNClassifier(4, stan_file=STAN_MODELS / "nn_categorical.stan", method=SAMPLER, random_state=0)
    assert model.fit(X, np.digitize(y, [-0.5, 0.5])).score(X, np.digitize(y, [-0.5, 0.5])) > 0.75


def test_what_a_program_cannot_do_is_refused(tmp_path):
    with pytest.raises(ValueError, match="mclmc cannot run a Stan program"):
        BNNRegressor(stan_file=POISSON, method="mclmc").fit(*counts(0))
    with pytest.raises(ValueError, match="has fractions"):
        BNNRegressor(stan_file=POISSON).fit(*curve())
    (silent := tmp_path / "silent.stan").write_text("parameters { real a; }")
    with pytest.raises(ValueError, match="mean_test and y_test among its generated quantities"):
        BNNRegressor(stan_file=silent).fit(*curve())

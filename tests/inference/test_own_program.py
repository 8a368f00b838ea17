import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import QUICK, ROOT, curve

from bnnbench import NUTS, BNNClassifier, BNNRegressor, compare, load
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
    model.save(path := tmp_path / "fit.bnn")
    with pytest.raises(ValueError, match="trust"):
        load(path).predict(X)
    np.testing.assert_array_equal(load(path, trust=True).predict(X), model.predict(X))


def test_a_program_gets_the_exposure_and_censoring_and_keeps_its_constraints(tmp_path):
    (path := tmp_path / "rate.stan").write_text(
        """
        data {
          int N; int N_test; array[N] int y; vector[N] exposure; vector[N_test] exposure_test; array[N] int censored;
        }
        parameters { real<lower=0> rate; simplex[5] shares; unit_vector[3] way; sum_to_zero_vector[4] offsets; }
        model {
          offsets ~ std_normal();
          for (n in 1 : N) {
            real expected = rate * exposure[n];
            target += censored[n] ? poisson_lccdf(y[n] - 1 | expected) : poisson_lpmf(y[n] | expected);
          }
        }
        generated quantities {
          vector[N_test] mean_test = rate * exposure_test * sum(shares) * dot_self(way) + sum(offsets);
          array[N_test] int y_test = poisson_rng(mean_test);
        }
        """
    )
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=400), "years": random.uniform(0.5, 4, 400)})
    y = random.poisson(3 * X["years"])
    model = BNNRegressor(stan_file=path, exposure="years", method=SAMPLER, random_state=0)
    model.fit(X, np.minimum(y, 7), censored=y >= 7)
    np.testing.assert_allclose(model.predict(X), 3 * X["years"], rtol=0.06)
    with pytest.raises(ValueError, match="does not declare `censored`"):
        BNNRegressor(stan_file=POISSON).fit(X, y, censored=y >= 7)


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

import arviz_stats
import numpy as np
import pytest
from arviz_stats.base import array_stats
from support import QUICK, curve

from bnnbench import NUTS, BayesianLogisticRegression, BNNRegressor
from bnnbench.diagnostics.chains import measure_chains
from bnnbench.diagnostics.convergence import assess
from bnnbench.diagnostics.verdict import Settings
from bnnbench.diagnostics.watched import Watched
from bnnbench.model.posterior import Posterior

BY_CHAIN = np.arange(4)[:, None, None]


def judge(prediction_shift=0.0, weight_shift=0.0, kind="exact", divergent=0.0, chains=4, drift=0.0):
    random = np.random.default_rng(0)
    weights = random.normal(size=(4, 1000, 5)) + weight_shift * BY_CHAIN
    predictions = (
        random.normal(size=(4, 1000, 3))
        + prediction_shift * BY_CHAIN * [1, 1, 3]
        + np.linspace(0, drift, 1000)[:, None]
    )
    posterior = Posterior(weights[:chains], "test", kind, divergent=random.random((chains, 1000)) < divergent)
    watched = Watched(np.array([10, 20, 30]), predictions[:chains], None, 0.01)
    return assess(posterior, {"w": weights[:chains]}, watched, Settings())


@pytest.mark.parametrize(
    ("case", "verdict", "words"),
    [
        ({}, "converged", "agree on everything"),
        ({"weight_shift": 2}, "predictions agree", "normal for a network"),
        ({"divergent": 0.002}, "predictions agree", "a few draws diverged"),
        ({"prediction_shift": 1}, "not converged", "different modes"),
        ({"drift": 5}, "not converged", "have not mixed"),
        ({"divergent": 0.05}, "not converged", "target_accept"),
        ({"chains": 1}, "not converged", "One chain"),
        ({"kind": "biased"}, "approximate", "biased by its step size"),
        ({"kind": "approximation"}, "approximate", "no chains"),
    ],
)
def test_verdicts(case, verdict, words):
    report = judge(**case)
    assert report.verdict == verdict
    assert words in " ".join(str(report).split())


def test_the_rows_of_disagreement_are_named():
    report = judge(prediction_shift=0.3)
    assert report.worst_rows.index[0] == 30
    assert (report.within_chains < 1.01).all()


def test_real_chains_in_different_modes_are_reported():
    """One unit can follow either step of a bump, and cannot cross from one to the other."""
    x = np.linspace(-3, 3, 300)[:, None]
    y = (np.abs(x[:, 0]) < 1) + np.random.default_rng(0).normal(0, 0.05, 300)
    method = NUTS(chains=8, draws=200, burn_in=200)
    model = BNNRegressor(1, noise="constant", prior="standard", method=method, random_state=0)
    report = model.fit(x, y).convergence()
    assert report.verdict == "not converged"
    assert "different modes" in report.meaning


def test_starved_chains_are_not_converged():
    method = NUTS(warmup=3, draws=100, max_depth=1, burn_in=10)
    assert BNNRegressor(6, method=method, random_state=0).fit(*curve()).convergence().verdict == "not converged"


def test_real_fits_known_to_be_good():
    X, y = curve()
    assert BayesianLogisticRegression(random_state=0).fit(X, y > 0).convergence().verdict == "converged"
    network = BNNRegressor(4, noise="constant", method="nuts", random_state=0).fit(*curve(50, noise=0.5))
    assert network.convergence().verdict in ("converged", "predictions agree")


@pytest.mark.parametrize("shape", [(2, 3), (2, 4), (2, 5), (4, 30), (3, 101), (4, 5000)], ids=str)
def test_figures_equal_arvizs_for_awkward_chains(shape):
    plain = np.random.default_rng(0).normal(size=shape)
    chain, draw = np.indices(shape)
    awkward = [plain.round(), plain.cumsum(axis=1), plain * (1 + chain), 0 * plain, chain, draw % 2]
    values = np.dstack([plain, *awkward, np.where(draw == 0, np.nan, plain)])
    ours, axes = measure_chains(values), {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        r_hat = array_stats.rhat(values, method="rank", **axes)
    np.testing.assert_allclose(ours["R-hat"], np.where(np.isnan(r_hat), np.inf, r_hat))
    np.testing.assert_allclose(ours["bulk ESS"], array_stats.ess(values, method="bulk", **axes))


def test_figures_equal_arvizs_on_the_exported_tree(regressor):
    tree, report = regressor.to_datatree(), regressor.convergence()
    expected = {
        "R-hat": arviz_stats.rhat(tree),
        "bulk ESS": arviz_stats.ess(tree, method="bulk"),
        "tail ESS": arviz_stats.ess(tree, method="tail", prob=(0.05, 0.95)),
    }
    for name, theirs in expected.items():
        ours = report.quantities[name]
        np.testing.assert_allclose(ours["predictions"], theirs["prediction"])
        np.testing.assert_allclose(ours["noise"], theirs["sigma"])
        np.testing.assert_allclose(ours["weights"]["weights_1[2, 3]"], theirs["weights_1"][2, 3])
    theirs = arviz_stats.loo(tree, pointwise=True)
    assert (regressor.loo().elpd, regressor.loo().se) == pytest.approx((theirs.elpd, theirs.se))
    np.testing.assert_allclose(regressor.loo().pareto_k, theirs.pareto_k, atol=1e-6)


def test_leave_one_out_is_near_held_out_density(regressor):
    assert regressor.loo().elpd / 120 == pytest.approx(regressor.log_density(*curve(2000, seed=1)).mean(), abs=0.2)


@pytest.mark.parametrize("name", ["lbfgs", "advi", "svgd", "sghmc"])
def test_leave_one_out_is_refused_where_it_is_not_valid(name):
    with pytest.raises(ValueError, match="does not apply"):
        BNNRegressor(3, method=QUICK[name], random_state=0).fit(*curve()).loo()

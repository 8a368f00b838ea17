"""The habits of ArviZ's and scikit-learn's users."""

from collections.abc import Mapping

import matplotlib
import matplotlib.style.core  # arviz-plots 0.8 takes this to be loaded, as it was before matplotlib 3.11

# isort: split
import arviz_plots
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import QUICK, curve

from bnnbench import MCLMC, BayesianLogisticRegression, BNNRegressor, load, log_likelihood_scorer

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}
X, Y = curve()
PLOTS = {
    "posterior predictive": lambda tree: arviz_plots.plot_ppc_dist(tree, num_samples=5),
    "prior predictive": lambda tree: arviz_plots.plot_ppc_dist(tree, group="prior_predictive", num_samples=5),
    "energy": arviz_plots.plot_energy,
    "prior and posterior": lambda tree: arviz_plots.plot_prior_posterior(tree, var_names="sigma"),
}


def drawn_lines(collection):
    from matplotlib import pyplot

    figure = collection.viz["figure"].item()
    figure.canvas.draw()
    pyplot.close(figure)
    return [line.get_xydata() for ax in figure.axes for line in ax.lines]


@pytest.fixture(autouse=True)
def arviz_style():
    """arviz-plots 0.8 cannot read matplotlib 3.11's default colours, but can read its own."""
    with matplotlib.style.context("arviz-variat"):
        yield


@pytest.mark.parametrize(
    ("method", "name"), [*(("nuts", name) for name in PLOTS), *(("mclmc", name) for name in PLOTS if name != "energy")]
)
def test_arviz_draws_its_plots(regressor, method, name):
    """MCLMC keeps its energy fixed, so it has none to plot."""
    model = regressor if method == "nuts" else BNNRegressor(4, **QUICKLY).fit(X, Y)
    lines = drawn_lines(PLOTS[name](model.to_datatree()))
    assert len(lines) >= 2
    assert all(np.isfinite(line).all() and np.ptp(line[:, 1]) > 0 for line in lines)


def test_the_tree_is_in_the_users_units_even_after_loading(tmp_path):
    BNNRegressor(4, **QUICKLY).fit(X, 500 + 100 * Y).save(tmp_path / "fit.bnn")
    model = load(tmp_path / "fit.bnn")
    tree = model.to_datatree(X, 500 + 100 * Y)
    np.testing.assert_array_equal(tree.observed_data["y"], 500 + 100 * Y)
    np.testing.assert_allclose(tree.posterior_predictive["y"].mean(["chain", "draw"]), model.predict(X), atol=15)
    assert float(tree.prior_predictive["y"].median()) == pytest.approx(500, abs=100 * Y.std())
    assert set(tree.prior.data_vars) == set(tree.posterior.data_vars) - {"prediction"}
    assert set(model.to_datatree().children) == {"posterior", "prior", "sample_stats"}


def test_arviz_gets_the_coefficients():
    table = pd.DataFrame({"dose": 100 * X[:, 0], "side": np.where(X[:, 1] > 1, "up", "down")})
    model = BayesianLogisticRegression(**QUICKLY).fit(table, Y > 0)
    tree = model.to_datatree()
    means = tree.posterior["coefficients"].mean(["chain", "draw"]).to_series()
    assert means.to_dict() == pytest.approx(model.coefficients()["estimate"].to_dict())
    assert len(drawn_lines(arviz_plots.plot_prior_posterior(tree, var_names="coefficients"))) == 6


@pytest.mark.parametrize(("estimator", "y"), [(BNNRegressor, Y), (BayesianLogisticRegression, Y > 0)])
def test_the_scorer_is_the_mean_log_density_through_a_pipeline(estimator, y):
    pipeline = make_pipeline(StandardScaler(), estimator(**QUICKLY))
    (split, _) = KFold(2).split(X)
    fitted = clone(pipeline).fit(X[split[0]], y[split[0]])
    expected = fitted[-1].log_density(fitted[0].transform(X[split[1]]), y[split[1]]).mean()
    assert cross_val_score(pipeline, X, y, cv=[split], scoring=log_likelihood_scorer)[0] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "mclmc", MCLMC(chains=2)], ids=str)
def test_a_search_sets_a_methods_options(method):
    model = BNNRegressor(3, method=method, random_state=0)
    search = GridSearchCV(model, {"method__steps": [200, 300]}, cv=2, scoring=log_likelihood_scorer).fit(X, Y)
    assert search.best_estimator_.method_.steps == search.best_params_["method__steps"]
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert model.method == method
    with pytest.raises(ValueError, match="Did you mean 'steps'"):
        model.set_params(method__stpes=5)


def test_with_no_seed_a_fit_follows_numpys():
    def predicted(seed):
        np.random.seed(seed)
        return BNNRegressor(3, method=QUICK["mclmc"]).fit(X, Y).predict(X[:3]).tolist()

    assert predicted(1) == predicted(1) != predicted(2)


def test_a_pipeline_gives_intervals():
    pipeline = make_pipeline(StandardScaler(), BNNRegressor(3, **QUICKLY)).fit(X, Y)
    means, ends = pipeline.predict(X, return_interval=0.8)
    np.testing.assert_array_equal(means, pipeline.predict(X))
    np.testing.assert_array_equal(ends, pipeline[-1].predict_interval(pipeline[0].transform(X), 0.8))


def test_findings_are_a_mapping():
    found = BNNRegressor(3, **QUICKLY).fit(X, Y).explain()
    assert isinstance(found, Mapping)
    assert all(isinstance(table, pd.DataFrame) for table in dict(found).values())
    assert ("importance" in found, "odds" in found, found.get("odds")) == (True, False, None)
    with pytest.raises(KeyError, match="Did you mean 'importance'"):
        found["importence"]

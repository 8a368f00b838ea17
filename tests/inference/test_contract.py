"""Every method on every model."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from support import QUICK, curve

from bnnbench import (
    MCLMC,
    SVGD,
    BayesianLogisticRegression,
    BNNClassifier,
    BNNRegressor,
    FitError,
    FitWarning,
)
from bnnbench.inference.choose import METHODS

X, Y = curve(150)
X_NEW, Y_NEW = curve(60, seed=1)
MODELS = {
    "constant": (
        BNNRegressor((5, 4), noise="constant", prior="standard", activation="logistic"),
        lambda x, y: y,
    ),
    "varying": (BNNRegressor(5), lambda x, y: y),
    "student": (BNNRegressor(8, noise="student", prior="gamma", activation="relu"), lambda x, y: y),
    "categorical": (BNNClassifier(5, activation="tanh"), lambda x, y: np.digitize(y, [-0.5, 0.5])),
    "logistic": (BayesianLogisticRegression(), lambda x, y: np.where(x[:, 1] + y / 3 > 0, "yes", "no")),
    "softmax": (
        BayesianLogisticRegression(prior="gamma"),
        lambda x, y: np.digitize(x[:, 1] + y / 3, [-0.7, 0.7]),
    ),
}


def test_every_method_is_here():
    assert QUICK.keys() == METHODS.keys()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("method", QUICK)
def test_contract(method, name):
    template, target = MODELS[name]
    model = clone(template).set_params(method=QUICK[method], random_state=3, n_jobs=2)
    weights = np.resize([1.0, 2.0], len(Y)) if name in ("student", "categorical") else None
    try:
        model.fit(X, target(X, Y), weights)
    except FitError as refusal:
        assert (method, name) == ("laplace", "student")
        assert "indefinite" in str(refusal)
        assert "mclmc" in str(refusal)
        return

    posterior, network = model.posterior_, model._fitted.network
    assert posterior.draws.shape[2:] == (network.n_parameters,)
    assert np.isfinite(posterior.draws).all()
    assert len(np.unique(posterior.flat, axis=0)) >= 0.3 * len(posterior.flat)
    for layer in network.scaled_layers(np, posterior.flat)[0][:-1]:
        assert (np.diff(layer[:, -1]) >= 0).all()

    assert model.predict(X_NEW).shape == model.log_density(X_NEW, target(X_NEW, Y_NEW)).shape == (60,)
    assert model.sample_predictive(X_NEW, 0).shape == (len(posterior.flat), 60)
    assert np.isfinite(list(model.scores(X_NEW, target(X_NEW, Y_NEW)).values())).all()
    assert model.score(X_NEW, target(X_NEW, Y_NEW)) > 0.55
    with warnings.catch_warnings(record=True, action="always") as caught:
        interval = model.predict_interval(X_NEW)
    assert (interval[..., 0] <= interval[..., 1]).all()
    assert any("leaves out the uncertainty" in str(warning.message) for warning in caught) == (method == "lbfgs")

    report = model.convergence()
    assert (report.verdict == "approximate") == (method != "nuts")
    assert ("R-hat" in str(report)) == posterior.has_chains == (not report.table.empty)

    again = clone(model).set_params(n_jobs=1).fit(X, target(X, Y), weights)
    np.testing.assert_array_equal(again.posterior_.draws, posterior.draws)
    other = clone(model).set_params(random_state=4, method=QUICK[method])
    if name == "varying":
        assert not np.array_equal(other.fit(X, Y).posterior_.draws, posterior.draws)


@pytest.mark.parametrize(
    "method", [MCLMC(chains=4, steps=100, warm_start=50), SVGD(steps=10, batch_size=1000)], ids=str
)
def test_cores_never_change_a_result_that_is_large_enough_to_use_them(method):
    rows = curve(5000)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fits = [BNNRegressor((32, 32), method=method, n_jobs=n, random_state=0).fit(*rows) for n in (1, 3)]
    np.testing.assert_array_equal(fits[0].posterior_.draws, fits[1].posterior_.draws)
    np.testing.assert_array_equal(fits[0].predict(rows[0]), fits[1].predict(rows[0]))


@pytest.mark.parametrize("name", ["varying", "student", "categorical", "logistic"])
@pytest.mark.parametrize("method", ["mclmc", "sghmc", "svgd"])
def test_the_engine_runs_on_pytorch(method, name):
    template, target = MODELS[name]
    model = clone(template).set_params(method=QUICK[method], random_state=3, device="torch:cpu").fit(X, target(X, Y))
    assert model.score(X_NEW, target(X_NEW, Y_NEW)) > 0.55
    np.testing.assert_array_equal(clone(model).fit(X, target(X, Y)).posterior_.draws, model.posterior_.draws)

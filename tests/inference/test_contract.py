"""Every method on every model."""

import warnings

import numpy as np
import pytest
import torch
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
X, X_NEW = (np.column_stack([own, np.resize([1.0, 1.5, 2.0], len(own))]) for own in (X, X_NEW))  # an exposure
CENSORED_AT = 1.2
MODELS = {
    "constant": (
        BNNRegressor((5, 4), noise="constant", prior="standard", activation="logistic"),
        lambda x, y: y,
    ),
    "varying": (BNNRegressor(5, noise="varying", scaling="columns"), lambda x, y: y),
    "flexible": (BNNRegressor(5), lambda x, y: np.maximum(y, -0.5)),
    "censored": (BNNRegressor(5), lambda x, y: np.minimum(y, CENSORED_AT)),
    "poisson": (BNNRegressor(5, noise="poisson", exposure=3), lambda x, y: np.round(x[:, 3] * np.exp(y + 1))),
    "negative binomial": (BNNRegressor(5, noise="negative_binomial"), lambda x, y: np.round(np.exp(y + 1))),
    "several": (BNNRegressor(5), lambda x, y: np.column_stack([y, x[:, 1] + y / 3])),
    "grades": (BNNClassifier(5, order=[2, 1, 0]), lambda x, y: np.digitize(y, [-0.5, 0.5])),
    "horseshoe": (BNNRegressor(5, prior="horseshoe"), lambda x, y: x[:, 1] + y / 3),
    "own priors": (BayesianLogisticRegression(prior={1: (1.0, 2.0)}), lambda x, y: x[:, 1] + y / 3 > 0),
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


@pytest.mark.filterwarnings("ignore:The last observed event")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("method", QUICK)
def test_contract(method, name):
    template, target = MODELS[name]
    model = clone(template).set_params(method=QUICK[method], random_state=3, n_jobs=2)
    weights = np.resize([1.0, 2.0], len(Y)) if name in ("student", "categorical") else None
    censoring = {"censored": Y > CENSORED_AT} if name == "censored" else {}
    try:
        model.fit(X, target(X, Y), weights, **censoring)
    except FitError as refusal:
        assert (method, name) in [("laplace", "student"), ("laplace", "negative binomial")]
        assert "indefinite" in str(refusal)
        assert "mclmc" in str(refusal)
        return

    posterior, fitted, y_new = model.posterior_, model.fit_.fitted, target(X_NEW, Y_NEW)
    assert posterior.draws.shape[2:] == (fitted.model.n_parameters,)
    assert np.isfinite(posterior.draws).all()
    assert len(np.unique(posterior.flat, axis=0)) >= 0.3 * len(posterior.flat)
    for biases in [own for name, own in fitted.parameters().items() if name.startswith("biases")][:-1]:
        assert (np.diff(biases) >= 0).all()

    assert model.predict(X_NEW).shape == model.log_density(X_NEW, y_new).shape == y_new.shape
    assert model.sample_predictive(X_NEW, 0).shape == (len(posterior.flat), *y_new.shape)
    assert np.isfinite(list(model.scores(X_NEW, target(X_NEW, Y_NEW)).values())).all()
    assert model.score(X_NEW, target(X_NEW, Y_NEW)) > 0.55
    with warnings.catch_warnings(record=True, action="always") as caught:
        interval = model.predict_interval(X_NEW)
    assert (interval[..., 0] <= interval[..., 1]).all()
    assert any("leaves out the uncertainty" in str(warning.message) for warning in caught) == (method == "lbfgs")

    report = model.convergence()
    assert (report.verdict == "approximate") == (method != "nuts")
    assert ("R-hat" in str(report)) == posterior.has_chains == (not report.table.empty)

    if name in ("flexible", "several", "logistic"):
        again = clone(model).set_params(n_jobs=1).fit(X, target(X, Y))
        np.testing.assert_array_equal(again.posterior_.draws, posterior.draws)
    other = clone(model).set_params(random_state=4, method=QUICK[method])
    if name == "flexible":
        assert not np.array_equal(other.fit(X, target(X, Y)).posterior_.draws, posterior.draws)


@pytest.mark.parametrize(
    "method", [MCLMC(chains=4, steps=100, warm_start=50), SVGD(steps=10, batch_size=1000)], ids=str
)
def test_cores_never_change_a_result_that_is_large_enough_to_use_them(method):
    rows = curve(5000)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fits = [BNNRegressor((32, 32), method=method, n_jobs=n, random_state=0).fit(*rows) for n in (1, 3)]
    np.testing.assert_array_equal(fits[0].posterior_.draws, fits[1].posterior_.draws)
    np.testing.assert_array_equal(fits[0].predict(rows[0]), fits[1].predict(rows[0]))


@pytest.mark.parametrize("name", ["flexible", "student", "categorical", "logistic"])
@pytest.mark.parametrize("method", ["mclmc", "sghmc", "svgd"])
def test_the_engine_runs_on_pytorch(method, name):
    torch.set_num_threads(1)  # on a busy machine, its threads spin while they wait for one another
    template, target = MODELS[name]
    quick = QUICK[method] if method == "svgd" else QUICK[method].with_options(chains=2, steps=200)
    model = clone(template).set_params(method=quick, random_state=3, device="torch:cpu").fit(X, target(X, Y))
    assert model.score(X_NEW, target(X_NEW, Y_NEW)) > 0.55
    if name == "logistic":
        np.testing.assert_array_equal(clone(model).fit(X, target(X, Y)).posterior_.draws, model.posterior_.draws)

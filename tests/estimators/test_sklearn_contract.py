import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import QUICK, curve

from bnnbench import MCLMC, BayesianLogisticRegression, BNNClassifier, BNNRegressor

TINY = {"method": MCLMC(chains=2, steps=100, draws=10, warm_start=150), "random_state": 0}

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning", "ignore::bnnbench.ExtrapolationWarning")


@parametrize_with_checks(
    [BNNRegressor(6, **TINY), BNNClassifier(6, **TINY), BayesianLogisticRegression(**TINY)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "samplers agree only in distribution"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_weights_are_repeat_counts():
    X, y = curve(60)
    labels, counts = y > 0, np.random.default_rng(0).integers(0, 4, 60)
    model = BayesianLogisticRegression(method="lbfgs", random_state=0)
    repeated = model.fit(X.repeat(counts, axis=0), labels.repeat(counts)).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, labels, counts).predict_proba(X), repeated, atol=1e-3)


def test_pipelines_and_parallel_searches():
    X, y = curve()
    pipeline = make_pipeline(PolynomialFeatures(2), BNNRegressor(4, method=QUICK["nuts"], random_state=0))
    np.testing.assert_array_equal(
        cross_val_score(pipeline, X, y, cv=2, n_jobs=2), cross_val_score(pipeline, X, y, cv=2)
    )
    plain = BNNRegressor(method=QUICK["mclmc"], scaling="columns", random_state=0)  # with knots, one unit would do
    search = GridSearchCV(plain, {"hidden": [(1,), (8,)]}, cv=2, n_jobs=2)
    assert search.fit(X, y).best_params_ == {"hidden": (8,)}


def test_a_pickle_predicts_alike_and_holds_no_training_row(regressor):
    X, y = curve()
    pickled = pickle.dumps(regressor)
    np.testing.assert_array_equal(pickle.loads(pickled).predict(X), regressor.predict(X))
    assert y[7].tobytes() not in pickled
    assert regressor.loo().elpd < np.inf  # the original still has them

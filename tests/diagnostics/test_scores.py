import numpy as np
import pytest
from scipy import integrate, stats
from sklearn import calibration, metrics
from support import curve

from bnnbench.diagnostics.scores import coverage_by_quintile, crps, normal_crps


def test_crps_is_the_integral_that_defines_it():
    grid = np.linspace(-20, 20, 400_001)
    exact = integrate.trapezoid((stats.norm.cdf(grid, 1, 2) - (grid >= 2.5)) ** 2, grid)
    draws = stats.norm.ppf((np.arange(5000) + 0.5) / 5000, 1, 2)[:, None]
    assert normal_crps(np.array([1.0]), 2, np.array([2.5]))[0] == pytest.approx(exact, abs=1e-4)
    assert crps(draws, np.array([2.5]))[0] == pytest.approx(exact, abs=1e-4)


def test_regression_scores(regressor):
    X, y = curve(200, seed=1)
    low, high = regressor.predict_interval(X).T
    draws = regressor.sample_predictive(X, 5, draws=4000)
    assert regressor.scores(X, y) == {
        "rmse": pytest.approx(metrics.root_mean_squared_error(y, regressor.predict(X))),
        "log_likelihood": pytest.approx(regressor.log_density(X, y).mean()),
        "crps": pytest.approx(
            np.abs(draws - y).mean() - np.abs(draws - np.roll(draws, 1777, axis=0)).mean() / 2, rel=0.02
        ),
        "coverage": np.mean((low <= y) & (y <= high)),
        "width": pytest.approx(np.mean(high - low)),
    }


def test_classification_scores_equal_scikit_learns(classifier):
    X, y = curve(300, seed=1)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])]
    probabilities, right = classifier.predict_proba(X), classifier.predict(X) == labels
    accuracy, confidence = calibration.calibration_curve(right, probabilities.max(axis=1), n_bins=10)
    counts = np.histogram(probabilities.max(axis=1), np.linspace(0, 1, 11))[0]
    assert classifier.scores(X, labels) == pytest.approx(
        {
            "accuracy": right.mean(),
            "log_loss": metrics.log_loss(labels, probabilities),
            "brier": metrics.brier_score_loss(labels, probabilities),
            "calibration_error": np.average(np.abs(accuracy - confidence), weights=counts[counts > 0]),
        }
    )


def test_coverage_by_quintile():
    prediction = np.arange(100.0)[::-1]
    assert list(coverage_by_quintile(prediction, prediction < 90)["coverage"]) == [1, 1, 1, 1, 0.5]

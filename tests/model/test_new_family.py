"""A likelihood that the package has never heard of needs one class and one line in a table."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

from bnnbench import BNNRegressor, load
from bnnbench.model.families import FAMILIES, NumberFamily
from bnnbench.model.predictive import NumberMixture, invert


@dataclass(frozen=True)
class Waits(NumberMixture):
    means: np.ndarray

    def functions(self):
        return self.means

    def noise_variance(self):
        return self.means**2

    def log_likelihood(self, target):
        return stats.expon.logpdf(target.values, scale=self.means)

    def sample(self, random):
        return random.exponential(self.means)

    def cdf(self, y):
        return stats.expon.cdf(y, scale=self.means).mean(axis=0)

    def quantile(self, level):
        def cdf_and_density(at, rows):
            own = stats.expon(scale=self.means[:, rows])
            return own.cdf(at).mean(axis=0), own.pdf(at).mean(axis=0)

        return invert(level, cdf_and_density, -special.log1p(-level) * self.means)

    def watched(self):
        return np.log(self.means), np.ones_like(self.means)


@dataclass(frozen=True)
class Exponential(NumberFamily):
    name = "exponential"

    def encode(self, target, exposure):
        return {"y": target.values / self.scale.centre}

    def log_likelihood(self, xp, outputs, columns, parameters):
        (log_mean,) = xp.split(outputs)
        return -log_mean - columns["y"] * xp.exp(-log_mean)

    def mixture(self, outputs, parameters, exposure):
        return Waits(self.scale.centre * np.exp(outputs[:, 0]))

    def stan_data(self, data, test):
        return {"y": data.target.values}


def test_a_family_of_ones_own_fits_predicts_and_saves(monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, Exponential.name, Exponential)
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1000, 2))
    mean = 30 * np.exp(np.sin(2 * X[:, 0]))
    model = BNNRegressor(noise="exponential", random_state=0).fit(X, random.exponential(mean))
    assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.1
    low, high = model.predict_interval(X).T
    assert np.mean(np.exp(-low / mean) - np.exp(-high / mean)) == pytest.approx(0.95, abs=0.01)
    model.save(tmp_path / "waits.bnn")
    np.testing.assert_array_equal(load(tmp_path / "waits.bnn").predict(X), model.predict(X))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bnnbench.model.predictive import NumberMixture


@given(
    seed=st.integers(0, 10**6),
    level=st.sampled_from([0.0005, 0.025, 0.3, 0.5, 0.975]),
    separation=st.sampled_from([0, 0.1, 3, 1000]),
    draws=st.sampled_from([1, 2, 50]),
    heavy=st.booleans(),
)
def test_quantiles_invert_the_distribution(seed, level, separation, draws, heavy):
    random = np.random.default_rng(seed)
    centre, sigma = separation * random.normal(size=(draws, 7)), random.lognormal(0, 1.5, (draws, 7))
    nu = 2 + random.lognormal(size=(draws, 1)) if heavy else None
    component = stats.t(nu, centre, sigma) if heavy else stats.norm(centre, sigma)
    quantile = NumberMixture(centre, sigma, nu).quantile(level)
    np.testing.assert_allclose(component.cdf(quantile).mean(axis=0), level, atol=1e-6)


@pytest.mark.parametrize("nu", [None, np.array([[3.0], [40.0]])])
def test_density_and_variance_match_scipy(nu):
    centre, sigma, y = np.array([[0.0, 1.0], [2.0, -1.0]]), np.array([[0.5], [2.0]]), np.array([0.3, 4.0])
    component = stats.norm(centre, sigma) if nu is None else stats.t(nu, centre, sigma)
    mixture = NumberMixture(centre, sigma, nu)
    np.testing.assert_allclose(mixture.log_likelihood(y), component.logpdf(y))
    np.testing.assert_allclose(mixture.noise_variance(), component.var())

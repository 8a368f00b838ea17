"""The engine's own elementary functions and random numbers."""

import numpy as np
import pytest
from scipy import special, stats

from bnnbench.engine import functions
from bnnbench.engine.compiled import compiled, one_pass
from bnnbench.engine.noise import fill_normal, new_stream

WIDE = np.concatenate([-np.geomspace(1e-12, 45, 2000), [0], np.geomspace(1e-12, 80, 2000)])
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 1001)
# The reference, where it is checked, and the relative and absolute errors allowed.
FUNCTIONS = {
    "exp": (np.exp, WIDE, 5e-6, 0),
    "expm1": (np.expm1, WIDE, 5e-6, 0),
    "log": (np.log, np.geomspace(1e-35, 1e35, 4001), 1e-6, 0),
    "log1p": (np.log1p, WIDE[WIDE > -0.999], 1e-6, 0),
    "softplus": (lambda x: np.logaddexp(0, x), WIDE, 5e-6, 0),
    "sigmoid": (special.expit, WIDE, 5e-6, 0),
    "tanh": (np.tanh, WIDE, 4e-6, 0),
    "sine": (np.sin, ANGLES, 1e-6, 0),
    "cosine": (np.cos, ANGLES, 0, 1e-6),
}


@one_pass()
def each_function(x, *results):
    for name, result in zip(FUNCTIONS, results, strict=True):
        result[:] = getattr(functions, name)(x)


@compiled
def apply_all(x, out):
    each_function(x, out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7], out[8])


@compiled
def draw(values, stream):
    fill_normal(values, stream)


def applied(name, x):
    out = np.zeros((len(FUNCTIONS), len(x)), np.float32)
    apply_all(np.array(x, np.float32), out)
    return out[list(FUNCTIONS).index(name)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_good_to_about_six_digits(name):
    exact, x, relative, absolute = FUNCTIONS[name]
    np.testing.assert_allclose(applied(name, x), exact(x.astype(np.float32).astype(float)), relative, absolute)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_nan_stays_one_so_that_a_bad_step_shows(name):
    assert np.isnan(applied(name, [0.5, np.nan, 0.5])).tolist() == [False, True, False]


def test_huge_arguments_level_off():
    huge = [-1e30, 1e30]
    np.testing.assert_allclose(applied("tanh", huge), [-1, 1], rtol=4e-6)
    np.testing.assert_allclose(applied("sigmoid", huge), [0, 1], atol=1e-20)
    np.testing.assert_allclose(applied("softplus", huge), [0, 1e30], atol=1e-20)
    assert np.isfinite(applied("exp", huge)).all()


def test_noise_is_standard_normal_and_independent():
    values = np.zeros(2**20, np.float32)
    draw(values, new_stream(np.random.default_rng(0)))
    assert stats.kstest(values, "norm").pvalue > 1e-3
    assert stats.binomtest(int((np.abs(values) > 3.5).sum()), len(values), 2 * special.ndtr(-3.5)).pvalue > 1e-3
    for series in (values, values**2):  # a pair that shares a radius stands a vector's length apart
        for lag in (1, 2, 4, 8, 16, 32, 64):
            assert abs(np.corrcoef(series[lag:], series[:-lag])[0, 1]) < 4 / len(values) ** 0.5


@pytest.mark.parametrize("count", [1, 15, 16, 33, 100])
def test_a_stream_repeats_from_its_state_and_fills_no_more_than_it_is_given(count):
    stream, rooms = new_stream(np.random.default_rng(0)), np.zeros((3, 200), np.float32)
    for room, own in zip(rooms, (stream.copy(), stream, stream)):
        draw(room[:count], own)
    assert rooms[:, :count].all() and not rooms[:, count:].any()
    assert (rooms[0] == rooms[1]).all() and (rooms[1] != rooms[2])[:count].all()

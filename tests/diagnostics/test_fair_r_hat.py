"""The test on the worst of 100 rows, on simulated chains: its false alarms, and its power."""

import numpy as np
import pytest
from scipy import signal

from bnnbench.diagnostics.mixing import LOOSE, Checked, passes

CHAINS, DRAWS, ROWS = 4, 300, 100


def chains_that_mix(seed, ess):
    correlation = (CHAINS * DRAWS - ess) / (CHAINS * DRAWS + ess)
    noise = np.random.default_rng(seed).normal(0, np.sqrt(1 - correlation**2), (CHAINS, 2 * DRAWS, ROWS))
    return signal.lfilter([1], [1, -correlation], noise, axis=1)[:, DRAWS:]


def agree(values):
    return passes({"predictions": Checked.of(values, list(range(ROWS)))}, LOOSE)


def test_false_alarms_are_rare_where_a_plain_limit_would_raise_them():
    groups = [Checked.of(chains_that_mix(seed, 150), list(range(ROWS))) for seed in range(20)]
    assert sum(own.measured["R-hat"].max() > LOOSE.r_hat for own in groups) >= 16
    assert sum(not passes({"predictions": own}, LOOSE) for own in groups) <= 2


@pytest.mark.parametrize(("rows", "shift", "scale"), [(1, 2.0, 1), (5, 1.5, 1), (100, 0.8, 1), (5, 0, 5)])
def test_one_chain_that_sits_apart_on_a_few_rows_is_caught(rows, shift, scale):
    for seed in range(6):
        values = chains_that_mix(seed, 150)
        values[0, :, :rows] = shift + scale * values[0, :, :rows]
        assert not agree(values)


def test_slow_chains_are_caught():
    assert not any(agree(chains_that_mix(seed, 60)) for seed in range(6))

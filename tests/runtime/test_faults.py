import os
import signal
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support import ROOT, curve, python, wait_for

from bnnbench import ADVI, MCLMC, NUTS, SGHMC, SVGD, BNNRegressor, FitWarning
from bnnbench.inference import mclmc, pace
from bnnbench.inference.protocol import Run
from bnnbench.runtime.workers import count_jobs
from bnnbench.stan.build import build


def start_endless_fit(method, temporary):
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); from support import *; import bnnbench;"
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"bnnbench.BNNRegressor(method={method}, n_jobs=2, verbose=True).fit(*curve(300))"
    )
    return python(code, TMPDIR=str(temporary))


def start_endless_stan(temporary):
    """The process, and its descendants once two chains are running."""
    build("nn_flexible")
    process = start_endless_fit("NUTS(chains=2, warmup=1, draws=10_000, burn_in=10)", temporary)

    def chains():
        found = psutil.Process(process.pid).children(recursive=True)
        try:
            running = [child for child in found if "num_samples=10000" in child.cmdline()]
        except psutil.Error:
            return None
        return len(running) == 2 and (running, found)

    return process, *wait_for(chains)


def assert_all_gone(family, temporary):
    def alive(member):
        try:
            return member.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, family)) and not list(temporary.iterdir()), 10)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_stopped_parent_leaves_no_process_or_file(how, tmp_path):
    process, _, family = start_endless_stan(tmp_path)
    process.send_signal(how)
    process.communicate(timeout=10)
    assert_all_gone(family, tmp_path)


def test_a_parent_killed_between_two_calls_leaves_no_file(tmp_path):
    code = (
        "import os, signal; from bnnbench.stan.run import scratch_folder; from bnnbench.runtime import workers\n"
        "with scratch_folder() as scratch:\n"
        "    workers.run_in_workers([callable], scratch=[scratch]); os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert python(code, TMPDIR=str(tmp_path)).wait(30) == -signal.SIGKILL
    assert_all_gone([], tmp_path)


def test_ctrl_c_stops_the_engines_threads(tmp_path):
    process = start_endless_fit("MCLMC(steps=1_000_000_000)", tmp_path)
    shown = ""
    while shown.count("MCLMC") < 3:  # the progress bar is moving
        assert process.poll() is None
        shown += process.stderr.read(20)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=10)[1]


def test_a_killed_chain_is_a_clear_error(tmp_path):
    process, chains, family = start_endless_stan(tmp_path)
    chains[0].kill()
    _, errors = process.communicate(timeout=20)
    assert "FitError" in errors.splitlines()[-1]
    assert "was killed" in errors.splitlines()[-1]
    assert_all_gone(family, tmp_path)


@pytest.mark.parametrize(
    "method",
    [
        NUTS(chains=3, draws=100_000, burn_in=200, max_depth=5),
        NUTS(warmup=1_000_000, burn_in=200),
        MCLMC(steps=10_000_000),
        SGHMC(steps=10_000_000, warm_start=10_000_000, batch_size=32),
        SVGD(steps=10_000_000),
        ADVI(iterations=100_000_000),
    ],
    ids=lambda method: method.name,
)
def test_time_limit_returns_a_usable_fit_marked_as_cut_short(method):
    with pytest.warns(FitWarning, match="cut short"):
        model = BNNRegressor(5, method=method, time_limit=2.5, random_state=0).fit(*curve())
    assert model.posterior_.cut_short
    assert "cut short" in str(model.convergence())
    assert model.score(*curve(seed=1)) > 0.7


@pytest.mark.parametrize(("steps", "draws"), [(10_000_000, 30), (40_000, 500)])
def test_a_time_limit_holds_however_many_draws_are_kept(steps, draws, monkeypatch):
    """On a clock that moves by a millisecond with each step."""
    taken, advance = [], mclmc._advance

    def counted(state, density, count, *rest):
        taken.append(count)
        advance(state, density, count, *rest)

    monkeypatch.setattr(mclmc, "_advance", counted)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: sum(taken) / 1000))
    monkeypatch.setattr(Run, "seconds_left", lambda run: 30.0)
    method = MCLMC(chains=1, steps=steps, draws=draws)
    with pytest.warns(FitWarning, match="cut short"):
        model = BNNRegressor(5, method=method, time_limit=30, random_state=0).fit(*curve(2000))
    assert model.posterior_.draws.shape[1] == draws
    assert sum(taken) == pytest.approx(30_000, rel=0.05)


def test_a_time_limit_that_is_not_reached_changes_nothing():
    fits = [
        BNNRegressor(3, method=MCLMC(steps=200), time_limit=limit, random_state=0).fit(*curve())
        for limit in (None, 600)
    ]
    np.testing.assert_array_equal(fits[0].posterior_.draws, fits[1].posterior_.draws)
    assert not fits[1].posterior_.cut_short


def test_a_full_disk_spares_the_old_model_and_is_named(regressor, tmp_path):
    regressor.save(path := tmp_path / "fit.bnn")
    before = path.read_bytes()
    code = (
        f"import resource, bnnbench; model = bnnbench.load({str(path)!r});"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); model.save({str(path)!r})"
    )
    _, errors = python(code).communicate()
    assert f"Cannot write {path}: File too large" in errors
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_full_disk_under_cmdstan_is_an_error_not_a_short_fit():
    build("nn_flexible")
    code = (
        f"import sys, resource; sys.path.insert(0, {str(ROOT / 'tests')!r}); from support import *; import bnnbench;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        "bnnbench.BNNRegressor(8, scaling='columns', method=QUICK['nuts']).fit(*curve())"
    )
    _, errors = python(code).communicate()
    assert "disk space" in errors.splitlines()[-1]


def test_a_fit_leaves_the_environment_alone(regressor):
    before = dict(os.environ)
    BNNRegressor(3, method=regressor.method).fit(*curve())
    assert dict(os.environ) == before


def test_nested_parallelism_shares_the_cores():
    from joblib import Parallel, cpu_count, delayed

    assert set(Parallel(2)(delayed(count_jobs)(None) for _ in range(2))) == {max(1, cpu_count() // 2)}

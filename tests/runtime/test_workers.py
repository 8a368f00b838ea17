"""A kept worker does what a new one would."""

import contextlib
import os
import resource
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import curve, python

from bnnbench import NUTS, BayesianLogisticRegression
from bnnbench.runtime.workers import close_idle_workers, run_in_workers


@pytest.fixture(autouse=True)
def probe(tmp_path, monkeypatch):
    """A task that a worker can import: it evaluates an expression there."""
    (tmp_path / "worker_probe.py").write_text(
        "import os, resource, tempfile\ndef evaluate(expression, advance): return eval(expression)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda expression: run_in_workers([partial(__import__("worker_probe").evaluate, expression)])[0]
    close_idle_workers()


def test_a_fit_after_the_last_ones_working_folder_is_gone():
    (X, y), draws = curve(40), []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            model = BayesianLogisticRegression(method=NUTS(chains=2, warmup=50, draws=50), random_state=0)
            draws.append(model.fit(X, y > 0).posterior_.draws)
    np.testing.assert_array_equal(*draws)


def test_a_worker_is_kept_until_its_folder_is_removed(probe):
    assert probe("os.getpid()") == probe("os.getpid()")
    shutil.rmtree(probe("tempfile.gettempdir()"))
    assert probe("os.path.isdir(tempfile.gettempdir())")


def test_a_worker_follows_this_process(probe, monkeypatch, tmp_path):
    probe("0")
    monkeypatch.setenv("PROBE", "new")
    assert probe("os.environ['PROBE']") == "new"

    (modules := tmp_path / "more").mkdir()
    (modules / "added_later.py").write_text("value = 7")
    monkeypatch.syspath_prepend(modules)
    assert probe("__import__('added_later').value") == 7

    monkeypatch.setattr(tempfile, "tempdir", str(modules))
    assert Path(probe("tempfile.gettempdir()")).parent == modules

    with contextlib.ExitStack() as undo:
        undo.callback(os.umask, os.umask(0o027))
        assert probe("os.umask(0o027)") == 0o027
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits := resource.getrlimit(resource.RLIMIT_NOFILE))
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
        assert probe("resource.getrlimit(resource.RLIMIT_NOFILE)[0]") == 200


# Other libraries choose their ways by the name of the platform, so they are imported first.
WITHOUT_POSIX = """
import os, signal, sys
import joblib, matplotlib, pandas, platformdirs, scipy.stats, sklearn.linear_model, threadpoolctl
for name in "fork register_at_fork killpg setsid getpriority geteuid getuid sched_getaffinity mkfifo".split():
    if hasattr(os, name):
        delattr(os, name)
del signal.SIGKILL
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp"]))

import numpy as np
import bnnbench
from bnnbench.cli import commands

X = np.random.default_rng(0).normal(size=(80, 2))
method = bnnbench.MCLMC(chains=2, steps=200, warm_start=100)
bnnbench.BNNRegressor(3, method=method, random_state=0).fit(X, 2 * X[:, 0]).save(sys.argv[1])
print(round(bnnbench.load(sys.argv[1]).predict([[1.0, 0.0]])[0]))
try:
    bnnbench.BNNRegressor(3, method="nuts").fit(X, X[:, 0])
except bnnbench.ToolchainError as error:
    print(error)
"""


def test_fitting_saving_and_predicting_need_nothing_from_posix(tmp_path):
    output, errors = python(WITHOUT_POSIX.replace("sys.argv[1]", repr(str(tmp_path / "fit.bnn")))).communicate()
    assert output.startswith("2\nMethods that run in Stan need Linux or macOS; on Windows, run Python under WSL"), (
        errors
    )

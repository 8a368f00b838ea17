"""Machine code is kept under BNNBENCH_CACHE, and is never used if it is stale or damaged."""

import shutil

import pytest
from support import ROOT, curve, python

from bnnbench import BNNRegressor

FIT = """
import numpy as np
from numba.core import event
from bnnbench import MCLMC, BayesianLogisticRegression

X = np.random.default_rng(0).normal(size=(30, 2))
with event.install_recorder("numba:run_pass") as compiling:
    model = BayesianLogisticRegression(prior="standard", method=MCLMC(chains=2, steps=200), random_state=0)
    print(model.fit(X, X[:, 0] > 0).predict_proba(X)[0, 0], len(compiling.buffer))
"""

SCALING = """
import numpy as np
from bnnbench.engine.compiled import compiled
from factor import FACTOR

@compiled
def scale(values):
    values[0] *= FACTOR

def run():
    scale(values := np.ones(1))
    print(values[0])
"""


def printed(process):
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    return [float(word) for word in out.split()]


def test_two_first_fits_share_a_cache_from_which_the_next_compiles_nothing(tmp_path):
    def start():
        return python(FIT, BNNBENCH_CACHE=str(tmp_path))

    (first, first_passes), (second, _) = map(printed, [start(), start()])
    assert first == second and first_passes > 0
    assert [path.name for path in tmp_path.iterdir()] == ["engine"]  # so nothing was downloaded either
    assert printed(start()) == [first, 0]

    cut, flipped, emptied = damaged = sorted((tmp_path / "engine").iterdir(), key=lambda path: path.stat().st_size)[:3]
    cut.write_bytes(cut.read_bytes()[:-100])
    flipped.write_bytes(flipped.read_bytes()[:2000] + b"\xcc" * 50 + flipped.read_bytes()[2050:])
    emptied.write_bytes(b"")
    before = [path.read_bytes() for path in damaged]
    assert printed(start())[0] == first
    assert all(path.read_bytes() != content for path, content in zip(damaged, before))


@pytest.fixture
def run_scaling(tmp_path):
    """A compiled function that reads a constant from a neighbouring file, beside a copy of the package."""
    for name in ("bnnbench", "stan_models"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "scaling.py").write_text(SCALING)
    (tmp_path / "factor.py").write_text("FACTOR = 2")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import scaling"
    return lambda cache, first="": printed(python(f"{code}\n{first}\nscaling.run()", BNNBENCH_CACHE=str(cache)))


def test_an_edit_to_another_file_is_never_served_the_old_code(run_scaling, tmp_path):
    upgrade_after_import = f"open({str(tmp_path / 'factor.py')!r}, 'w').write('FACTOR = 30')"
    assert run_scaling(cache := tmp_path / "cache", first=upgrade_after_import) == [2]
    assert run_scaling(cache) == [30]
    with (tmp_path / "bnnbench" / "engine" / "functions.py").open("a") as source:
        source.write("# changed\n")
    assert run_scaling(cache) == [30]
    assert len(list((cache / "engine").iterdir())) == 3


def test_a_cache_that_cannot_be_written_only_costs_time(run_scaling, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    (cache / "engine").write_text("a file is in the way")
    assert run_scaling(cache) == [2]


def test_loading_and_predicting_never_compile(tmp_path):
    X, y = curve()
    (model := BNNRegressor(random_state=0).fit(X, y)).save(path := tmp_path / "model.bnn")
    code = f"""
from numba.core import event
with event.install_recorder("numba:run_pass") as compiling:
    import bnnbench
    print(*bnnbench.load({str(path)!r}).predict_interval({X[:1].tolist()})[0], len(compiling.buffer))
"""
    assert printed(python(code, BNNBENCH_CACHE=str(tmp_path / "cache"))) == pytest.approx(
        [*model.predict_interval(X[:1])[0], 0]
    )
    assert not (tmp_path / "cache").exists()

"""Microseconds per chain and step of the compiled engine, against release 0.1.0's and against JAX's gradient alone.

BNNBENCH_RELEASED_PYTHON names a Python that has 0.1.0. The model is a tanh network with varying noise.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.race import race_job
from bnnbench.comparison.runner import Job
from bnnbench.runtime.errors import check_choice

# Rows, features, hidden layers, and steps enough to time.
SHAPES = [
    (100, 4, (16, 16), 4000),
    (450, 13, (16, 16), 2000),
    (1500, 10, (16, 16), 1200),
    (8600, 4, (32, 32, 32), 80),
    (1500, 300, (16, 16), 250),
    (20_000, 20, (64, 64, 64), 20),
]
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
# Each ratio's slower and faster side.
RATIOS = {
    "released": ("0.1.0", "engine"),
    "jax": ("JAX", "engine"),
    "avx2": ("0.1.0, AVX2", "engine, AVX2"),
    "cores": ("engine", "engine, two cores"),
}


def job(side: str, rows: int, features: int, hidden: tuple[int, ...], steps: int) -> Job:
    random, is_released = np.random.default_rng(0), side.startswith("0.1.0")
    X = random.normal(size=(rows, features))
    y, everything = np.sin(X[:, 0]) + random.normal(size=rows), np.arange(rows)
    settings: dict[str, Any] = {
        "hidden": hidden,
        "steps": steps * (1 if is_released else 4),
        "cores": 2 if "two cores" in side else 1,
        "environment": _AVX2 if "AVX2" in side else {},
    }
    python = os.environ.get("BNNBENCH_RELEASED_PYTHON", "") if is_released else ""
    if is_released and not python:
        raise ValueError("Set BNNBENCH_RELEASED_PYTHON to a Python that has bnnbench 0.1.0, or use --only jax,cores.")
    labels = {"shape": f"{rows} x {features}, {hidden}", "side": side}
    script = "with_jax_step" if side == "JAX" else "ours_step"
    return race_job(labels, script, settings, X, y, (everything, everything[:1]), python)


def run(bench: Bench, only: Sequence[str] = tuple(RATIOS)) -> None:
    for name in only:
        check_choice("ratio", name, RATIOS)
    sides = dict.fromkeys(side for name in only for side in RATIOS[name])
    results = bench.run([job(side, *shape) for shape in SHAPES for side in sides])
    table = results.pivot_table("microseconds", "shape", "side", sort=False)
    bench.show("microseconds", table, "per chain and step")
    ratios = pd.DataFrame({" / ".join(RATIOS[name]): table[RATIOS[name][0]] / table[RATIOS[name][1]] for name in only})
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    bench.show("ratios", ratios)


if __name__ == "__main__":
    run(Bench("steps"))

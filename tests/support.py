"""Small data sets, quick methods and helpers that the tests share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bnnbench import ADVI, LBFGS, MCLMC, NUTS, SGHMC, SVGD, Laplace, Pathfinder
from bnnbench.cli import commands

ROOT = Path(__file__).parents[1]

QUICK = {
    "nuts": NUTS(chains=2, warmup=40, draws=100, max_depth=6, burn_in=300),
    "mclmc": MCLMC(chains=4, steps=400, draws=25, warm_start=150),
    "sghmc": SGHMC(chains=2, steps=400, draws=20, warm_start=300, batch_size=32),
    "svgd": SVGD(particles=10, steps=500, batch_size=32, rate=0.01),
    "advi": ADVI(iterations=400, draws=100),
    "pathfinder": Pathfinder(paths=2, draws=100, iterations=50),
    "laplace": Laplace(draws=100),
    "lbfgs": LBFGS(iterations=100),
}
QUICK_FLAGS = ["--method", "mclmc", "--method-option", "steps=300", "--method-option", "warm_start=150"]

needs_public_data = pytest.mark.skipif(
    not os.environ.get("BNNBENCH_DATA"), reason="set BNNBENCH_DATA to a folder of the public data sets"
)


def curve(rows=120, seed=0, noise=0.2):
    """Only the first two of three columns matter."""
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, 3))
    return X, np.sin(1.5 * X[:, 0]) + 0.3 * X[:, 1] + random.normal(0, noise, rows)


def messy_table(rows=150, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order_id": [f"{number:05}" for number in random.permutation(10 * rows)[:rows]],
            "size": random.normal(50, 10, rows).round(2),
            "colour": random.choice(["red", "None", "blue"], rows),
            "fragile": random.random(rows) < 0.4,
            "sent": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D"),
            "depot": "Leeds",
            "note": [f"call number {number} before it comes" for number in range(rows)],
        }
    )
    table["price"] = (
        table["size"] + 20 * (table["colour"] == "None") + 8 * table["fragile"] + random.normal(0, 2, rows)
    ).round(2)
    table.loc[::15, "size"] = np.nan
    return table


def cli(*arguments, ok=True):
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def python(code, **environment):
    """A new process, with extra environment variables."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env={**os.environ, **environment}, **pipes)


def wait_for(condition, seconds=60):
    deadline = time.time() + seconds
    while not (value := condition()):
        assert time.time() < deadline, "timed out"
        time.sleep(0.02)
    return value

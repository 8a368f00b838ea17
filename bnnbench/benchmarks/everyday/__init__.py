"""Everything around a fit, timed through Python and the command line, at a size and at ten times that size."""

import os
import re
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from bnnbench import MCLMC, SGHMC, BNNClassifier, BNNRegressor, load
from bnnbench.benchmarks.bench import Bench
from bnnbench.comparison.runner import Job
from bnnbench.runtime.errors import check_choice
from bnnbench.stan.output import read_console, read_outputs
from bnnbench.stan.run import scratch_folder, write_json
from bnnbench.stan.toolchain import find_toolchain
from bnnbench.tables.reading import read_table

Action = Callable[[], object]


def table(rows: int) -> tuple[pd.DataFrame, pd.Series]:
    X, y = make_friedman1(rows, 8, noise=1, random_state=rows)
    frame = pd.DataFrame(X.round(5), columns=list("abcdefgh")).assign(kind=np.resize(["red", "green", "blue"], rows))
    return frame, pd.Series(y.round(4), name="y")


def csv(rows: int, folder: Path) -> Path:
    pd.concat(table(rows), axis=1).to_csv(path := folder / "table.csv", index=False)
    return path


@cache
def fitted(rows: int = 2000) -> Any:
    """400 draws of a (16, 16) network."""
    return BNNRegressor((16, 16), method=MCLMC(steps=500), random_state=0).fit(*table(rows))


def saved(folder: Path) -> Path:
    fitted().save(path := folder / "fit.bnn")
    return path


def command(*arguments: object) -> Action:
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def bnnbench(*arguments: object) -> Action:
    return command("-m", "bnnbench", *arguments)


def read_and_encode(rows: int, folder: Path) -> Action:
    path = csv(rows, folder)
    return lambda: BNNRegressor().stan_data((frame := read_table(path).values).drop(columns="y"), frame["y"])


def read_draws(draws: int, folder: Path) -> Action:
    header = ",".join(f"weights.{number + 1}" for number in range(1000))
    np.savetxt(
        folder / "out.csv", np.random.default_rng(0).normal(size=(draws, 1000)), "%.8g", ",", header=header, comments=""
    )
    return partial(read_outputs, folder)


def image_report(rows: int, folder: Path) -> Action:
    """A network the size of the MNIST benchmark's: 784 inputs, 25,000 weights and ten classes."""
    random = np.random.default_rng(0)
    X, method = random.random((rows, 784)), SGHMC(steps=100, warm_start=100)
    model = BNNClassifier((30, 30), method=method, random_state=0).fit(X, X[:, :10].argmax(axis=1))
    return partial(model.report, folder / "fit.html")


# Each task: its sizes, and what makes its action from a size and a scratch folder.
TASKS: dict[str, tuple[Sequence[int], Callable[[int, Path], Action]]] = {
    "import an estimator": ([1], lambda n, at: command("-c", "from bnnbench import BNNRegressor")),
    "bnnbench --help": ([1], lambda n, at: bnnbench("--help")),
    "tiny fit": ([30], lambda n, at: partial(BNNRegressor(random_state=0).fit, *table(n))),
    "bnnbench fit": ([30], lambda n, at: bnnbench("fit", csv(n, at), "--target", "y", "--out", at / "fit.bnn")),
    "fit, 200 MCLMC steps": (
        [10_000, 100_000],
        lambda n, at: partial(BNNRegressor((16, 16), method=MCLMC(4, 100, 5, 100), n_jobs=1).fit, *table(n)),
    ),
    "read and encode a CSV": ([100_000, 1_000_000], read_and_encode),
    "write Stan's input": (
        [100_000, 1_000_000],
        lambda n, at: partial(write_json, at / "data.json", BNNRegressor().stan_data(*table(n))),
    ),
    "read Stan's draws": ([400, 4000], read_draws),
    "predict": ([1, 100_000, 1_000_000], lambda n, at: partial(fitted().predict, table(n)[0])),
    "predict_interval": ([1, 10_000, 100_000], lambda n, at: partial(fitted().predict_interval, table(n)[0])),
    "bnnbench predict": ([1, 10_000, 100_000], lambda n, at: bnnbench("predict", saved(at), csv(n, at))),
    "convergence": ([2000], lambda n, at: fitted(n).convergence),
    "bnnbench diagnose": ([2000], lambda n, at: bnnbench("diagnose", saved(at))),
    "loo": ([200, 2000], lambda n, at: fitted(n).loo),
    "report": ([200, 2000], lambda n, at: partial(fitted(n).report, at / "fit.html")),
    "report, 25,000 weights": ([5000], image_report),
    "save": ([2000], lambda n, at: partial(fitted(n).save, at / "fit.bnn")),
    "load": ([2000], lambda n, at: partial(load, saved(at))),
}


def time_task(task: str, size: int) -> dict[str, Any]:
    """Memory is the peak of what Python and NumPy allocate here. Tracing is slow, so it has its own run."""
    with scratch_folder() as folder:
        action = TASKS[task][1](size, folder)
        tracemalloc.start()
        action()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        began = time.perf_counter()
        action()
        return {
            "seconds": time.perf_counter() - began,
            "MB": np.nan if task.startswith(("bnnbench", "import")) else peak / 2**20,
        }


def nuts_overhead(rows: int) -> dict[str, float]:
    """On one core, so that the chains' own times add up."""
    with scratch_folder() as folder:
        model = BNNRegressor(method="nuts", n_jobs=1, output_dir=folder, random_state=0)
        began = time.perf_counter()
        facts = model.fit(*table(rows)).posterior_.facts
        whole = time.perf_counter() - began - facts["compile seconds"]
        in_stan = sum(map(float, re.findall(r"([\d.]+) seconds \(Total\)", read_console(next(folder.iterdir())))))
    rest = whole - in_stan - facts["burn-in seconds"]
    return {
        "seconds": whole,
        "in Stan": in_stan / whole,
        "burn-in": facts["burn-in seconds"] / whole,
        "overhead": rest / whole,
    }


def cold_compile(program: str) -> dict[str, float]:
    with scratch_folder() as folder:
        environment = {**os.environ, "BNNBENCH_CACHE": str(folder), "CMDSTAN": str(find_toolchain().cmdstan)}
        began = time.perf_counter()
        code = f"from bnnbench import compile_model; compile_model({program!r})"
        subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True)
        return {"seconds": time.perf_counter() - began}


def run(bench: Bench, only: Sequence[str] = ("tasks", "overhead", "compile")) -> None:
    for part in only:
        check_choice("part", part, ("tasks", "overhead", "compile"))
    if "tasks" in only:
        jobs = [
            Job({"task": task, "size": size}, time_task, (task, size))
            for task, (sizes, _) in TASKS.items()
            for size in sizes
        ]
        results = bench.run(jobs).set_index(["task", "size"])[["seconds", "MB"]].astype(float)
        before = results.reset_index("size").groupby("task").shift()
        is_tenfold = results.index.get_level_values("size") == 10 * before["size"].to_numpy()
        growth = (results / before[["seconds", "MB"]].to_numpy())[is_tenfold]
        bench.show("tasks", results.join(growth.add_suffix(" growth")), "the size is rows, or draws of 1,000 weights")
    if "overhead" in only:
        results = bench.grid(nuts_overhead, rows=[30, 300]).set_index("rows")
        bench.show("overhead", results[["seconds", "in Stan", "burn-in", "overhead"]], "shares of a default NUTS fit")
    if "compile" in only:
        results = bench.grid(cold_compile, program=["nn_gaussian"]).set_index("program")
        bench.show("compile", results[["seconds"]], "the slowest program and CmdStan's main object, in an empty cache")


if __name__ == "__main__":
    run(Bench("everyday"))

"""Every feature, timed through Python and the command line, at a size and at ten times that size."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import bnnbench
from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.everyday.tasks import TASKS
from bnnbench.comparison.runner import Job
from bnnbench.runtime.errors import FitError, check_choice
from bnnbench.stan.run import scratch_folder
from bnnbench.stan.toolchain import find_toolchain

_ALSO_TIMED = ("benchmarks/everyday", "cli", "report", "runtime")
# A child's peak memory counts its parent's at the fork, so a small process stands between them.
_MEASURE = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(code)"""


def time_task(task: str, size: int, identity: object) -> dict[str, float]:
    """Memory is the peak of a command's largest process, or of what a call allocates here in Python and NumPy."""
    with scratch_folder() as folder:
        if isinstance(action := TASKS[task].make(size, folder), list):
            began = time.perf_counter()
            command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, action)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise FitError(done.stderr[-500:])
            return {"seconds": time.perf_counter() - began, "MB": int(done.stdout) / 2**20}
        tracemalloc.start()  # it is slow, so it has its own run, which also loads any compiled code
        try:
            action()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        began = time.perf_counter()
        action()
        return {"seconds": time.perf_counter() - began, "MB": peak / 2**20}


def cold_compile(program: str) -> dict[str, float]:
    with scratch_folder() as folder:
        environment = {**os.environ, "BNNBENCH_CACHE": str(folder), "CMDSTAN": str(find_toolchain().cmdstan)}
        began = time.perf_counter()
        code = f"from bnnbench import compile_model; compile_model({program!r})"
        subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True)
        return {"seconds": time.perf_counter() - began}


def run(bench: Bench, only: Sequence[str] = (*TASKS, "compile")) -> None:
    for part in only:
        check_choice("task", part, [*TASKS, "compile"])
    # The tasks, and the commands and reports that they time, are not among the code that a job's key follows.
    package = Path(bnnbench.__file__).parent
    identity = [path.read_bytes() for folder in _ALSO_TIMED for path in sorted((package / folder).glob("*.py"))]
    jobs = [
        Job({"task": name, "times": times, "size": times * task.size}, time_task, (name, times * task.size, identity))
        for name, task in TASKS.items()
        for times in (1, 10)[: 1 + task.grows]
        if name in only
    ]
    if jobs:
        results = bench.run(jobs).set_index(["times", "task"])
        small, large = (results[results.index.isin([own], "times")].droplevel("times") for own in (1, 10))
        costs = ["seconds", "MB"]
        growth = (large[costs] / small[costs]).add_suffix(" growth")
        table = pd.concat([small[["size", *costs]], large[costs].add_suffix(" at 10x"), growth], axis=1)
        bench.show("tasks", table, "the size is rows, or columns, or draws of 1,000 weights")
    if "compile" in only:
        results = bench.grid(cold_compile, program=["nn_flexible"]).set_index("program")
        bench.show("compile", results[["seconds"]], "the slowest program and CmdStan's main object, in an empty cache")

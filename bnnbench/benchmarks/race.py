"""Timing one contestant's whole fit, from the start of a new process."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bnnbench.comparison.runner import Job, Record
from bnnbench.datasets.splits import Split
from bnnbench.runtime.errors import FitError
from bnnbench.stan.run import scratch_folder

_PEERS = Path(__file__).with_name("peers")
_LIST_VERSIONS = "from importlib.metadata import distributions as d; print(sorted((p.name, p.version) for p in d()))"


def race_job(
    labels: Record, script: str, settings: Record, X: np.ndarray, y: np.ndarray, split: Split, python: str = ""
) -> Job:
    """`settings` may hold an "environment" of variables. A change to any peer's code or versions runs it again."""
    if not python:
        variable = "BNNBENCH_BDE_PYTHON" if script == "with_bde" else "BNNBENCH_PEER_PYTHON"
        is_here = script.startswith("ours") or script == "with_sklearn"
        python = sys.executable if is_here else os.environ.get(variable, sys.executable)
    return Job(labels, _race, (python, script, _identity(python), settings, X, y, split))


@cache
def _identity(python: str) -> list[bytes]:
    versions = subprocess.run([python, "-c", _LIST_VERSIONS], capture_output=True).stdout
    return [versions, *(path.read_bytes() for path in sorted(_PEERS.glob("*.py")))]


def _race(python: str, script: str, identity: Any, settings: Record, X: np.ndarray, y: np.ndarray, split: Split) -> Any:
    (train, test), environment = split, os.environ | settings.get("environment", {})
    with scratch_folder() as folder:
        (folder / "settings.json").write_text(json.dumps(settings))
        for name, values in {"X": X[train], "y": y[train], "X_test": X[test], "y_test": y[test]}.items():
            np.save(folder / name, values)
        began = time.time()
        done = subprocess.run(
            [python, _PEERS / f"{script}.py", folder], capture_output=True, text=True, env=environment
        )
        if done.returncode:
            last_line = "".join(done.stderr.strip().splitlines()[-1:])
            raise FitError(f"{script} failed: {last_line}. docs/speed.md says how to install the peers.")
        result = json.loads((folder / "result.json").read_text())
    return {**result, "seconds": result["finished"] - began}

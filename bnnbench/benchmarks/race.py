"""Timing one contestant's whole fit, from the start of a new process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from bnnbench.comparison.runner import Job, Record
from bnnbench.datasets.splits import Split
from bnnbench.runtime.errors import FitError
from bnnbench.stan.run import scratch_folder

_PEERS = Path(__file__).with_name("peers")


def race_job(labels: Record, script: str, settings: Record, X: np.ndarray, y: np.ndarray, split: Split) -> Job:
    """The interpreter and the script's text are arguments, so that a change to either runs it again."""
    variable = "BNNBENCH_BDE_PYTHON" if script == "with_bde" else "BNNBENCH_PEER_PYTHON"
    python = sys.executable if script in ("ours", "with_sklearn") else os.environ.get(variable, sys.executable)
    return Job(labels, _race, (python, script, (_PEERS / f"{script}.py").read_text(), settings, X, y, split))


def _race(python: str, script: str, source: str, settings: Record, X: np.ndarray, y: np.ndarray, split: Split) -> Any:
    train, test = split
    with scratch_folder() as folder:
        (folder / "settings.json").write_text(json.dumps(settings))
        for name, values in {"X": X[train], "y": y[train], "X_test": X[test], "y_test": y[test]}.items():
            np.save(folder / name, values)
        began = time.time()
        done = subprocess.run([python, _PEERS / f"{script}.py", folder], capture_output=True, text=True)
        if done.returncode:
            last_line = "".join(done.stderr.strip().splitlines()[-1:])
            raise FitError(f"{script} failed: {last_line}. docs/speed.md says how to install the peers.")
        result = json.loads((folder / "result.json").read_text())
    return {**result, "seconds": result["finished"] - began}

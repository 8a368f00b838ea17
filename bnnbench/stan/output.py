"""Reading CmdStan's output, including that of a run which was stopped half-way."""

from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from pathlib import Path

import numpy as np
import orjson


@dataclass(frozen=True)
class Output:
    """One CSV file: a row per draw and a named column per scalar."""

    columns: list[str]
    values: np.ndarray
    metric: np.ndarray | None = None  # as NUTS's warm-up left it

    def __getitem__(self, variable: str) -> np.ndarray:
        """A variable's columns, as (draw, entry); there are none if it is absent or empty."""
        return self.values[:, [name.partition(".")[0] == variable for name in self.columns]]

    def rows(self, kept: slice) -> "Output":
        return Output(self.columns, self.values[kept], self.metric)


def csv_files(folder: Path) -> list[Path]:
    """A call's results in chain order, without the mode that Laplace finds first."""
    paths = [path for path in folder.glob("*.csv") if "-opt-" not in path.name]
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def read_outputs(folder: Path) -> list[Output]:
    return [_read(path) for path in csv_files(folder)]


def read_mode(folder: Path) -> Output:
    return _read(next(folder.glob("*-opt-*.csv")))


def _read(path: Path) -> Output:
    whole_lines = path.read_text().split("\n")[:-1]
    header, *rows = [line for line in whole_lines if line and line[0] != "#"] or [""]
    columns = header.split(",")
    values = np.loadtxt(rows, delimiter=",", ndmin=2) if rows else np.empty((0, len(columns)))
    after_title = dropwhile(lambda line: not line.endswith("inverse mass matrix:"), whole_lines)
    metric = [
        line[1:]
        for line in takewhile(lambda line: line.startswith("# ") and line[2:3].strip(), islice(after_title, 1, None))
    ]
    return Output(columns, values, np.loadtxt(metric, delimiter=",", ndmin=1) if metric and rows else None)


def read_console(folder: Path) -> str:
    return "".join(path.read_text() for path in sorted(folder.glob("*stdout*")))


def read_hessian(folder: Path) -> np.ndarray:
    (path,) = folder.glob("*diagnostic*.json")
    return np.array(orjson.loads(path.read_bytes())["Hessian"], dtype=float)

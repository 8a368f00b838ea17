"""Reading CmdStan's output, including that of a run which was stopped half-way."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice, takewhile
from pathlib import Path

import numpy as np
import orjson

_DRAW_COUNT = re.compile(r'(num_samples"? [=:] )(\d+)')  # in a CSV file's comments, and in its config


@dataclass(frozen=True)
class Output:
    """One CSV file: a row per draw and a named column per scalar."""

    columns: list[str]
    values: np.ndarray
    metric: np.ndarray | None = None  # as NUTS's warm-up left it

    def __getitem__(self, variable: str) -> np.ndarray:
        """A variable's columns, as (draw, entry); there are none if it is absent or empty."""
        return self.values[:, self._variables == variable]

    @cached_property
    def _variables(self) -> np.ndarray:
        return np.array([name.partition(".")[0] for name in self.columns], str)

    def rows(self, kept: slice) -> "Output":
        return Output(self.columns, self.values[kept], self.metric)


def csv_files(folder: Path) -> list[Path]:
    """A call's results in chain order, without the mode that Laplace finds first."""
    paths = [path for path in folder.glob("*.csv") if "-opt-" not in path.name]
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def read_outputs(folder: Path) -> list[Output]:
    return [_read(path) for path in csv_files(folder)]


@contextmanager
def keeping_draws(folder: Path | None) -> Iterator[None]:
    """Around a round of NUTS that replaces the files in `folder`: the new ones then hold the earlier draws too."""
    earlier = [_rows(_whole_lines(path))[1:] for path in csv_files(folder)] if folder else []
    yield
    for draws, path in zip(earlier, csv_files(folder) if folder else []):
        _put_first(draws, path)


def move_chains(source: Path, target: Path, first: int) -> None:
    """Move a call's chains, numbered from `first`, under names by which cmdstanpy finds all those in `target`."""
    for number, draws in enumerate(csv_files(source), first):
        for path in (draws, *source.glob(f"{draws.stem}_*.json")):
            moved = Path(shutil.move(path, target / path.name.replace(draws.stem, f"chain_{number}")))
            if moved.name.endswith("_config.json"):
                moved.write_text(moved.read_text().replace(draws.name, f"chain_{number}.csv"))
    for path in source.glob("*"):
        shutil.move(path, target / f"{first:04}-{path.name}")


def _put_first(draws: list[str], path: Path) -> None:
    lines, config = _whole_lines(path), path.with_name(f"{path.stem}_config.json")
    if later := _rows(lines)[1:]:
        place = lines.index(later[0])
        for file, text in (path, "\n".join([*lines[:place], *draws, *lines[place:], ""])), (config, config.read_text()):
            file.write_text(_DRAW_COUNT.sub(lambda found: f"{found[1]}{int(found[2]) + len(draws)}", text))


def _whole_lines(path: Path) -> list[str]:
    return path.read_text().split("\n")[:-1]


def _rows(lines: list[str]) -> list[str]:
    return [line for line in lines if line and line[0] != "#"]


def read_mode(folder: Path) -> Output:
    return _read(next(folder.glob("*-opt-*.csv")))


def _read(path: Path) -> Output:
    header, *rows = _rows(whole_lines := _whole_lines(path)) or [""]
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

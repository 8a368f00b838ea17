"""Real mixed tables: those on which the defaults were chosen, and others on which they are reported."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bnnbench.datasets.download import fetch
from bnnbench.datasets.registry import REPORT_TABLES
from bnnbench.datasets.splits import random_split

_BLANKS = {"keep_default_na": False, "na_values": ["", "NA", "?"]}
_TRAINING_SHARE, _MOST_TEST_ROWS = 0.7, 4000
_TASKS = {"regression": "numbers", "count": "numbers", "binary": "classes", "multiclass": "classes"}


@dataclass(frozen=True)
class Table:
    """Codes that stand for categories come as text."""

    name: str
    task: str  # "numbers" or "classes"
    X: pd.DataFrame
    y: np.ndarray

    def split(self, most_rows: int | None = None, seed: int = 0) -> tuple["Table", "Table"]:
        """70% of the rows for training, or `most_rows`, and up to 4,000 others for testing."""
        n_train = min(int(_TRAINING_SHARE * len(self.y)), most_rows or len(self.y))
        train, test = random_split(len(self.y), n_train, seed)
        return self._rows(train), self._rows(test[:_MOST_TEST_ROWS])

    def _rows(self, rows: np.ndarray) -> "Table":
        return Table(self.name, self.task, self.X.iloc[rows], self.y[rows])


def report_tables() -> list[Table]:
    tables = []
    for about in REPORT_TABLES.itertuples():
        content, separator = io.BytesIO(fetch(f"report/{about.file}")), "\t" if ".tsv" in about.file else ","
        rows = pd.read_csv(content, sep=separator, **_BLANKS).drop(columns=about.drop.split())
        rows = rows.drop(columns="rownames", errors="ignore").dropna(subset=about.target)
        tables.append(_table(about.file.split(".")[0], about.task, rows, about.target, about.categorical))
    return tables


def development_index() -> pd.DataFrame:
    """The development tables cannot be downloaded as they are: their identifiers and leaks are removed."""
    if not (index := _development_folder() / "index.csv").is_file():
        raise ValueError("Set BNNBENCH_DATA to a folder that holds development/index.csv and the tables that it lists.")
    return pd.read_csv(index, keep_default_na=False, index_col="name")


def development_rows(name: str) -> pd.DataFrame:
    return pd.read_csv(_development_folder() / f"{name}.csv.gz", **_BLANKS)


def development_tables() -> list[Table]:
    """Those whose target is one plain number or class."""
    return [
        _table(name, _TASKS[task], development_rows(name), about["target"], f"{about['categorical']} {about['group']}")
        for name, about in development_index().iterrows()
        if (task := about["task"].split(",")[0]) in _TASKS
    ]


def _development_folder() -> Path:
    return Path(os.environ.get("BNNBENCH_DATA", ""), "development")


def _table(name: str, task: str, rows: pd.DataFrame, target: str, coded: str) -> Table:
    as_text = {column: "code " + rows[column].astype(str) for column in coded.split()}
    y = rows[target].to_numpy(float if task == "numbers" else str)
    return Table(name, task, rows.drop(columns=target).assign(**as_text), y)

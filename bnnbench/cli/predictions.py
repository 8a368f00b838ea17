"""A file's rows with a model's predictions beside them, a block at a time."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bnnbench.cli.training import find_listed, schema_of
from bnnbench.runtime.errors import ExtrapolationWarning
from bnnbench.runtime.progress import notify
from bnnbench.tables.columns import Column
from bnnbench.tables.dates import day_comes_first, days_and_months
from bnnbench.tables.reading import Table, read_blocks
from bnnbench.tables.roles import CATEGORY, DATE


@dataclass(frozen=True)
class Predictions:
    model: Any
    prob: float
    kind: str
    carry: tuple[str, ...]

    def for_file(self, path: Path, header: bool | None, sheet: str | None) -> Iterator[pd.DataFrame]:
        header = not self._was_numbered() if header is None else header
        used, far = schema_of(self.model).used, Counter[str]()
        wanted = [column.name for column in used[:5]] if header else []
        with read_blocks(path, header=header, sheet=sheet, wanted=wanted, known=used) as blocks:
            self._settle_dates(self._inputs(block, header) for block in blocks)
            for block in blocks:
                added = self._added(self._inputs(block, header))
                far.update(added["outside_training"])
                yield self._beside(block, added)
        del far[""]
        if far:
            columns = list(dict.fromkeys(name for names in far for name in names.split("; ")))
            listed = ", ".join(map(repr, columns[:5]))
            notify(f"{far.total():,} row(s) lie far outside the training data, in {listed}: see outside_training")

    def _was_numbered(self) -> bool:
        names = [*(column.name for column in schema_of(self.model).columns), self.model.target_name_]
        return set(names) == {str(number + 1) for number in range(len(names))}

    def _inputs(self, block: Table, header: bool) -> pd.DataFrame:
        X, names = block.values, [column.name for column in schema_of(self.model).columns]
        if header or (self._was_numbered() and X.shape[1] == len(names) + 1):
            return X
        if X.shape[1] != len(names):
            raise ValueError(
                f"The table has {X.shape[1]} columns, but with no header it needs the model's {len(names)}."
            )
        return X.set_axis(names, axis=1)  # the training layout, less the target

    def _settle_dates(self, blocks: Iterable[pd.DataFrame]) -> None:
        """Where training did not tell the day from the month, the whole file does, and not each block."""
        found = {column.name: list[pd.Series]() for column in schema_of(self.model).used if _is_unsettled(column)}
        for X in blocks if found else ():
            for column, cells in self._columns_in(X):
                if _is_unsettled(column):
                    found[column.name].append(days_and_months(cells))
        for column in filter(_is_unsettled, schema_of(self.model).used):
            column.day_first = day_comes_first(pd.concat(found[column.name]))

    def _columns_in(self, X: pd.DataFrame) -> Iterator[tuple[Column, pd.Series]]:
        return zip(schema_of(self.model).used, schema_of(self.model).select(X))

    def _added(self, X: pd.DataFrame) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
                added = self._predicted(X).set_axis(X.index)
        except ValueError:
            # The model counts rows from the start of the block. This names a bad cell by its row in the file.
            for column, cells in self._columns_in(X):
                (column.codes if column.role == CATEGORY else column.read)(cells)
            raise
        return added.assign(outside_training=self.model.outside_training(X))

    def _predicted(self, X: pd.DataFrame) -> pd.DataFrame:
        model = self.model
        if not hasattr(model, "classes_"):
            mean, (lower, upper) = model.predict(X), model.predict_interval(X, self.prob, self.kind).T
            return pd.DataFrame({"prediction": mean, "lower": lower, "upper": upper}).map(_rounded)
        probabilities = model.predict_proba(X)
        columns = {f"p_{label}": values for label, values in zip(model.classes_, probabilities.T)}
        if self.kind == "mean":
            for label, (lower, upper) in zip(model.classes_, model.predict_interval(X, self.prob).transpose(1, 2, 0)):
                columns |= {f"lower_{label}": lower, f"upper_{label}": upper}
        table = pd.DataFrame(columns).map(_rounded)
        table.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
        return table

    def _beside(self, block: Table, added: pd.DataFrame) -> pd.DataFrame:
        carried = block.cells[find_listed(self.carry, block.cells)] if self.carry else block.cells
        while added.columns.isin(carried.columns).any():
            added = added.add_suffix("_new")
        return pd.concat([carried, added], axis=1)


def _is_unsettled(column: Column) -> bool:
    return column.role == DATE and column.day_first is None


def _rounded(value: float) -> float:
    """The last digits are rounding error, which depends on a row's place among the others."""
    return float(f"{value:.12g}")

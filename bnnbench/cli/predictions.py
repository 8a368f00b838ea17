"""A file's rows with a model's predictions beside them, a block at a time."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.cli.training import find_listed, schema_of, was_numbered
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
    quantiles: list[float]
    above: list[float]
    explains: bool

    def for_file(self, path: Path, header: bool | None, sheet: str | None) -> Iterator[pd.DataFrame]:
        header = not was_numbered(self.model) if header is None else header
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

    def _inputs(self, block: Table, header: bool) -> pd.DataFrame:
        X, names = block.values, [column.name for column in schema_of(self.model).columns]
        if header or (was_numbered(self.model) and X.shape[1] > len(names)):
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
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Rows lie far outside", ExtrapolationWarning)  # a column says so
                added = self._predicted(X).set_axis(X.index)
        except ValueError:
            # The model counts rows from the start of the block. This names a bad cell by its row in the file.
            for column, cells in self._columns_in(X):
                (column.codes if column.role == CATEGORY else column.read)(cells)
            raise
        return added.assign(outside_training=self.model.outside_training(X))

    def _predicted(self, X: pd.DataFrame) -> pd.DataFrame:
        model, is_classes = self.model, hasattr(self.model, "classes_")
        if is_classes and (self.quantiles or self.above):
            raise ValueError("--quantiles and --above are for a numeric target.")
        table = pd.DataFrame(self._of_classes(X) if is_classes else self._of_numbers(X))
        if self.explains:
            parts = model.contributions(X).reset_index(drop=True)
            names = (f"{own[0]}_from_{own[1]}" if parts.columns.nlevels > 1 else f"from_{own}" for own in parts.columns)
            table = pd.concat([table, parts.set_axis(list(names), axis=1)], axis=1)
        table = table.apply(_rounded)
        if is_classes:
            table.insert(
                0, "prediction", model.classes_[table.iloc[:, : len(model.classes_)].to_numpy().argmax(axis=1)]
            )
        return table

    def _of_classes(self, X: pd.DataFrame) -> dict[str, np.ndarray]:
        model = self.model
        columns = {f"p_{label}": values for label, values in zip(model.classes_, model.predict_proba(X).T)}
        if self.kind == "mean":
            for label, (lower, upper) in zip(model.classes_, model.predict_interval(X, self.prob).transpose(1, 2, 0)):
                columns |= {f"lower_{label}": lower, f"upper_{label}": upper}
        return columns

    def _of_numbers(self, X: pd.DataFrame) -> dict[str, np.ndarray]:
        model = self.model
        if self.kind == "mean":
            mean, ends = model.predict(X), model.predict_interval(X, self.prob, self.kind)
        else:
            mean, ends = model.predict(X, return_interval=self.prob)
        columns = {"prediction": mean, "lower": ends[..., 0], "upper": ends[..., 1]}
        if self.quantiles:
            quantiles = np.moveaxis(model.predict_quantiles(X, self.quantiles), -1, 0)
            columns |= {f"q_{level:.12g}": values for level, values in zip(self.quantiles, quantiles)}
        if self.above:
            shares = np.moveaxis(1 - model.predict_cdf(X, self.above), -1, 0)
            columns |= {f"p_above_{value:.12g}": values for value, values in zip(self.above, shares)}
        if mean.ndim == 1:
            return columns
        targets = enumerate(model.fit_.target_names)
        return {f"{target}_{name}": values[:, place] for place, target in targets for name, values in columns.items()}

    def _beside(self, block: Table, added: pd.DataFrame) -> pd.DataFrame:
        carried = block.cells[find_listed(self.carry, block.cells)] if self.carry else block.cells
        while added.columns.isin(carried.columns).any():
            added = added.add_suffix("_new")
        return pd.concat([carried, added], axis=1)


def _is_unsettled(column: Column) -> bool:
    return column.role == DATE and column.day_first is None


def _rounded(values: pd.Series) -> pd.Series:
    """The last digits are rounding error, which depends on a row's place among the others."""
    return pd.Series([float(f"{value:.11g}") for value in values.tolist()], values.index)

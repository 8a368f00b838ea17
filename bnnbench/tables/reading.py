"""Reading a table from a file. Cells stay text, so that a model can type them as it did in training."""

import datetime
import io
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.runtime.errors import suggest
from bnnbench.runtime.progress import notify
from bnnbench.tables.cells import as_numbers, no_value
from bnnbench.tables.decimal_commas import with_decimal_points
from bnnbench.tables.delimited import read_grid
from bnnbench.tables.names import match_name

LARGEST_FILE = 2 * 2**30
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SUMMARY = r"(?i)(grand |sub)?totals?:?|sum:?|average:?|mean:?"


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # as the file has them
    values: pd.DataFrame  # the same, with decimal commas made points


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool = True,
    sheet: str | None = None,
    wanted: Collection[str] = (),
) -> Table:
    """A CSV, TSV, whitespace-separated, Parquet or Excel file. With no header, columns count from "1".

    `wanted` names columns that should be there, which helps to find the sheet and the header.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise ValueError(f"{path} is {size / 2**30:.1f} GB, past the limit of 2 GB. Take a sample of its rows.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"{path} is not a workbook, so it has no sheets.")
    try:
        if suffix in (".parquet", ".pq"):
            frame = pd.read_parquet(io.BytesIO(path.read_bytes()))
            frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
            return Table(frame, frame)
        grid, delimiter = (
            (_read_sheet(path, sheet, wanted), "") if suffix in _WORKBOOKS else read_grid(path.read_bytes())
        )
        cells = _find_table(grid, header, wanted)
        return Table(cells, with_decimal_points(cells, delimiter))
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def _read_sheet(path: Path, sheet: str | None, wanted: Collection[str]) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = book.sheet_names
        if sheet is not None:
            by_number = {str(number): name for number, name in enumerate(names, start=1)}
            if (found := match_name(sheet, names) or by_number.get(sheet)) is None:
                raise ValueError(f"there is no sheet {sheet!r}. {suggest(sheet, names)}")
            names = [found]
        sheets = {
            name: rows for name in names if (rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python())
        }
    except CalamineError as error:
        raise ValueError(f"it is damaged, locked by a password, or not a workbook ({error}).") from None

    def has_wanted(rows: list[list[Any]]) -> bool:
        return any(all(match_name(name, map(_cell_text, row)) for name in wanted) for row in rows[:50])

    likely = [name for name, rows in sheets.items() if len(rows) > 1 and has_wanted(rows)] or list(sheets)
    if len(likely) > 1:
        raise ValueError(f"several sheets hold data: {', '.join(map(repr, likely))}. Choose one with --sheet.")
    return pd.DataFrame([[_cell_text(cell) for cell in row] for name in likely for row in sheets[name]], dtype="str")


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


def _find_table(grid: pd.DataFrame, header: bool, wanted: Collection[str]) -> pd.DataFrame:
    """The table among a grid's titles, notes, totals and empty rows and columns."""
    is_filled = grid.apply(lambda cells: cells.str.strip() != "").to_numpy(dtype=bool)
    if not is_filled.any():
        raise ValueError("it is empty.")
    rows, columns = is_filled.any(axis=1), is_filled.any(axis=0) | (not header)
    grid, is_filled = grid.loc[rows, columns], is_filled[rows][:, columns]
    n_filled = is_filled.sum(axis=1)
    start = _first_row(grid.head(50), n_filled, wanted if header else ())
    if header:
        names = _header_names(grid.iloc[start], is_filled[start + 1 :], wanted)
        body = grid.iloc[start + 1 :]
        candidates = body[body.iloc[:, -1] == grid.iloc[start, -1]]  # files pasted together repeat it
        body = body.drop(candidates.index[(candidates == grid.iloc[start]).all(axis=1)])
    else:
        names, body = [str(number + 1) for number in range(grid.shape[1])], grid.iloc[start:]
    body = _without_footer(_without_units(body) if header else body)
    if body.empty:
        raise ValueError("it has no rows of data.")
    return body.set_axis(names, axis=1).reset_index(drop=True)


def _first_row(top: pd.DataFrame, n_filled: np.ndarray, wanted: Collection[str]) -> int:
    for place, row in enumerate(top.to_numpy()):
        if wanted and n_filled[place] > (top.shape[1] > 1) and all(match_name(name, row) for name in wanted):
            return place
    is_full = n_filled[:50] > n_filled[:50].max() / 2
    return 0 if top.iloc[0, 0] == "" and n_filled[0] == top.shape[1] - 1 else int(np.argmax(is_full))


def _header_names(row: pd.Series, body_filled: np.ndarray, wanted: Collection[str]) -> list[str]:
    names = [" ".join(name.split()) for name in row]
    numbers = as_numbers(pd.Series(names, dtype="str"))[0]
    numbers = numbers[~np.isnan(numbers)]
    # Years and wavelengths make fine names, but they ascend.
    if len(numbers) > len(names) / 2 and not (np.diff(numbers) > 0).all():
        raise ValueError("its first row holds numbers, not names. Pass --no-header and number the columns from 1.")
    for place, name in enumerate(names):
        if not name and place and body_filled[:, place].mean() < 0.5 and not any(names[place:]):
            number = int(np.argmax(body_filled[:, place])) + 1
            raise ValueError(f"row {number} has more cells than the header. Quote any cell that holds the separator.")
    return [name or f"Unnamed: {place}" for place, name in enumerate(names)]


def _without_units(body: pd.DataFrame) -> pd.DataFrame:
    """A first row that has units, such as "kg" or "m2", over the numeric columns and nothing over the rest."""
    if len(body) < 2:
        return body
    first = body.iloc[0].str.strip()
    is_unit = as_numbers(first)[1] & ~first.str.match(r"\W*\d").to_numpy()
    if not is_unit.any() or (~is_unit & ~no_value(first)).any():
        return body
    is_numeric = np.array([not as_numbers(cells)[1].any() for _, cells in body.iloc[1:100].items()])
    if not (is_unit & is_numeric).any() or (is_unit & ~is_numeric & ~first.str.match(r"[(\[]")).any():
        return body
    notify("Skipped the row under the header, as a row of units")
    return body.iloc[1:]


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Totals and notes under a table are not rows of it."""
    while len(body) > 1 and body.shape[1] > 1:
        last, above = body.iloc[-1].str.strip(), body.iloc[-200:-1]
        filled = last[last != ""]
        column = above[filled.index[0]].str.strip()
        is_total = filled.head(1).str.fullmatch(_SUMMARY).all() and (column == filled.iloc[0]).sum() == 0
        is_after_gap = body.index[-1] - body.index[-2] > 1
        is_text = as_numbers(filled)[1].all()
        is_note = (
            len(filled) == 1
            and is_text
            and (is_after_gap or as_numbers(column)[1].mean() < 0.5 or " " in filled.iloc[0])
        )
        if not (is_total or is_note):
            break
        notify(f"Skipped {filled.iloc[0][:40]!r} at the foot of the table, as a total or a note")
        body = body.iloc[:-1]
    return body

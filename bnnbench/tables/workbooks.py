"""A workbook's sheet as a grid of text cells."""

import datetime
import zipfile
from collections.abc import Collection
from typing import IO, Any

import pandas as pd

from bnnbench.runtime.errors import suggest
from bnnbench.tables.names import match_name
from bnnbench.tables.sources import check_size


def read_sheet(file: IO[bytes], sheet: str | None, wanted: Collection[str]) -> tuple[pd.DataFrame, bool]:
    """The grid, and whether any cell was stored as a number with a fraction."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as parts:
            check_size(sum(part.file_size for part in parts.infolist()))
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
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
    rows = [row for name in likely for row in sheets[name]]
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row)
    return pd.DataFrame([list(map(_cell_text, row)) for row in rows], dtype=str), has_fractions


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)

"""Writing a table so that its text stays text."""

import os
from pathlib import Path
from typing import TextIO

import pandas as pd

from bnnbench.runtime.files import replacing

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_SIGNED_NUMBER = r"\s*[+-][\d.,]*(?:[eE][+-]?\d+)?%?\s*"
_SHEET_ROWS = 1_048_575


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """As Parquet, xlsx, TSV or CSV, by the name's ending. Atomically."""
    suffix = Path(path).suffix.lower()
    with replacing(path) as partial:
        if suffix in (".parquet", ".pq"):
            frame.to_parquet(partial, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, partial)
        else:
            write_csv(frame, partial, "\t" if suffix == ".tsv" else ",")


def write_csv(frame: pd.DataFrame, target: Path | TextIO, delimiter: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    safe = frame.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else _defused(cells))
    safe = safe.set_axis(_defused(frame.columns.to_series()).to_list(), axis=1)
    safe.to_csv(target, sep=delimiter, index=False, lineterminator="\n")


def _defused(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_SIGNED_NUMBER), "'" + text)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _SHEET_ROWS:
        raise ValueError(f"A sheet holds {_SHEET_ROWS:,} rows, not {len(frame):,}. Write a .csv or .parquet file.")
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    zoned = {name: "str" for name in frame.select_dtypes("datetimetz")}
    frame.astype(zoned).to_excel(path, index=False, engine="xlsxwriter", engine_kwargs={"options": options})

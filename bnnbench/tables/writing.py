"""Writing a table, a block of rows at a time, so that its text stays text."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from bnnbench.runtime import files
from bnnbench.tables import formats
from bnnbench.tables.cells import arrow_text, matches

_KINDS = {".csv": files.TEXT, ".tsv": files.TEXT, ".xlsx": files.WORKBOOK} | dict.fromkeys(
    formats.PARQUET, files.PARQUET
)
_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]*(?:[eE][+-]?\d+)?%?\s*$"
_SHEET_ROWS = 1_048_575


def kind_for(path: str | os.PathLike[str]) -> str:
    """The kind of file that the name's ending asks for. A pipe with none gets CSV."""
    if (suffix := Path(path).suffix.lower()) not in _KINDS and (suffix or not files.is_stream(path)):
        raise ValueError(f"Cannot write a table to {path}: the name must end in .csv, .tsv, .xlsx or .parquet.")
    return _KINDS.get(suffix, files.TEXT)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    write_blocks([frame], path)


def write_blocks(blocks: Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """As one Parquet, xlsx, TSV or CSV file, by the name's ending. Atomically."""
    with files.replacing(path, kind := kind_for(path)) as partial:
        if kind == files.PARQUET:
            _write_parquet(blocks, partial)
        elif kind == files.WORKBOOK:
            _write_workbook(blocks, partial)
        else:
            with partial.open("wb") as file:
                write_csv(blocks, file, "\t" if Path(path).suffix.lower() == ".tsv" else ",")


def write_csv(blocks: Iterable[pd.DataFrame], file: IO[bytes], delimiter: str = ",") -> None:
    """In UTF-8. Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    for number, block in enumerate(blocks):
        safe = pd.concat([_defused(cells) for _, cells in block.items()], axis=1)
        header = number == 0 and _defused(block.columns.to_series()).to_list()
        file.write(safe.to_csv(sep=delimiter, header=header, index=False, lineterminator="\n").encode())


def write_json(blocks: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """One list, with an object for each row."""
    for number, block in enumerate(blocks):
        records = block.to_json(orient="records", date_format="iso", double_precision=15, default_handler=str)
        file.write(f"{',' if number else '['}{records[1:-1]}".encode())
    file.write(b"]\n")


def _defused(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "biufM":
        return cells
    text = arrow_text(cells)
    if not (is_formula := matches(text, _FORMULA) & ~matches(text, _SIGNED_NUMBER)).any():
        return cells
    return cells.astype(object).mask(is_formula, "'" + cells.astype(str))


def _write_parquet(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    """The blocks wait on disk, since a column's type may show only in the last of them."""
    from pyarrow import parquet

    with tempfile.TemporaryDirectory(prefix=".bnnbench-", dir=path.parent) as folder:
        schemas = {}
        for number, block in enumerate(blocks):
            table, part = pa.Table.from_pandas(block, preserve_index=False), Path(folder, str(number))
            with pa.ipc.new_file(str(part), table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                writer.write_table(table)
            schemas[part] = table.schema
        schema = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
        with parquet.ParquetWriter(path, schema) as writer:
            for part in schemas:
                with part.open("rb") as file:
                    writer.write_table(pa.ipc.open_file(file).read_all().cast(schema))


def _write_workbook(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    kept: list[pd.DataFrame] = []
    for block in blocks:
        kept.append(block)
        if sum(map(len, kept)) > _SHEET_ROWS:
            raise ValueError(f"A sheet holds only {_SHEET_ROWS:,} rows. Write a .csv or .parquet file.")
    frame, options = pd.concat(kept), {"strings_to_formulas": False, "strings_to_urls": False}
    zoned = dict.fromkeys(frame.select_dtypes("datetimetz"), "string")
    frame.astype(zoned).to_excel(path, index=False, engine="xlsxwriter", engine_kwargs={"options": options})

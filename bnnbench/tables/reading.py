"""Reading a table from a file. Cells stay text, so that a model can type them as it did in training."""

import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from bnnbench.tables import formats
from bnnbench.tables.columns import Column
from bnnbench.tables.decimal_commas import STORED_NUMBERS, find_decimal_commas, with_decimal_points
from bnnbench.tables.delimited import DelimitedText
from bnnbench.tables.layout import Layout
from bnnbench.tables.sources import Source, open_source
from bnnbench.tables.typed_files import parquet_blocks, read_stata
from bnnbench.tables.workbooks import read_sheet

T = TypeVar("T")

BLOCK_CELLS = 2_000_000
_DAMAGE = (EOFError, OSError, NotImplementedError, struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # as the file has them
    values: pd.DataFrame  # the same, with decimal commas made points
    decimal_marks: dict[str, str] = field(default_factory=dict)  # the file's, under its delimiter, if it has one


def read_table(
    path: str | os.PathLike[str], *, header: bool = True, sheet: str | None = None, wanted: Collection[str] = ()
) -> Table:
    """A delimited, Parquet, Excel or Stata file, compressed or not, or "-". With no header, columns count from "1".

    `wanted` names columns that should be there, which helps to find the sheet and the header.
    """
    with read_blocks(path, header=header, sheet=sheet, wanted=wanted, block_cells=None) as (table,):
        return table


@contextmanager
def read_blocks(
    path: str | os.PathLike[str],
    *,
    header: bool = True,
    sheet: str | None = None,
    wanted: Collection[str] = (),
    known: Collection[Column] = (),
    block_cells: int | None = BLOCK_CELLS,
) -> Iterator[Iterable[Table]]:
    """The rows of `read_table`, in blocks that can be gone through any number of times.

    Delimited and Parquet files may be of any size. A workbook or Stata file is one block. `known` are the columns
    of a model, which settle what a few rows cannot.
    """
    name = "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        with _named(name):
            source = stack.enter_context(open_source(Path(path), limited=block_cells is None))
            if sheet is not None and source.suffix not in formats.WORKBOOKS:
                raise ValueError("it is not a workbook, so it has no sheets.")
            if block_cells is None or source.suffix in (*formats.WORKBOOKS, *formats.STATA):
                source.check_size()
            tables: Callable[[], Iterator[Table]]
            if source.suffix in (*formats.PARQUET, *formats.STATA):
                tables = partial(_typed_tables, source, block_cells)
            else:
                grids, delimiter = _grids(source, sheet, wanted, block_cells)
                tables = _text_tables(Layout(grids, header, wanted, known), delimiter, known)

        def blocks() -> Iterator[Table]:
            with _named(name):
                yield from tables()

        yield _Again(blocks)


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {name}: {error}") from error
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the system's own, which names its cause
            raise
        raise ValueError(
            f"Cannot read {name}: it is cut short, damaged or not what its name says ({error})."
        ) from error


class _Again(Generic[T]):
    """Blocks that are made afresh on each pass, unless there is only one."""

    def __init__(self, make: Callable[[], Iterator[T]]) -> None:
        self._make = make
        self._only: list[T] = []

    def __iter__(self) -> Iterator[T]:
        if self._only:
            yield from self._only
            return
        blocks = self._make()
        ahead = list(islice(blocks, 2))
        if len(ahead) == 1:
            self._only = ahead.copy()
        while ahead:
            yield ahead.pop(0)
        yield from blocks


def _typed_tables(source: Source, block_cells: int | None) -> Iterator[Table]:
    with source.open_seekable() as file:
        for frame in [read_stata(file)] if source.suffix in formats.STATA else parquet_blocks(file, block_cells):
            yield Table(frame, frame)


def _grids(
    source: Source, sheet: str | None, wanted: Collection[str], block_cells: int | None
) -> tuple[Iterable[pd.DataFrame], str]:
    """Rows of text cells, and the delimiter or what stands for one."""
    if source.suffix in formats.WORKBOOKS:
        with source.open_seekable() as file:
            grid, has_fractions = read_sheet(file, sheet, wanted)
        return [grid], STORED_NUMBERS if has_fractions else "sheet"
    text = DelimitedText(source)
    return _Again(partial(text.grids, block_cells)), text.delimiter


def _text_tables(layout: Layout, delimiter: str, known: Collection[Column]) -> Callable[[], Iterator[Table]]:
    blocks = _Again(layout.__iter__)
    usual = next((column.decimal_marks.get(delimiter, "") for column in known), "")
    with_commas, mark = find_decimal_commas(blocks, delimiter, usual)
    marks = {delimiter: mark} if mark else {}
    return lambda: (Table(cells, with_decimal_points(cells, with_commas), marks) for cells in blocks)

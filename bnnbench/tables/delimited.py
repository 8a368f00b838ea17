"""Splitting delimited text into grids of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pandas as pd

from bnnbench.tables import formats
from bnnbench.tables.sources import CHUNK_BYTES, Source

WHITESPACE = " "
_DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)  # a tie goes to the first
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ENCODINGS = ["utf-8", "windows-1252"]
_NOT_TEXT = f"it is not text in UTF-8, UTF-16 or Windows-1252. {formats.EXPORT}"
_CHECK_QUOTES = "Check the quotes, and quote any cell that holds the separator."
_CELL_BYTES = 16  # where cells are longer, a block holds fewer


class DelimitedText:
    """The encoding is that of the whole file, and the delimiter and width those of its first lines."""

    def __init__(self, source: Source) -> None:
        self._source = source
        with source.open() as file:
            self._encoding = _encoding_of(file)
        with self._open() as text:
            lines = text.read(1_000_000).split("\n", 200)[:200]
        lines = [line + "\n" for line in lines]
        if not any(map(str.strip, lines)):
            raise ValueError("it is empty.")
        if any("\0" in line for line in lines):
            raise ValueError(
                f"it holds NUL characters, so it is not text, or is UTF-16 with no byte-order mark. {formats.EXPORT}"
            )
        if _JSON.match("".join(lines[:3])):
            raise ValueError("it is {}, which bnnbench does not read. {}".format(*formats.NOT_READ[".json"]))
        samples = {delimiter: _split(lines, delimiter) for delimiter in _DELIMITERS}
        self.delimiter = max(samples, key=lambda delimiter: _plausibility(samples[delimiter], delimiter))
        self._sample = samples[self.delimiter]
        self._width = max(map(len, self._sample), default=1)
        self._line_bytes = sum(map(len, lines)) // len(lines)

    def grids(self, block_cells: int | None) -> Iterator[pd.DataFrame]:
        """Every line as a row of text cells, numbered from 0: in one grid, or in blocks of about so many cells."""
        first, rest = self._sample[:1], self._sample[1:]
        # R's write.table gives its row names no heading.
        has_row_names = rest and len(first[0]) > 1 and all(len(row) == len(first[0]) + 1 and row[-1] for row in rest)
        grids = self._parsed(block_cells and max(1, block_cells // max(self._width, self._line_bytes // _CELL_BYTES)))
        if self.delimiter == WHITESPACE and not has_row_names:
            grids = _without_gaps(grids, Counter(map(len, self._sample)))
        for grid in grids:
            if has_row_names and grid.index[0] == 0:
                grid.iloc[0] = ["rownames", *grid.iloc[0, :-1]]
            yield grid

    def _parsed(self, block_rows: int | None) -> Iterator[pd.DataFrame]:
        with self._open() as text:
            try:
                # pandas cuts a row that is too long, with no error, if it starts a block. A spare column shows it.
                for grid in pd.read_csv(
                    text,
                    sep=r"\s+" if self.delimiter == WHITESPACE else self.delimiter,
                    names=range(self._width + 1),
                    index_col=False,
                    dtype=str,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=self.delimiter != "\t",
                    iterator=True,
                    chunksize=block_rows,
                ):
                    if (is_long := grid.pop(self._width) != "").any():
                        raise ValueError(f"line {is_long.idxmax() + 1} has more cells than the rest. {_CHECK_QUOTES}")
                    yield grid
            except pd.errors.ParserError as error:
                problem = str(error).rpartition("error: ")[2].strip()
                problem = re.sub(r"Expected \d+ fields in (line \d+).*", r"\1 has more cells than the rest", problem)
                raise ValueError(f"{problem}. {_CHECK_QUOTES}") from None

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(self._source.open(), self._encoding) as text:
                yield text
        except UnicodeDecodeError:
            raise ValueError(_NOT_TEXT) from None


def _encoding_of(file: IO[bytes]) -> str:
    """A byte-order mark decides; then UTF-8, if all of the file is valid; then Windows-1252."""
    from bs4 import UnicodeDammit

    encoding = _ENCODINGS[0]
    while chunk := _whole_lines(file):
        decoded = UnicodeDammit(chunk, user_encodings=_ENCODINGS)
        if marked := decoded.detector.sniffed_encoding:
            return "utf-8-sig" if marked == "utf-8" else marked[:6]  # the codecs that drop the mark
        if decoded.original_encoding != _ENCODINGS[0]:
            encoding = _ENCODINGS[1]
    return encoding


def _whole_lines(file: IO[bytes]) -> bytes:
    """The next chunk, ending with a line so that no character is cut in two."""
    chunk, rest = file.read(CHUNK_BYTES), bytearray()
    while (byte := file.read(1)) not in b"\r\n":  # the end of the file is in there too
        rest += byte
        if len(rest) > 1_000_000:
            raise ValueError(f"it is not text, or has a line of over a million characters. {formats.EXPORT}")
    return chunk + rest + byte


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        return [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
    except csv.Error:  # a quote that this delimiter leaves open
        return []


def _plausibility(rows: list[list[str]], delimiter: str) -> tuple[int, int]:
    """How many rows share one width, and then how many of their cells are numbers."""
    widths = Counter(len(row) for row in rows if len(row) > 1 or delimiter == "\t")
    width, count = max(widths.items(), key=lambda item: item[1] * item[0] ** 0.5, default=(0, 0))
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for row in rows if len(row) == width for cell in row)
    if width == 1:  # a single column, if no delimiter splits even the header
        is_single = not any(mark in rows[0][0] for mark in ",;|") and not _NUMBER.fullmatch(rows[0][0].split(" ")[0])
        return (count - 1 if is_single and numbers > count / 2 else 0), numbers
    return count, numbers


def _without_gaps(grids: Iterator[pd.DataFrame], widths: Counter[int]) -> Iterator[pd.DataFrame]:
    """Between spaces, a blank cell cannot be seen, and would shift the rest of its row."""
    usual, has_begun = max(widths, key=lambda width: (widths[width], width), default=1), False
    for grid in grids:
        n_filled = (grid != "").to_numpy(bool).sum(axis=1)
        is_in_table = np.logical_or.accumulate(n_filled == usual) | has_begun
        if (is_odd := is_in_table & (n_filled > 0) & (n_filled != usual)).any():
            place = is_odd.argmax()
            raise ValueError(
                f"line {grid.index[place] + 1} has {n_filled[place]} cells, not {usual}. "
                "Write a missing value as NA or ?."
            )
        has_begun = is_in_table[-1]
        yield grid

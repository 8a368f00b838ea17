"""Splitting delimited text into a grid of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import pandas as pd
from charset_normalizer import from_bytes

WHITESPACE = " "
_DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)  # a tie goes to the first
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")


def read_grid(content: bytes) -> tuple[pd.DataFrame, str]:
    """Every line as a row of text cells, and the delimiter."""
    text = str(from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    if not text.strip() or "\0" in text:
        raise ValueError("it is empty, or is not text. Use CSV, TSV, whitespace-separated, .parquet or .xlsx.")
    lines = list(islice(io.StringIO(text[:1_000_000], newline=None), 200))
    samples = {delimiter: _split(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(samples, key=lambda delimiter: _plausibility(samples[delimiter], delimiter))
    rows = samples[delimiter]
    width = max(map(len, rows), default=1)
    try:
        grid = pd.read_csv(
            io.StringIO(text, newline=None),
            sep=r"\s+" if delimiter == WHITESPACE else delimiter,
            names=range(width),
            index_col=False,
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=delimiter != "\t",
        )
    except pd.errors.ParserError as error:
        problem = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{problem}. Check the quotes, and quote any cell that holds the separator.") from None
    if len(rows) > 1 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:]):
        grid.iloc[0] = ["rownames", *grid.iloc[0, :-1]]  # R's write.table gives its row names no heading
    elif delimiter == WHITESPACE:
        _check_no_gaps(grid)
    return grid, delimiter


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


def _check_no_gaps(grid: pd.DataFrame) -> None:
    """Between spaces, a blank cell cannot be seen, and would shift the rest of its row."""
    n_filled = (grid != "").sum(axis=1)
    usual = n_filled[n_filled > 0].mode().iloc[-1]
    is_odd = (n_filled > 0) & (n_filled != usual) & (n_filled == usual).cummax()
    if is_odd.any():
        line = int(is_odd.argmax())
        raise ValueError(f"line {line + 1} has {n_filled[line]} cells, not {usual}. Write a missing value as NA or ?.")

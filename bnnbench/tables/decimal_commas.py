"""Telling 1,5 (one and a half) from 1,500 (fifteen hundred)."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from bnnbench.tables.cells import arrow_text, matches, valued_text

STORED_NUMBERS = "numbers"  # in place of a delimiter: a sheet in which 1.234 may be a number, not text

_AROUND = "[\\s\u00a0\u202f$\u20ac\u00a3\u00a5%()+\u2212-]*"
_GROUP = "[. \u00a0\u202f']"
_COMMA_NUMBER = rf"^{_AROUND}(?:\d+|\d{{1,3}}(?:{_GROUP}\d{{3}})+)(?:,\d+)?(?:[eE][+-]?\d+)?{_AROUND}$"
_EITHER_WAY = rf"^{_AROUND}[1-9]\d{{0,2}}[.,]\d{{3}}{_AROUND}$"
_POINT_NUMBER = rf"^{_AROUND}[\d,]*\.\d+(?:[eE][+-]?\d+)?{_AROUND}$"


@dataclass
class _Evidence:
    """What one column's cells say, summed over a file's blocks."""

    n_values: int = 0
    n_comma_numbers: int = 0  # those that could be written with decimal commas
    n_marked: int = 0
    tells_point: bool = False
    tells_comma: bool = False
    tells_groups: bool = False  # as 1.200.000 does
    with_comma: str | None = None  # the first such cell

    def add(self, cells: pd.Series) -> None:
        text = valued_text(cells).drop_null()
        could_be, has_comma, is_marked = (matches(text, pattern) for pattern in (_COMMA_NUMBER, ",", "[.,]"))
        self.n_values += len(text)
        self.n_comma_numbers += could_be.sum()
        self.n_marked += is_marked.sum()
        if is_marked.any():
            is_telling = is_marked & ~matches(text, _EITHER_WAY)
            self.tells_point |= (is_telling & matches(text, _POINT_NUMBER)).any()
            self.tells_comma |= (is_telling & has_comma & could_be).any()
            self.tells_groups |= (is_telling & could_be).any()
        if self.with_comma is None and has_comma.any():
            self.with_comma = text[has_comma.argmax()].as_py()

    @property
    def has_points(self) -> bool:
        return self.tells_point and not self.tells_groups

    @property
    def may_have_commas(self) -> bool:
        return not self.has_points and self.n_marked > 0 and self.n_comma_numbers > 0.9 * self.n_values


def find_decimal_commas(blocks: Iterable[pd.DataFrame], delimiter: str, usual: str) -> tuple[list[str], str]:
    """The columns that have decimal commas, and the file's decimal mark, or "" if it has no one mark.

    A column that could be read both ways follows the others or, if none tells, the `usual` mark.
    """
    columns: dict[str, _Evidence] = {}
    for block in blocks:
        for name, cells in block.items():
            columns.setdefault(name, _Evidence()).add(cells)
    possible = {name: column for name, column in columns.items() if column.may_have_commas}
    sure = [name for name, column in possible.items() if column.tells_comma]
    if any(column.has_points for column in columns.values()):
        return sure, "" if sure else "."
    if sure or usual == ",":
        return [name for name, column in possible.items() if column.with_comma or delimiter != STORED_NUMBERS], ","
    for name, column in possible.items():
        if column.with_comma and delimiter != "," and not usual:
            raise ValueError(
                f"column {name!r} has {column.with_comma!r}, where the comma could mark decimals or "
                "thousands. Save the numbers with a decimal point and no thousands separator."
            )
    return [], usual


def with_decimal_points(cells: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    values = cells.copy() if names else cells
    for name in names:
        plain = cells[name].str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
        values[name] = plain.where(matches(arrow_text(cells[name]), _COMMA_NUMBER), cells[name])
    return values

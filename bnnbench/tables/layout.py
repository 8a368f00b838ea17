"""Finding the table among a grid's titles, units, notes, totals and empty rows and columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from bnnbench.runtime.progress import notify
from bnnbench.tables.cells import has_value, number_in
from bnnbench.tables.columns import Column
from bnnbench.tables.dates import looks_like_dates
from bnnbench.tables.names import match_name
from bnnbench.tables.roles import CATEGORY, NUMBER

_TOP, _FOOT = 150, 200  # how many rows the header and the footer are judged by
_NO_HEADER = "pass --no-header and number the columns from 1"
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.I)
_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*|true|false", re.I)  # with either decimal mark, or such as <0.01
_QUANTITY = re.compile(r"\W*\d[^/^]*")  # "12 kg" may be a stray value, but "1/s" is a unit
_DESCRIPTION = re.compile(r"[(\[].*|text|string|name|id|code|label|category|factor|units?", re.I)


class Layout:
    """Where the table is in some grids, which are gone through more than once. Their sizes make no difference.

    `wanted` names columns that should be there. `known` are a model's, whose values are never taken for notes.
    """

    def __init__(
        self, grids: Iterable[pd.DataFrame], header: bool, wanted: Collection[str], known: Collection[Column]
    ) -> None:
        self._grids, self._known = grids, {column.name: column for column in known}
        top = self._top_rows()
        self._start = _first_line(top.loc[:, (top != "").any()].head(50), wanted if header else ())
        self._headings: list[pd.Series] = []  # files that were pasted together repeat these
        self._names = pd.Series([str(place + 1) for place in top.columns])
        if header:
            heading, below = top.loc[self._start], top.loc[self._start + 1 :]
            self._names = pd.Series([" ".join(name.split()) for name in heading])
            self._start += 1
            self._headings += [heading] * int((self._names != "").sum() > 1)
            below = self._without_headings(below)
            if len(below) > 1 and self._is_units(below.iloc[0], rest := _without(below, below.iloc[0])):
                notify("Skipped the row under the header, as a row of units")
                self._headings.append(below.iloc[0])
                below = rest
            _check_is_header(self._names, below, wanted)
        self._end, self._names = self._survey()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The table's cells, a block at a time, with the rows numbered from 0."""
        n_rows = 0
        for body in self._bodies():
            if len(cells := body.loc[: self._end, self._names.index]):
                yield cells.set_axis(list(self._names), axis=1).set_axis(pd.RangeIndex(n_rows, n_rows + len(cells)))
                n_rows += len(cells)

    def _top_rows(self) -> pd.DataFrame:
        parts: list[pd.DataFrame] = []
        for grid in self._grids:
            parts.append(_without(grid, pd.Series("", grid.columns)).head(_TOP))
            if sum(map(len, parts)) >= _TOP:
                break
        if not sum(map(len, parts)):
            raise ValueError("it is empty.")
        return _trimmed(pd.concat(parts).head(_TOP))

    def _bodies(self) -> Iterator[pd.DataFrame]:
        for grid in self._grids:
            yield self._without_headings(_without(grid.loc[self._start :], pd.Series("", grid.columns)))

    def _without_headings(self, rows: pd.DataFrame) -> pd.DataFrame:
        for heading in self._headings:
            rows = _without(rows, heading)
        return rows

    def _survey(self) -> tuple[int, pd.Series]:
        """The table's last line, and the names of the columns that hold anything."""
        unnamed = self._names.index[self._names == ""]
        n_rows, n_filled, first_filled, foot = 0, Counter[int](), dict[int, int](), None
        for body in self._bodies():
            for place in unnamed:
                if (is_filled := body[place].str.strip().to_numpy() != "").any():
                    first_filled.setdefault(place, n_rows + int(is_filled.argmax()))
                    n_filled[place] += is_filled.sum()
            n_rows, foot = n_rows + len(body), pd.concat([foot, body.tail(_FOOT)]).tail(_FOOT)
        if foot is None or foot.empty:
            raise ValueError("it has no rows of data.")
        names = self._names.drop([place for place in unnamed if not n_filled[place]])
        for place in first_filled:
            if place != names.index[0] and n_filled[place] < n_rows / 2 and (names.loc[place:] == "").all():
                number = first_filled[place] + 1
                raise ValueError(f"row {number} has more cells than the header. Quote any that holds the separator.")
        names[:] = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
        if names.duplicated().any():
            name = names[names.duplicated()].iloc[0]
            raise ValueError(f"two columns are named {name!r}. Rename one, or if that row is data, {_NO_HEADER}.")
        return self._last_line(_trimmed(foot[names.index])), names

    def _column(self, place: int) -> Column | None:
        return self._known.get(match_name(self._names[place], self._known) or "")

    def _is_level(self, place: int, cell: str) -> bool:
        column = self._column(place)
        return (
            column is not None
            and column.role == CATEGORY
            and 0 <= column.codes(pd.Series([cell]))[0] < len(column.levels)
        )

    def _is_units(self, row: pd.Series, below: pd.DataFrame) -> bool:
        """Words such as "kg" or "m2" over the numeric columns, and no value of any column."""
        cells = {place: cell for place, cell in row.items() if has_value(cell)}
        if any(map(_is_figure, cells.values())):
            return False
        units, others = set(), []
        for place, cell in cells.items():
            if self._is_level(place, cell) or cell in below[place].to_numpy():
                return False
            column = self._column(place)
            if _holds_figures(below[place]) or (column is not None and column.role == NUMBER):
                units |= set() if _QUANTITY.fullmatch(cell) else {cell}
            elif looks_like_dates(pd.Series([cell])):
                return False
            elif any(map(has_value, below[place])) and not looks_like_dates(below[place]):
                others.append(cell)
        # Beside text that could be a value, one word may be just a stray.
        return len(units) >= (1 if all(map(_DESCRIPTION.fullmatch, others)) else 2)

    def _last_line(self, foot: pd.DataFrame) -> int:
        """Totals and notes under a table are not rows of it."""
        while len(foot) > 1 and foot.shape[1] > 1:
            filled = foot.iloc[-1][lambda cells: cells != ""]
            place, cell = filled.index[0], filled.iloc[0]
            above = foot[place].iloc[:-1]
            is_note = (
                len(filled) == 1
                and has_value(cell)
                and not _is_figure(cell)
                and (foot.index[-1] - foot.index[-2] > 1 or " " in cell or _holds_figures(above, 0.5))
            )
            if not (is_note or _SUMMARY.fullmatch(cell)) or cell in above.to_numpy() or self._is_level(place, cell):
                break
            notify(f"Skipped {cell[:40]!r} at the foot of the table, as a total or a note")
            foot = foot.iloc[:-1]
        return foot.index[-1]


def _trimmed(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.frompyfunc(str.strip, 1, 1)(rows.to_numpy(object)), rows.index, rows.columns, dtype=object)


def _without(rows: pd.DataFrame, row: pd.Series) -> pd.DataFrame:
    """Less those that equal `row`. One column rules out nearly all."""
    same = np.arange(len(rows))
    for place, cell in row.items():
        same = same[rows[place].iloc[same].str.strip().eq(cell).to_numpy(bool)]
        if not len(same):
            return rows
    return rows.drop(rows.index[same])


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell)) or not np.isnan(number_in(cell))


def _holds_figures(cells: pd.Series, share: float = 0.9) -> bool:
    are_figures = [_is_figure(cell) for cell in cells.head(20) if has_value(cell)]
    return sum(are_figures) > share * len(are_figures) and not looks_like_dates(cells)


def _first_line(top: pd.DataFrame, wanted: Collection[str]) -> int:
    n_filled = (top != "").sum(axis=1)
    for line, row in zip(top.index, top.to_numpy()):
        if wanted and n_filled[line] > (top.shape[1] > 1) and all(match_name(name, row) for name in wanted):
            return line
    has_index = top.iloc[0, 0] == "" and n_filled.iloc[0] == top.shape[1] - 1
    return top.index[0] if has_index else (n_filled > n_filled.max() / 2).idxmax()


def _check_is_header(names: pd.Series, below: pd.DataFrame, wanted: Collection[str]) -> None:
    words = {place: name for place, name in names.items() if has_value(name) and not _is_figure(name)}
    if any(match_name(name, words.values()) for name in wanted):
        return
    figures = [name for name in names if _is_figure(name)]
    # Years and wavelengths make fine names, but they ascend.
    n_values = 0 if (np.diff(list(map(number_in, figures))) > 0).all() else len(figures)
    n_values += sum(name in below[place].to_numpy() for place, name in words.items())
    if n_values > len(figures + list(words)) / 2 and not any(_holds_figures(below[place]) for place in words):
        raise ValueError(f"its first row holds values, not names. Add a header, or {_NO_HEADER}.")

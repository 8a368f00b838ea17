"""Telling 1,5 (one and a half) from 1,500 (fifteen hundred)."""

import pandas as pd

from bnnbench.tables.cells import no_value

_AROUND = "[\\s$\u20ac\u00a3\u00a5%()+\u2212-]*"
_GROUP = "[. \u00a0\u202f']"
_COMMA_NUMBER = rf"{_AROUND}(?:\d+|\d{{1,3}}(?:{_GROUP}\d{{3}})+)(?:,\d+)?(?:[eE][+-]?\d+)?{_AROUND}"
_EITHER_WAY = rf"{_AROUND}[1-9]\d{{0,2}}[.,]\d{{3}}{_AROUND}"
_POINT_NUMBER = rf"{_AROUND}[\d,]*\.\d+(?:[eE][+-]?\d+)?{_AROUND}"


def with_decimal_points(cells: pd.DataFrame, delimiter: str) -> pd.DataFrame:
    """The cells, with decimal commas made points. A column that could be read both ways follows the others."""
    if not any(column.str.contains(",", regex=False).any() for _, column in cells.items()):
        return cells
    with_commas: list[int] = []
    undecided: list[int] = []
    has_points = False
    for place, (_, column) in enumerate(cells.items()):
        text = column[~no_value(column.str.strip())]
        marked = text[text.str.contains("[.,]")]
        telling = marked[~marked.str.fullmatch(_EITHER_WAY)]
        if telling.str.fullmatch(_POINT_NUMBER).any() and not telling.str.fullmatch(_COMMA_NUMBER).any():
            has_points = True
        elif len(marked) and text.str.fullmatch(_COMMA_NUMBER).mean() > 0.9:
            (with_commas if telling.str.contains(",").any() else undecided).append(place)

    if with_commas and not has_points:
        with_commas += undecided
    elif delimiter != "," and not has_points:
        for place in undecided:
            column = cells.iloc[:, place]
            if (has_comma := column.str.contains(",")).any():
                raise ValueError(
                    f"column {column.name!r} has {column[has_comma].iloc[0]!r}, where the comma could mark decimals or "
                    "thousands. Save the numbers with a decimal point and no thousands separator."
                )
    values = cells.copy()
    for place in with_commas:
        column = cells.iloc[:, place]
        plain = column.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
        values.isetitem(place, plain.where(column.str.fullmatch(_COMMA_NUMBER), column))
    return values

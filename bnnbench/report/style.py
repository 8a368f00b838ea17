"""The look that all figures share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8a8f98"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", RED, "#56B4E9", "#000000", "#999933")
SIZE = (5.2, 3.5)


def styled() -> AbstractContextManager[None]:
    import matplotlib

    settings: Any = {
        "text.parse_math": False,  # a column called "$ per $" is text
        "font.size": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
        "legend.frameon": False,
        "legend.fontsize": 8.5,
    }
    return matplotlib.rc_context(settings)


def new_panels(count: int = 1, size: tuple[float, float] = SIZE) -> list[Any]:
    """Axes of this size each, on a figure that pyplot does not know of, so that it needs no screen and no closing."""
    from matplotlib.figure import Figure

    n_columns = min(count, 3 if count > 4 else 2)
    n_rows = -(-count // n_columns)
    with styled():
        figure = Figure((size[0] * n_columns, size[1] * n_rows), layout="constrained")
        return [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(count)]


def draw_on(ax: Any, draw: Callable[[Any], None]) -> Any:
    """Draw on `ax`, or on a new pyplot figure, and return the axes."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
        draw(ax)
    for axis in (ax.xaxis, ax.yaxis):
        _space_out(axis)
    for label in (*ax.get_xticklabels(), *ax.get_yticklabels()):
        label.set_parse_math(False)
    return ax


def _space_out(axis: Any) -> None:
    """Few enough ticks that long numbers do not touch, with commas from 10,000 up, so that a year has none."""
    from matplotlib.ticker import AutoLocator, ScalarFormatter

    if type(axis.get_major_locator()) is AutoLocator and type(axis.get_major_formatter()) is ScalarFormatter:
        axis.get_major_locator().set_params(nbins=5, min_n_ticks=3)
        low, high = sorted(axis.get_view_interval())
        if 1e4 <= max(-low, high) < 1e9 and high - low > 10:
            axis.set_major_formatter("{x:,.0f}")


def short(label: object, most: int = 26) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 1] + "\u2026"

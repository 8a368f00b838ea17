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


def new_axes(size: tuple[float, float] = SIZE) -> Any:
    """On a figure that pyplot does not know of, so that it needs no screen and no closing."""
    from matplotlib.figure import Figure

    with styled():
        return Figure(size, layout="constrained").subplots()


def draw_on(ax: Any, draw: Callable[[Any], None]) -> Any:
    """Draw on `ax`, or on a new pyplot figure, and return the axes."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
        draw(ax)
    for label in (*ax.get_xticklabels(), *ax.get_yticklabels()):
        label.set_parse_math(False)
    return ax


def short(label: object, most: int = 26) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 1] + "\u2026"

"""The errors and warnings that bnnbench raises on purpose. Bad input is a plain ValueError."""

import difflib
import sys
import warnings
from collections.abc import Iterable
from numbers import Integral, Real


class ToolchainError(RuntimeError):
    """CmdStan could not be found, installed or made to compile a program."""


class FitError(RuntimeError):
    """A method failed, or refused to pass its result off as a posterior."""


class FitWarning(UserWarning):
    """A result is weaker than it looks: cut short, no better than a constant, or a point fit."""


class ExtrapolationWarning(UserWarning):
    """Rows to predict lie far outside the training data."""


def warn(message: str, kind: type[Warning]) -> None:
    """From the line of the user's code that called us, however deep we are."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("bnnbench."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, kind, stacklevel=level)


def suggest(name: object, known: Iterable[object]) -> str:
    """The rest of a message about an unknown name: the nearest known one, or the first few."""
    by_lower = {str(option).lower(): str(option) for option in known}
    if nearest := difflib.get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    shown = ", ".join(map(repr, list(by_lower.values())[:12]))
    return f"Choose from {shown}{', ...' if len(by_lower) > 12 else ''}."


def check_choice(option: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"Unknown {option} {value!r}. {suggest(value, choices)}")


def check_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def check_positive(option: str, value: object, below: float = float("inf")) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < below:
        limit = "" if below == float("inf") else f" and below {below:g}"
        raise ValueError(f"{option} must be a number above 0{limit}, not {value!r}.")

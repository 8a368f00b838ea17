"""Elementwise formulas, recorded as a model's own code runs, and kernels for their values and gradients.

So a likelihood, a prior or an activation is written once, with no gradient: that follows from `_RULES`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bnnbench.engine import functions
from bnnbench.engine.lanes import LANES, Count, Floats, Lanes, Register, loop, vectors, where
from bnnbench.engine.plan import Argument, ByBlock, Kernel, Step, buffer

Slopes = Callable[..., Sequence[Lanes | None]]

# Each operation's value, and what a change `by` in it means for each argument, given its value `out` and theirs.
_RULES: dict[str, tuple[Callable[..., Lanes], Slopes]] = {
    "add": (operator.add, lambda by, out, a, b: (by, by)),
    "subtract": (operator.sub, lambda by, out, a, b: (by, -by)),
    "multiply": (operator.mul, lambda by, out, a, b: (by * b, by * a)),
    "negate": (operator.neg, lambda by, out, a: (-by,)),
    "invert": (lambda a: 1 / a, lambda by, out, a: (-by * out * out,)),
    "sqrt": (Lanes.sqrt, lambda by, out, a: (0.5 * by / out,)),
    "exp": (functions.exp, lambda by, out, a: (by * out,)),
    "expm1": (functions.expm1, lambda by, out, a: (by * (out + 1),)),
    "log": (functions.log, lambda by, out, a: (by * (1 / a),)),
    "log1p": (functions.log1p, lambda by, out, a: (by / (1 + a),)),
    "softplus": (functions.softplus, lambda by, out, a: (by * functions.sigmoid(a),)),
    "tanh": (functions.tanh, lambda by, out, a: (by * (1 - out * out),)),
    "if_positive": (
        lambda test, a, b: where(test > 0, a, b),
        lambda by, out, test, a, b: (None, where(test > 0, by, 0), where(test > 0, 0, by)),
    ),
}


class Traced:
    """Stands in for an array of `size` values. One of size 1 is shared by all the elements that it meets."""

    def __init__(self, operation: str, *arguments: "Traced | float") -> None:
        self.operation = operation
        self.arguments = tuple(own if isinstance(own, Traced) else Stored.constant(own) for own in arguments)
        self.size: int = max(own.size for own in self.arguments)
        self.by_row: bool = any(own.by_row for own in self.arguments)

    def __add__(self, other: "Traced | float") -> "Traced":
        return Traced("add", self, other)

    def __sub__(self, other: "Traced | float") -> "Traced":
        return Traced("subtract", self, other)

    def __mul__(self, other: "Traced | float") -> "Traced":
        return Traced("multiply", self, other)

    def __truediv__(self, other: "Traced | float") -> "Traced":
        return self * Traced("invert", other)

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these

    def __rsub__(self, other: float) -> "Traced":
        return Traced("subtract", other, self)

    def __rtruediv__(self, other: float) -> "Traced":
        return Traced("invert", self) * other

    def __neg__(self) -> "Traced":
        return Traced("negate", self)


class Stored(Traced):
    """Values that are in memory, and the place for their gradient unless they are constants."""

    def __init__(self, values: np.ndarray | ByBlock, gradient: np.ndarray | None, size: int, by_row: bool) -> None:
        self.operation, self.arguments = "stored", ()
        self.values, self.gradient, self.size, self.by_row = values, gradient, size, by_row

    @classmethod
    def constant(cls, values: np.ndarray | float) -> "Stored":
        """Read at run time, so that other data does not mean another kernel."""
        copy = buffer(np.size(values))
        copy[:] = values
        return cls(copy, None, len(copy), by_row=False)

    def __getitem__(self, key: tuple[slice, slice]) -> "Stored":
        """`values[:, start:stop]`, of parameters."""
        assert isinstance(self.values, np.ndarray)
        values = self.values[key[1]]
        return Stored(values, None if self.gradient is None else self.gradient[key[1]], len(values), by_row=False)


@dataclass(frozen=True)
class _Line:
    """One operation of a formula, with nothing in it that depends on the data."""

    operation: str
    arguments: tuple[int, ...]  # earlier lines
    is_shared: bool
    has_gradient: bool


def _flatten(result: Traced) -> tuple[tuple[_Line, ...], list[Stored]]:
    lines: list[_Line] = []
    places: dict[int, int] = {}
    leaves: list[Stored] = []

    def visit(node: Traced) -> int:
        if id(node) not in places:
            arguments = tuple(map(visit, node.arguments))
            has_gradient = any(lines[place].has_gradient for place in arguments)
            if isinstance(node, Stored):
                assert node.size in (1, result.size), "a formula's arrays must have one length"
                leaves.append(node)
                has_gradient = node.gradient is not None
            places[id(node)] = len(lines)
            lines.append(_Line(node.operation, arguments, node.size == 1 and result.size > 1, has_gradient))
        return places[id(node)]

    visit(result)
    return tuple(lines), leaves


def formula_step(result: Traced, job: str, out: np.ndarray) -> Step:
    """A step that does one of three jobs.

    "value" stores the result in `out`. "reverse" takes `out` as the result's gradient, and adds to those of its
    inputs. "sum" adds the result's sum to the float64 `out`, and that sum's gradient to theirs.
    """
    lines, leaves = _flatten(result)
    pointers: list[Argument] = [leaf.values for leaf in leaves]
    pointers += [leaf.gradient for leaf in leaves if leaf.gradient is not None]
    emit, key = partial(_emit, lines, job, result.by_row), repr((lines, result.by_row))
    return Kernel(f"formula_{job}", (Count, *[Floats] * (1 + len(pointers))), emit, key), result.size, out, *pointers  # type: ignore[return-value]


def _evaluate(lines: Sequence[_Line], places: Sequence[int], values: dict[int, Lanes]) -> None:
    for place in places:
        if lines[place].arguments:
            values[place] = _RULES[lines[place].operation][0](*(values[own] for own in lines[place].arguments))


def _reverse(lines: Sequence[_Line], places: Sequence[int], values: dict[int, Lanes], by: dict[int, Lanes]) -> None:
    for place in reversed(places):
        if (line := lines[place]).arguments and place in by:
            slopes = _RULES[line.operation][1](by[place], values[place], *(values[own] for own in line.arguments))
            for own, slope in zip(line.arguments, slopes):
                if slope is not None and lines[own].has_gradient:
                    by[own] = by[own] + slope if own in by else slope


def _emit(lines: Sequence[_Line], job: str, whole_vectors: bool, size: Count, out: Floats, *pointers: Floats) -> None:
    """Shared lines are worked out before the loop, and their gradients carried back after it."""
    leaves = [place for place, line in enumerate(lines) if not line.arguments]
    inputs = dict(zip(leaves, pointers))
    gradients = dict(zip((place for place in leaves if lines[place].has_gradient), pointers[len(leaves) :]))
    shared, own = ([place for place, line in enumerate(lines) if line.is_shared == kind] for kind in (True, False))
    values = {place: inputs[place].one() for place in shared if place in inputs}
    _evaluate(lines, shared, values)
    total, by_shared, last = Register(), {place: Register() for place in shared}, len(lines) - 1
    reached = set()

    for start, mask in ((row, None) for row in loop(size, LANES)) if whole_vectors else vectors(size):
        values |= {place: inputs[place].load(start, mask) for place in own if place in inputs}
        _evaluate(lines, own, values)
        if job == "value":
            out.store(start, values[last], mask)
            continue
        total.add(where(mask, values[last], 0))
        by = {last: Lanes(1) if job == "sum" else out.load(start, mask)}
        _reverse(lines, own, values, by)
        for place, change in by.items():
            if place in by_shared:
                by_shared[place].add(where(mask, change, 0))
                reached.add(place)
            elif place in gradients:
                gradients[place].add(start, change, mask)

    by = {place: by_shared[place].get().sum() for place in sorted(reached)}
    _reverse(lines, shared, values, by)
    for place in sorted(by.keys() & gradients.keys()):
        gradients[place].add_few(0, by[place])
    if job == "sum":
        out.add_double(total.get().sum())


def activation_kernel(activation: Callable[[Traced], Traced]) -> Kernel:
    """A kernel that stores the activation of each value, and overwrites the value with its slope."""
    nowhere = np.empty(0)
    argument = Stored(nowhere, nowhere, LANES, by_row=True)
    lines, leaves = _flatten(activation(argument))
    constants = [math.nan if leaf is argument else float(np.asarray(leaf.values)[0]) for leaf in leaves]

    def emit(units: Floats, sums: Floats, count: Count) -> None:
        places = [place for place, line in enumerate(lines) if not line.arguments]
        source, last = places[leaves.index(argument)], len(lines) - 1
        for start in loop(count, LANES):
            values = dict(zip(places, map(Lanes, constants))) | {source: sums.load(start)}
            _evaluate(lines, range(len(lines)), values)
            _reverse(lines, range(len(lines)), values, by := {last: Lanes(1)})
            units.store(start, values[last])
            sums.store(start, by[source])

    return Kernel("activation", (Floats, Floats, Count), emit, repr((lines, constants)))

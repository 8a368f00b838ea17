"""The way along a target's values that its learned transformation follows.

The values are cut into segments. A position is a segment's number plus the fraction of it that has been passed,
and the transformation is linear in that. A point mass is a segment along which the value stays put.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MATCH = 1e-6  # a value this near a point mass, relative to its size, has only passed through float32
_NEAREST = 1e-200  # that a tail comes to a bound at 0, so that its density stays finite


@dataclass(frozen=True)
class Curve:
    """Past its edges the end segments carry on: straight, or as the log of the distance to a finite bound.

    An end segment that is a point mass at the bound takes in everything past it.
    """

    edges: np.ndarray  # ascending, with a point mass's two the same. On a lattice they lie half-way between values.
    step: float = 0.0  # between a lattice's values
    lower: float | None = None  # the bounds of the values; on a lattice, of their cells
    upper: float | None = None

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges)

    @cached_property
    def is_atom(self) -> np.ndarray:
        """Which segments hold one value."""
        return self.widths <= 1.5 * self.step

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's values at its start and at its end. A lattice's are left unrounded, but for point masses."""
        middle = self._rounded(self.edges[:-1] + self.widths / 2)
        return np.where(self.is_atom, middle, self.edges[:-1]), np.where(self.is_atom, middle, self.edges[1:])

    @property
    def extremes(self) -> tuple[float, float]:
        """No value lies outside these."""
        half = self.step / 2
        return -np.inf if self.lower is None else self.lower + half, np.inf if self.upper is None else self.upper - half

    def room(self, side: int) -> float:
        """From the first (0) or last (-1) edge to its bound: infinite if there is none, and 0 at a point mass."""
        bound = self.upper if side else self.lower
        return np.inf if bound is None else abs(bound - float(self.edges[side]))

    def span(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last positions that give y. Both are the same infinity outside the bounds."""
        if self.step:
            y = self._rounded(y)
            return self._position(y - self.step / 2, "right"), self._position(y + self.step / 2, "left")
        for atom in self.edges[:-1][self.is_atom]:
            y = np.where(np.abs(y - atom) <= _MATCH * min(abs(atom), np.ptp(self.edges)), atom, y)
        return self._position(y, "left"), self._position(y, "right")

    def slope(self, y: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Of the value in the position."""
        slope = self.widths[self.segment(position)]
        for side, bound, is_past in ((0, self.lower, position < 0), (-1, self.upper, position > len(self.widths))):
            if bound is not None and (room := self.room(side)):
                slope = np.where(is_past, slope * np.abs(bound - y) / room, slope)
        return slope

    def segment(self, position: np.ndarray) -> np.ndarray:
        return np.clip(position, 0, len(self.widths) - 1).astype(np.intp)

    def value(self, position: np.ndarray) -> np.ndarray:
        return self._rounded(self.unrounded(position))

    def unrounded(self, position: np.ndarray) -> np.ndarray:
        segment = self.segment(position)
        y = self.edges[segment] + (position - segment) * self.widths[segment]
        for side, sign, bound in ((0, -1, self.lower), (-1, 1, self.upper)):
            if bound is not None:
                edge, room = self.edges[side], self.room(side)
                # What is left of the way to the bound. Only a point mass is on it, however far a tail goes.
                left = (
                    np.maximum(room * np.exp(-np.abs(y - edge) / room), abs(np.spacing(bound)) + _NEAREST)
                    if room
                    else 0
                )
                # A cell's edge belongs to its neighbour too, so stop just short of the last one.
                y = np.where(sign * (y - edge) > 0, bound - sign * np.maximum(left, self.step / 4), y)
        return y

    def _rounded(self, y: np.ndarray) -> np.ndarray:
        if not self.step:
            return y
        first = self.edges[0] + self.step / 2
        offset = first - self.step * round(first / self.step)
        offset = 0.0 if abs(offset) < 1e-3 * self.step else offset
        cells, per_unit = np.round((y - offset) / self.step), 1 / self.step
        # 3 / 10 is the 0.3 that people write, and 3 * 0.1 is not.
        return offset + (
            cells / round(per_unit) if abs(per_unit - round(per_unit)) < 1e-9 * per_unit else cells * self.step
        )

    def _position(self, y: np.ndarray, side: str) -> np.ndarray:
        """Where the unrounded curve first ("left") or last ("right") is at y."""
        edges, count, slack = self.edges, len(self.widths), 1e-3 * self.step
        # On a lattice, `side` picks the segment that holds the cell. Both give the same position.
        nudged = y + (slack if side == "right" else -slack)
        segment = np.clip(np.searchsorted(edges, nudged, side) - 1, 0, count - 1)  # type: ignore[call-overload]
        with np.errstate(divide="ignore", invalid="ignore"):
            position = segment + (y - edges[segment]) / self.widths[segment]
            for end, sign in ((0, -1), (-1, 1)):
                if (bound := self.upper if end else self.lower) is not None:
                    room, left = self.room(end), sign * (bound - y)
                    tail = count * bool(end) - sign * np.log(left / room) * room / self.widths[end]
                    position = np.where(left < room, tail, position)
                    is_inward = not self.step and not room and (side == "left") == bool(end)  # of an end's point mass
                    position = np.where(left < 0 if is_inward else left <= slack, sign * np.inf, position)
                    if is_inward:
                        position = np.where(left == 0, count - 1 if end else 1, position)
        return position

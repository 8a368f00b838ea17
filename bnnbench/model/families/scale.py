"""The standardised scale of a numeric target, and whether its values lie on a lattice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.runtime.errors import check_choice
from bnnbench.tables.cells import first_of
from bnnbench.tables.columns import LARGEST

TRANSFORMS = (None, "log", "logit")
_QUADRATURE_NODES = 20

# A lattice shows itself by repeats. A few whole numbers, each seen once, may as well be a measurement.
_FEWEST_REPEATS, _LEAST_REPEATED_SHARE = 8, 0.3
_LATTICE_SLACK = 1e-3  # in steps, for values that were rounded or passed through float32
_MOST_CELLS = 1e7  # finer than this, a lattice is as good as continuous


@dataclass(frozen=True)
class TargetScale:
    """The standardised target is (transform(y) - centre) / scale."""

    transform: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("target_transform", self.transform, TRANSFORMS)

    @classmethod
    def learn(cls, y: np.ndarray, weight: np.ndarray, transform: str | None) -> "TargetScale":
        values = cls(transform).encode(y)
        if np.ptp(values) <= 1e-14 * abs(values[0]):
            raise ValueError(f"The target is constant (always {y[0]:g}), so there is nothing to learn.")
        centre = float(np.average(values, weights=weight))
        return cls(transform, centre, float(np.sqrt(np.average((values - centre) ** 2, weights=weight))))

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf if self.transform is None else 0.0, 1.0 if self.transform == "logit" else np.inf

    def check(self, y: pd.Series) -> None:
        low, high = self.support
        if (is_outside := ((y <= low) | (y >= high)).to_numpy()).any():
            allowed = "above 0" if self.transform == "log" else "strictly between 0 and 1"
            raise ValueError(
                f"target_transform={self.transform!r} needs a target {allowed}, but it has {first_of(y, is_outside)}."
            )

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Infinite at and past the edges of the support."""
        if self.transform is not None:
            with np.errstate(divide="ignore"):
                y = (np.log if self.transform == "log" else special.logit)(np.clip(y, *self.support))
        return (y - self.centre) / self.scale

    def decode(self, z: np.ndarray) -> np.ndarray:
        y = self.centre + self.scale * z
        if self.transform is None:
            return y
        return np.exp(np.minimum(y, np.log(LARGEST))) if self.transform == "log" else special.expit(y)

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """The log of `encode`'s derivative, which carries a density into the user's units."""
        stretch = np.ones_like(y) if self.transform is None else y if self.transform == "log" else y * (1 - y)
        return -np.log(self.scale * stretch)

    def moments(self, centre: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance, in the user's units, of normal noise with these on the standardised scale."""
        if self.transform is None:
            return self.decode(centre), variance * self.scale**2
        nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODES)
        sd, middle = np.sqrt(variance), self.decode(centre)
        shift, square = np.zeros_like(middle), np.zeros_like(middle)
        for node, weight in zip(nodes, weights / weights.sum()):
            gap = self.decode(centre + node * sd) - middle
            shift += weight * gap
            square += weight * gap**2
        return middle + shift, square - shift**2


def tally(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and how many rows each has. Values that differ only by rounding are one."""
    if (weight == 1).all():  # sorting is many times quicker than finding the order
        values, weight = np.unique(values, return_counts=True)
    else:
        order = np.argsort(values)
        values, weight = values[order], weight[order]
    is_new = np.append(True, np.diff(values) > 4 * np.spacing(np.abs(values[1:])))
    return values[is_new], np.add.reduceat(weight, np.flatnonzero(is_new), dtype=float)


def lattice_step(distinct: np.ndarray, counts: np.ndarray) -> float:
    """The spacing of the lattice that these values lie on, or 0."""
    repeats = np.maximum(counts - 1, 0)
    # One heap, such as a spike at zero, says nothing about the values around it.
    others = np.delete(repeats, repeats.argmax()).sum()
    if len(distinct) < 2 or others < max(_FEWEST_REPEATS, _LEAST_REPEATED_SHARE * (counts.sum() - repeats.max())):
        return 0.0
    offsets, gaps = distinct - distinct[0], np.diff(distinct)
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    step = offsets[-1] / round(offsets[-1] / step)
    cells = offsets / step
    if cells[-1] > _MOST_CELLS or np.abs(cells - cells.round()).max() > _LATTICE_SLACK:
        return 0.0
    return float(f"{step:.6g}") if np.isclose(step, float(f"{step:.3g}"), rtol=1e-5) else float(step)

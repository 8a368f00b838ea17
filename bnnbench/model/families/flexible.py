"""A learned transformation of the target (Hothorn, Most and Buhlmann 2018).

P(Y <= y) = logistic((h(y) - centre) / sigma), where the terms give the centre and bend sigma, and h rises
linearly along each segment of a `Curve`. Every observation is an interval of h, so that one likelihood serves
measurements, counts, heaps at zero and censored times.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from bnnbench.model.blocks import Block, Law
from bnnbench.model.data import LEFT, RIGHT, Data, Target
from bnnbench.model.families.family import Named, NumberFamily
from bnnbench.model.families.flexible_mixture import FlexibleMixture
from bnnbench.model.families.normal import BEND, LEAST_SIGMA, VaryingNoise, bent_sigma, sigma_block
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.families.segments import Shape, learn_shape, tamed
from bnnbench.model.maths import NUMPY, Maths
from bnnbench.model.terms.term import StanData

LOGISTIC_SCALE = 0.55  # a logistic with this scale has an sd of 1
_SHAPE_REACH = 0.25  # a warm start moves the transformation slowly, so that the network fits the rows first
_NO_BOUND = 1e300  # as Stan is told it
_POINT = 1e-5  # the share of a segment that stands for a single value, whose probability then follows its density


@dataclass(frozen=True)
class Flexible(NumberFamily):
    name = "flexible"
    program = "nn_flexible"
    takes_censoring = tames_wild_values = True

    shape: Shape
    tame: tuple[float, float]  # training takes a value outside this range to say only that it was that far out

    @classmethod
    def learn(cls, target: Target, weight: np.ndarray, exposure: np.ndarray | None, transform: str | None) -> Self:
        tame = tamed(target, weight, TargetScale.learn(target.values, weight, transform))
        target = Target(np.clip(target.values, *tame), target.censored)
        scale = TargetScale.learn(target.values, weight, transform)
        return cls(scale, learn_shape(target, weight, scale), tame)

    @property
    def n_outputs(self) -> int:
        return 2

    @property
    def point_masses(self) -> str:
        curve = self.shape.curve
        return "" if not curve.is_atom.any() else "lattice" if curve.step else "heaps"

    def blocks(self, sigma: Law) -> tuple[Block, ...]:
        return sigma_block(sigma), BEND, Block("shape", (len(self.shape.basis),), reach=_SHAPE_REACH)

    def encode(self, target: Target, exposure: np.ndarray | None) -> dict[str, np.ndarray]:
        """Each row's segment, its interval's ends as fractions of that, and whether each is closed: not for a blank."""
        y, curve = target.values, self.shape.curve
        sides = np.where(y > self.tame[1], RIGHT, np.where(y < self.tame[0], LEFT, target.sides))
        first, last = curve.span(np.clip(np.nan_to_num(y), *self.tame))
        has_first = (sides != LEFT) & np.isfinite(first) & ~np.isnan(y)
        has_last = (sides != RIGHT) & np.isfinite(last) & ~np.isnan(y)
        first, last = np.where(has_first, first, np.where(has_last, last, 0)), np.where(has_last, last, 0)
        last = np.where(has_last, last, first)
        segment = curve.segment((first + last) / 2)
        return {
            "segment": segment,
            "start": first - segment,
            "length": np.maximum(last - first, _POINT),
            "has_start": has_first.astype(float),
            "has_end": has_last.astype(float),
        }

    def log_likelihood(self, xp: Maths, outputs: np.ndarray, columns: Named, parameters: Named) -> np.ndarray:
        centre, second = xp.split(outputs)
        return self.log_probability(xp, centre, second, columns, parameters)

    def log_probability(
        self, xp: Maths, centre: np.ndarray, second: np.ndarray, columns: Named, parameters: Named
    ) -> np.ndarray:
        """logistic(b) - logistic(a) = logistic(b) logistic(-a) (1 - exp(a - b)), which never cancels."""
        rises = self._rises(xp, parameters)
        heights, per_sigma = xp.mix(rises, self.to_heights), 1 / self._sigma(xp, second, parameters)
        rise = xp.take(rises, columns["segment"])
        height = xp.take(heights, columns["segment"]) + self.shape.offset + columns["start"] * rise
        start, length = (height - centre) * per_sigma, columns["length"] * rise * per_sigma
        has_start, has_end = columns["has_start"], columns["has_end"]
        between = has_start * has_end * xp.log(-xp.expm1(-length))
        return between - has_start * xp.softplus(start) - has_end * xp.softplus(-start - length)

    def mixture(self, outputs: np.ndarray, parameters: Named, exposure: np.ndarray | None) -> FlexibleMixture:
        rises = self._rises(NUMPY, parameters)
        heights = rises @ self.to_heights + self.shape.offset
        sigma = self._sigma(NUMPY, outputs[:, 1], parameters)
        return FlexibleMixture(self.shape.curve, self.scale, heights, rises, outputs[:, 0], sigma)

    def stan_data(self, data: Data, test: Data) -> StanData:
        # With varying noise's data too, so that the same rows can be given to nn_gaussian.
        return VaryingNoise(self.scale).stan_data(data, test) | stan_targets([self], [data.target])

    def named(self, parameters: Named) -> dict[str, np.ndarray]:
        return {"rise": self._rises(NUMPY, parameters)}

    def _rises(self, xp: Maths, parameters: Named) -> np.ndarray:
        return xp.exp(xp.constant(self.shape.log_rise) + xp.mix(parameters["shape"], self.shape.basis))

    def _sigma(self, xp: Maths, second: np.ndarray, parameters: Named) -> np.ndarray:
        return LEAST_SIGMA + LOGISTIC_SCALE * bent_sigma(xp, second, parameters["log_sigma"], parameters["log_bend"])

    @cached_property
    def to_heights(self) -> np.ndarray:
        """From the rises to h at the start of each segment, less the offset."""
        count = len(self.shape.origin)
        return np.tri(count, k=-1).T - self.shape.origin[:, None]


def stan_targets(families: Sequence[Flexible], targets: Sequence[Target]) -> StanData:
    shapes = [family.shape for family in families]
    curves, counts = [shape.curve for shape in shapes], [len(shape.log_rise) for shape in shapes]
    encoded = [family.encode(target, None) for family, target in zip(families, targets)]
    columns = {name: np.array([own[name] for own in encoded]) for name in encoded[0]}
    return {
        "T": len(families),
        "n_segments": counts,
        "n_shapes": [len(shape.basis) for shape in shapes],
        "log_rise": np.concatenate([shape.log_rise for shape in shapes]),
        "shape_basis": block_diag(*(shape.basis.T for shape in shapes)),
        "to_height": block_diag(*(family.to_heights.T for family in families)),
        "height_offset": np.repeat([shape.offset for shape in shapes], counts),
        "segment_of": columns.pop("segment") + np.cumsum([1, *counts[:-1]])[:, None],
        **columns,
        "segment_low": np.concatenate([curve.edges[:-1] for curve in curves]),
        "segment_high": np.concatenate([curve.edges[1:] for curve in curves]),
        "bounds": np.nan_to_num(np.array([[c.lower, c.upper] for c in curves], float), nan=_NO_BOUND),
        "cell": np.array([curve.step for curve in curves]),
    }

"""Noise measured on rows that a fit has not seen. Training residuals understate it, down to zero."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from bnnbench.model.data import evenly_spaced
from bnnbench.model.fitted import FittedModel
from bnnbench.model.maths import NUMPY
from bnnbench.model.model import Model, Problem
from bnnbench.model.predictive import log_mean_exp

_MOST_DRAWS = 30
_SHAPE_SHIFTS = (0.0, -0.7, -1.5, -3.0, -6.0)  # a bend or a tail can only go down: towards constant noise, or heavier
_SIZE_SHIFTS, _CLOSE = (-12.0, 6.0), 0.003
_NUDGE, _MOST_DOUBT = 0.05, 0.4  # in the log of a noise's size
_LEAST_LEFT = -0.7  # the log of the share of the noise that stays when the draws' own spread is taken out of it


def has_noise(model: Model) -> bool:
    return any(block.is_noise for block in model.family_blocks)


def _noise_places(model: Model, of_size: bool) -> list[int]:
    """Of the parameters that set the noise's size, or else its shape."""
    blocks = (block for block in model.family_blocks if block.is_noise and bool(block.reach) == of_size)
    return [model.places[block.name].start for block in blocks]


@dataclass(frozen=True)
class HeldOut:
    """Some rows, and the (draw, output, row) outputs of fits that did not see them."""

    problem: Problem
    outputs: np.ndarray

    @classmethod
    def of(cls, problem: Problem, theta: np.ndarray) -> "HeldOut":
        return cls(problem, FittedModel.of(problem.model, theta).outputs(problem.data.features))

    def refitted(self, theta: np.ndarray, is_trim: bool = False) -> np.ndarray:
        """(draw, parameter) `theta`, with its noise shifted to whatever makes these rows likeliest.

        That is under the mixture of the draws, or their spread would count once as spread and again as noise.
        A trim leaves the noise's shape alone, and takes away only so much of its size.
        """
        model, theta = self.problem.model, theta.copy()
        shapes, some = _noise_places(model, of_size=False), evenly_spaced(len(theta), _MOST_DRAWS)
        best, least_loss = theta, np.inf
        for shift in _SHAPE_SHIFTS if shapes and not is_trim else (0.0,):
            tried = theta.copy()
            tried[:, shapes] += shift
            for place in _noise_places(model, of_size=True):
                found = optimize.minimize_scalar(
                    self._loss,
                    args=(tried[some], some, place),
                    bounds=(_LEAST_LEFT, _SIZE_SHIFTS[1]) if is_trim else _SIZE_SHIFTS,
                    options={"xatol": _CLOSE},
                )
                tried[:, place] += found.x
            if found.fun < least_loss:
                best, least_loss = tried, found.fun
        return best

    def beside_spread(self, draws: np.ndarray) -> np.ndarray:
        """Draws about a mode whose noise was measured here, with only as much noise as their spread leaves."""
        some = evenly_spaced(len(draws), _MOST_DRAWS)
        spread = HeldOut.of(self.problem, draws[some]).outputs
        with_spread = HeldOut(self.problem, self.outputs + spread - spread.mean(axis=0))
        return draws + (with_spread.refitted(draws[some], is_trim=True) - draws[some])[0]

    def with_doubt(self, theta: np.ndarray) -> np.ndarray:
        """Refitted draws, whose noises spread by the standard error with which these rows measure them."""
        model, theta, weight = self.problem.model, theta.copy(), self.problem.data.weight
        some, scores = evenly_spaced(len(theta), _MOST_DRAWS), special.ndtri((np.arange(len(theta)) + 0.5) / len(theta))
        for place in _noise_places(model, of_size=True):
            low, middle, high = (self._densities(shift, theta[some], some, place) for shift in (-_NUDGE, 0, _NUDGE))
            # The sandwich, since residuals with heavy tails say less of their size than the likelihood believes.
            scatter, curvature = np.sqrt(weight @ (high - low) ** 2) / 2, weight @ (2 * middle - low - high) / _NUDGE
            theta[:, place] += scores * (scatter / curvature if scatter < _MOST_DOUBT * curvature else _MOST_DOUBT)
        return theta

    def _loss(self, shift: float, theta: np.ndarray, draws: np.ndarray, place: int) -> float:
        return float(np.nan_to_num(-self._densities(shift, theta, draws, place) @ self.problem.data.weight, nan=1e300))

    def _densities(self, shift: float, theta: np.ndarray, draws: np.ndarray, place: int) -> np.ndarray:
        """Each row's, in logs."""
        model, theta = self.problem.model, theta.copy()
        theta[:, place] += shift
        with np.errstate(all="ignore"):
            parameters = model.family_parameters(theta)
            return log_mean_exp(
                model.family.log_likelihood(NUMPY, self.outputs[draws], self.problem.columns, parameters)
            )

"""Noise measured on rows that a fit has not seen. Training residuals understate it, down to zero."""

import numpy as np

from bnnbench.model.arrays import Arrays
from bnnbench.model.network import Problem
from bnnbench.model.posterior import map_outputs


def outputs_on(problem: Problem, theta: np.ndarray) -> np.ndarray:
    return np.concatenate(map_outputs(problem.network, theta, problem.x, lambda outputs, rows: outputs), axis=2)


def refit_noise(held_out: Problem, outputs: np.ndarray, log_noise: np.ndarray) -> np.ndarray:
    """(draw, parameter) `log_noise`, changed to whatever makes these rows likeliest given their outputs.

    A second parameter can only go down: towards constant noise, or towards heavier tails.
    """
    shifts = [0.0] if log_noise.shape[1] == 1 else [0.0, -0.5, -1.0, -2.0, -3.0, -6.0]
    fits = [
        _refit_sigma(held_out, outputs, log_noise + np.array([0.0, shift])[: log_noise.shape[1]]) for shift in shifts
    ]
    candidates, densities = map(np.array, zip(*fits))
    return candidates[np.nan_to_num(densities, nan=-np.inf).argmax(axis=0), np.arange(len(log_noise))]


def _refit_sigma(held_out: Problem, outputs: np.ndarray, log_noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    arrays, likelihood = Arrays(dtype="float64"), held_out.network.likelihood
    for _ in range(20):
        density, _, (slope, *_) = likelihood.score(arrays, outputs.copy(), likelihood.targets(held_out.y), log_noise)
        # The slope in log sigma is z^2 - 1, so this step is exact for constant noise, and EM for the rest.
        log_noise[:, 0] += 0.5 * np.log(np.maximum(1 + np.average(slope, axis=1, weights=held_out.row_weight), 1e-2))
    return log_noise, density @ held_out.row_weight

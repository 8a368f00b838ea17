"""Noise measured on rows that a fit has not seen. Training residuals understate it, down to zero."""

import numpy as np

from bnnbench.model.arrays import Arrays
from bnnbench.model.network import Problem
from bnnbench.model.posterior import map_outputs


def outputs_on(problem: Problem, theta: np.ndarray) -> np.ndarray:
    return np.concatenate(map_outputs(problem.network, theta, problem.x, lambda outputs, rows: outputs), axis=2)


def refit_sigma(held_out: Problem, outputs: np.ndarray, log_noise: np.ndarray) -> np.ndarray:
    """(draw, parameter) `log_noise`, with each sigma made the most likely for these rows' outputs."""
    arrays, log_noise = Arrays(dtype="float64"), log_noise.astype(float)
    y = held_out.network.likelihood.targets(held_out.y)
    for _ in range(30):
        # The slope in log sigma is z^2 - 1, so this is exact for constant noise and EM for the rest.
        slope = held_out.network.likelihood.score(arrays, outputs.copy(), y, log_noise)[2][0]
        log_noise[:, 0] += 0.5 * np.log(np.maximum(1 + np.average(slope, axis=1, weights=held_out.row_weight), 1e-2))
    return log_noise

"""The predictions whose convergence is checked: those for a spread of training rows."""

from dataclasses import dataclass

import numpy as np

from bnnbench.model.data import Features, evenly_spaced
from bnnbench.model.fitted import Fitted
from bnnbench.model.predictive import Mixture

MOST_ROWS = 100


@dataclass(frozen=True)
class Watched:
    """On the standardised scale. It holds no feature or target of any row."""

    rows: np.ndarray  # positions in the user's training table
    prediction: np.ndarray  # (chain, draw, row): the mean, or the log odds of the row's likeliest class
    sigma: np.ndarray | None  # (chain, draw), and then any target axis: the noise's scale, averaged over the rows
    # The standard error of the chains' mean prediction over the predictive sd, as a root mean square over the rows.
    monte_carlo_error: float = np.nan


def watch(fitted: Fitted, features: Features, positions: np.ndarray) -> Watched:
    chosen, shape = evenly_spaced(len(features), MOST_ROWS), fitted.posterior.draws.shape[:2]

    def summarise(mixture: Mixture, rows: slice) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | float]:
        can_tell = fitted.posterior.has_chains and shape[0] * shape[1] > 1
        return *mixture.watched(), mixture.monte_carlo_variance(shape[0]) if can_tell else np.nan

    predictions, sigmas, variances = zip(*fitted.map_mixtures(features.rows(chosen), summarise))
    sigma = None if sigmas[0] is None else (mean := np.hstack(sigmas).mean(axis=1)).reshape(shape + mean.shape[1:])
    prediction = np.hstack(predictions).reshape(*shape, -1).astype(np.float32)
    return Watched(positions[chosen], prediction, sigma, float(np.sqrt(np.concatenate(variances, axis=None).mean())))


def distance(fast: Watched, exact: Watched) -> tuple[float, float]:
    """How far one fit's predictions are from another's, in the other's sds, and the ratio of their sds.

    Both are medians over the rows.
    """
    means, sds = zip(*((own.prediction.mean(axis=(0, 1)), own.prediction.std(axis=(0, 1))) for own in (fast, exact)))
    return float(np.median(np.abs(means[0] - means[1]) / sds[1])), float(np.median(sds[0] / sds[1]))

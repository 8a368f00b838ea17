"""The predictions whose convergence is checked: those for a spread of training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bnnbench.model.fitted import Fitted
from bnnbench.model.predictive import ClassMixture, NumberMixture

MOST_ROWS = 100


@dataclass(frozen=True)
class Watched:
    """On the model's standardised scale. It holds no feature or target of any row."""

    rows: np.ndarray  # positions in the user's training table
    prediction: np.ndarray  # (chain, draw, row): the mean, or the log odds of the row's likeliest class
    sigma: np.ndarray | None  # (chain, draw): the noise's scale, averaged over the rows


def evenly_spaced(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def watch(fitted: Fitted, x: np.ndarray, positions: np.ndarray) -> Watched:
    def summarise(mixture: Any, rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(mixture, ClassMixture):
            likeliest = mixture.probabilities().mean(axis=0).argmax(axis=1)
            is_likeliest = np.arange(mixture.logits.shape[1])[:, None] == likeliest
            others = special.logsumexp(np.where(is_likeliest, -np.inf, mixture.logits), axis=1)
            return (mixture.logits * is_likeliest).sum(axis=1) - others, None
        has_sigma = isinstance(mixture, NumberMixture)
        return mixture.centre, np.broadcast_to(mixture.sigma, mixture.centre.shape) if has_sigma else None

    chosen, shape = evenly_spaced(len(x), MOST_ROWS), fitted.posterior.draws.shape[:2]
    predictions, sigmas = zip(*fitted.map_mixtures(x[chosen], summarise))
    sigma = None if sigmas[0] is None else np.hstack(sigmas).mean(axis=1).reshape(shape)
    return Watched(positions[chosen], np.hstack(predictions).reshape(*shape, -1).astype(np.float32), sigma)

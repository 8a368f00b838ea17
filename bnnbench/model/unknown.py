"""Cells that training cannot speak for: a new level, or a blank. Each posterior draw sees another plausible value.

A draw's value is the same for every row. So its effect is one more weight, on a feature that marks the
unknown cells, and predictions stay deterministic and independent of the other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnnbench.model.data import Features, Inputs
from bnnbench.model.model import Model
from bnnbench.model.terms.levels import Levels
from bnnbench.model.terms.linear import Linear


@dataclass(frozen=True)
class StandIns:
    x: np.ndarray  # (draw, feature)
    x_linear: np.ndarray | None
    level_scores: np.ndarray  # (draw, factor): a new level's effect, in sds between the known levels


def with_new_levels(model: Model, applied: Sequence[np.ndarray], stand_ins: StandIns) -> list[np.ndarray]:
    """The layers, with one more level for each factor after all the known ones."""
    layers = list(applied)
    if isinstance(term := model.terms[-1], Levels):
        by_factor = np.split(layers[-1].reshape(len(layers[-1]), -1, term.n_outputs), np.cumsum(term.counts)[:-1], 1)
        new = []
        for effects, score in zip(by_factor, stand_ins.level_scores.T):
            # The first output gets evenly spread scores. Turning them round gives the others their own.
            scores = np.column_stack([np.roll(score, output) for output in range(term.n_outputs)])
            new.append(effects.mean(axis=1) + effects.std(axis=1, ddof=1) * scores)
        layers[-1] = np.hstack([layers[-1], *new])
    return layers


def filled_in(
    model: Model, applied: Sequence[np.ndarray], features: Features, stand_ins: StandIns
) -> tuple[list[np.ndarray], Features]:
    """Layers and features with nothing unknown. `applied` comes from `with_new_levels`."""
    layers: list[np.ndarray] = []
    for term, (first, *rest) in zip(model.terms, model.by_term(applied)):
        width = term.layers[0].shape[1]
        if isinstance(term, Levels):
            assert features.level is not None
            new_levels = sum(term.counts) + np.arange(len(term.counts))
            features = replace(features, level=np.where(features.level < 0, new_levels, features.level))
        elif isinstance(term, Linear):
            assert features.x_linear is not None and stand_ins.x_linear is not None
            first, inputs = _marked(first, width, features.x_linear, stand_ins.x_linear)
            features = replace(features, x_linear=inputs)
        else:
            first, inputs = _marked(first, width, features.x, stand_ins.x)
            features = replace(features, x=inputs)
        layers += first, *rest
    return layers, features


def _marked(weights: np.ndarray, width: int, inputs: Inputs, stand_ins: np.ndarray) -> tuple[np.ndarray, Inputs]:
    is_unknown, layer = np.isnan(inputs.matrix), weights.reshape(len(weights), -1, width)
    which = np.flatnonzero(is_unknown.any(axis=0))
    layer = np.concatenate([layer[:, which] * stand_ins[:, which, None], layer], axis=1)
    return layer.reshape(len(layer), -1), Inputs(
        np.hstack([is_unknown[:, which], np.where(is_unknown, 0, inputs.matrix)])
    )

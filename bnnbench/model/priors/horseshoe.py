"""The regularised horseshoe (Piironen and Vehtari 2017): most columns are all but switched off, and a few are free."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bnnbench.model.blocks import Block, Law, Normal
from bnnbench.model.data import Data
from bnnbench.model.maths import Maths
from bnnbench.model.priors.hierarchical import Hierarchical
from bnnbench.model.terms.linear import Linear
from bnnbench.model.terms.term import StanData, Term

_EXPECTED_COLUMNS = 5  # that matter, before the data speak
_WOKEN_SD = 0.7  # where a chosen column's weights start. The slab's own sd is 1.
_SCREENED_ROWS, _MOST_CHOSEN = 5000, 50


class _LogScales(Law):
    """The log of a half-Cauchy(0, 1) for each group of features, and Normal(0, 1) for the rest."""

    def __init__(self, is_group: np.ndarray) -> None:
        self._is_group = is_group

    def log_density(self, xp: Maths, values: np.ndarray) -> np.ndarray:
        by_group = values - xp.softplus(2 * values)
        return xp.if_positive(xp.constant(self._is_group), by_group, Normal().log_density(xp, values))

    def sample(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        return np.where(self._is_group, np.log(np.abs(random.standard_cauchy(shape))), random.standard_normal(shape))


class Horseshoe(Hierarchical):
    """A group's sd is t / sqrt(1 + t^2), where t is `sparse_scale` times its layer's scale and its own."""

    name = "horseshoe"

    def __init__(self, terms: Sequence[Term], sparse_scale: float) -> None:
        super().__init__(terms)
        self._sparse_scale = sparse_scale

    @classmethod
    def options_for(cls, data: Data) -> dict[str, float]:
        n_groups = len(data.features.x.groups)
        expected = min(_EXPECTED_COLUMNS, n_groups / 2)
        return {"sparse_scale": expected / (n_groups - expected) / math.sqrt(data.weight.sum())}

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        is_group = np.zeros(self.n_scales)
        is_group[[run.log_scales[1] for run in self.runs if run.is_group]] = 1
        return (Block("log_scales", (self.n_scales,), _LogScales(is_group)),)

    def held_scales(self, data: Data, looseness: float = 1.0, output_size: float = 1.0) -> np.ndarray:
        """No sampler would find a few columns among a thousand from a start with all of them off. So a greedy
        search on a linear model chooses those that start switched on."""
        log_scales = super().held_scales(data, looseness, output_size)
        some = data.rows(slice(None, None, 1 + len(data) // _SCREENED_ROWS))
        groups, response = (run for run in self.runs if run.is_group), some.target.response
        for term in self.terms:
            inputs = some.features.x_linear if isinstance(term, Linear) else some.features.x
            if inputs is not None and not term.layers[0].spreads:
                chosen = np.repeat(np.arange(len(inputs.groups)), inputs.groups)[_choose(inputs.matrix, response)]
                for place, run in zip(range(len(inputs.groups)), groups):
                    layer, own = run.log_scales
                    log_scales[own] = (place in chosen) * (math.log(_WOKEN_SD / self._sparse_scale) - log_scales[layer])
        return log_scales

    def run_scales(self, xp: Maths, log_scales: np.ndarray) -> np.ndarray:
        logs = xp.mix(log_scales, self.membership)
        regularised = xp.exp(-0.5 * xp.softplus(-2 * (logs + math.log(self._sparse_scale))))
        return xp.if_positive(xp.constant(self._is_group), regularised, xp.constant(self.sizes) * xp.exp(logs))

    def scale_places(self) -> None:
        """The slab bends the way in which a weight follows its scales."""

    def stan_data(self) -> StanData:
        return super().stan_data() | {"sparse_scale": self._sparse_scale}

    @cached_property
    def _is_group(self) -> np.ndarray:
        return np.array([run.is_group for run in self.runs], float)


def _choose(x: np.ndarray, response: np.ndarray) -> list[int]:
    """Forward selection, for as long as a feature explains more than the best of so many would by chance."""
    x, residual, chosen = x - x.mean(axis=0), response - response.mean(axis=0), []
    least = 1e-9 * (x**2).sum(axis=0) + 1e-300
    for taken in range(min(_MOST_CHOSEN, len(x) // 4)):
        sizes = np.maximum((x**2).sum(axis=0), least)
        gains = ((x.T @ residual) ** 2 / ((residual**2).sum(axis=0) + 1e-300)).max(axis=1) / sizes
        if (len(x) - taken - 1) * gains[best := int(gains.argmax())] < 2 * math.log(2 * x.shape[1]):
            break
        direction = x[:, best] / math.sqrt(sizes[best])
        x, residual = (values - np.outer(direction, direction @ values) for values in (x, residual))
        chosen.append(best)
    return chosen

"""A learned scale for each layer, and another for each group of features. Stored weights are Normal(0, 1)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bnnbench.model.blocks import Block
from bnnbench.model.data import Data
from bnnbench.model.maths import Maths
from bnnbench.model.priors.standard import Prior, chosen_for_stan
from bnnbench.model.terms.term import Layer, StanData, Term

_OUTPUT_BIAS_SD = 3.0  # fixed, so that a base rate stays free while the weights shrink
_SAMPLED_ROWS, _SMALLEST_SQUARE = 1000, 0.01  # for the features' typical size


@dataclass(frozen=True)
class Run:
    """Neighbouring weights that have one scale: `size` times the exponentials of some log scales."""

    length: int
    size: float
    log_scales: tuple[int, ...]

    @property
    def is_group(self) -> bool:
        """Whether it has its layer's scale and then its own."""
        return len(self.log_scales) == 2


class Hierarchical(Prior):
    """For each term in turn, the log scales are its layers' and then its groups'.

    `chosen` gives a (feature, mean, sd) for each coefficient of a logistic regression that has a prior of its own.
    """

    name = "hierarchical"
    stan_code = 3
    learns_columns = True

    def __init__(self, terms: Sequence[Term], chosen: Sequence[Sequence[float]] = ()) -> None:
        super().__init__(terms)
        self.runs: list[Run] = []
        self.n_scales, self._chosen = 0, chosen
        self._layer_scales: dict[int, Layer] = {}
        for term in terms:
            shared = {self._new_scale(): layer for layer in term.layers if not layer.spreads}
            self._layer_scales |= shared
            for layer, place in zip(term.layers, [*shared, None]):
                self.runs += self._runs_of(layer, () if place is None else (place,))
        self._shift = np.zeros(self.n_weights) if chosen else None
        for feature, mean, sd in chosen:
            assert self._shift is not None
            self.runs[np.searchsorted(np.cumsum(terms[0].layers[0].groups), feature, "right")] = Run(1, sd, ())
            self._shift[int(feature)] = mean / sd

    def _new_scale(self) -> int:
        self.n_scales += 1
        return self.n_scales - 1

    def _runs_of(self, layer: Layer, shared: tuple[int, ...]) -> Iterator[Run]:
        width, size = layer.shape[1], layer.fan_in**-0.5
        for rows, own_size in zip(layer.groups, layer.spreads or [size] * len(layer.groups)):
            yield Run(rows * width, own_size, (*shared, self._new_scale()))
        if not layer.groups:
            yield Run(layer.fan_in * width, size, shared)
        if layer.has_bias:
            yield Run(width, _OUTPUT_BIAS_SD, ()) if layer.is_output else Run(width, 1.0, shared)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return (Block("log_scales", (self.n_scales,)),)

    def held_scales(self, data: Data, looseness: float = 1.0, output_size: float = 1.0) -> np.ndarray:
        log_scales = np.zeros(self.n_scales)
        for place, layer in self._layer_scales.items():
            ends_network = layer.is_output and not layer.groups
            log_scales[place] = math.log(layer.held_gain * looseness * (output_size if ends_network else 1))
        # Dividing by sqrt(fan-in) expects features of size 1, and those on a shared scale are smaller.
        if (x := data.features.x.values[:: 1 + len(data) // _SAMPLED_ROWS]).size:
            log_scales[0] -= 0.5 * math.log(np.clip(np.mean(x**2), _SMALLEST_SQUARE, 1))
        return log_scales

    def applied(self, xp: Maths, stored: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
        shifted = stored if self._shift is None else stored + xp.constant(self._shift)
        return xp.scale_runs(shifted, self.run_scales(xp, log_scales), self._lengths)

    def run_scales(self, xp: Maths, log_scales: np.ndarray) -> np.ndarray:
        return xp.constant(self.sizes) * xp.exp(xp.mix(log_scales, self.membership))

    def scale_places(self) -> np.ndarray | None:
        places = [(*run.log_scales, self.n_scales, self.n_scales)[:2] for run in self.runs]
        return np.repeat(np.transpose(places), self._lengths, axis=1)

    def stan_data(self) -> StanData:
        return super().stan_data() | chosen_for_stan(self._chosen)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([run.length for run in self.runs])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([run.size for run in self.runs])

    @cached_property
    def membership(self) -> sparse.coo_array:
        """Which log scales each run has."""
        pairs = [(scale, place) for place, run in enumerate(self.runs) for scale in run.log_scales]
        places = np.array(pairs, int).reshape(-1, 2).T
        return sparse.coo_array((np.ones(len(pairs)), places), shape=(self.n_scales, len(self.runs)))

"""Normal(0, 1) on every weight and bias: the `standard` prior, and the base of the others."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from bnnbench.model.blocks import Block, Law, LogOfHalfNormal, Normal
from bnnbench.model.data import Data
from bnnbench.model.maths import Maths
from bnnbench.model.terms.term import StanData, Term


class Prior:
    """Weights are stored in one form and applied in another, by way of the log scales. All are (draw, value)."""

    name: ClassVar[str] = "standard"
    stan_code: ClassVar[int] = 1
    learns_columns: ClassVar[bool] = False  # whether each column has a scale, as knots and levels need
    sigma: ClassVar[Law] = LogOfHalfNormal()  # for the noise

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms
        self.n_weights = sum(layer.size for term in terms for layer in term.layers)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The log scales."""
        return ()

    @classmethod
    def options_for(cls, data: Data) -> dict[str, float]:
        """Any further arguments that follow from the data."""
        return {}

    def held_scales(self, data: Data, looseness: float = 1.0, output_size: float = 1.0) -> np.ndarray:
        """The log scales at which optimisers hold this prior. Only one with a scale for each layer can vary them."""
        return np.concatenate([np.empty(0), *(np.full(block.size, block.start) for block in self.blocks)])

    def applied(self, xp: Maths, stored: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
        return stored

    def log_density(self, xp: Maths, stored: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
        """Of each stored weight, given the scales."""
        return Normal().log_density(xp, stored)

    def stored_sd(self, log_scales: np.ndarray) -> np.ndarray:
        """That of every stored weight, as (draw, 1)."""
        return np.ones((len(log_scales), 1))

    def scale_places(self) -> np.ndarray | None:
        """As (2, weight): the log scales whose sum multiplies each stored weight, with one past the last for none."""
        return None

    def stan_data(self) -> StanData:
        return {"prior": self.stan_code, "sparse_scale": 0, **chosen_for_stan([])}


def chosen_for_stan(chosen: Sequence[Sequence[float]]) -> StanData:
    features, means, sds = np.reshape(chosen, (-1, 3)).T
    return {"n_chosen": len(chosen), "chosen": features.astype(int) + 1, "chosen_mean": means, "chosen_sd": sds}

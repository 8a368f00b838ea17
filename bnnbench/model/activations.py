"""What a hidden unit does to its input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bnnbench.model.maths import Maths


@dataclass(frozen=True)
class Activation:
    stan_code: int
    apply: Callable[[Maths, np.ndarray], np.ndarray]
    gain: float  # on the weights, to keep a signal's size from layer to layer
    offset: bool = False  # whether units average 1/2 and pass on a quarter of their signal, so that deep ones can die


ACTIVATIONS = {
    "logistic": Activation(1, lambda xp, z: 0.5 + 0.5 * xp.tanh(0.5 * z), gain=2.0, offset=True),
    "tanh": Activation(2, lambda xp, z: xp.tanh(z), gain=1.0),
    "relu": Activation(3, lambda xp, z: xp.if_positive(z, z, 0.0), gain=1.4),
}

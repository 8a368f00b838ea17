"""From an estimator's options to a checked network."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.likelihoods import Likelihood
from bnnbench.model.network import Network
from bnnbench.model.priors import PRIORS
from bnnbench.runtime.errors import check_choice, check_count

MOST_WEIGHTS, MOST_LAYERS = 5_000_000, 16


def default_hidden(n_rows: int) -> tuple[int, ...]:
    """More rows can support more layers and units."""
    if n_rows < 2000:
        return (16,) if n_rows < 100 else (16, 16)
    return (32, 32, 32) if n_rows < 20_000 else (64, 64, 64)


def hidden_widths(hidden: int | Sequence[int] | str, n_rows: int) -> tuple[int, ...]:
    if isinstance(hidden, str) and hidden == "auto":
        return default_hidden(n_rows)
    widths: list[Any] = list(np.atleast_1d(np.asarray(hidden, dtype=object)))
    if not 1 <= len(widths) <= MOST_LAYERS:
        raise ValueError(f"hidden must give the widths of 1 to {MOST_LAYERS} layers, such as (16, 16), not {hidden!r}.")
    for width in widths:
        check_count("Each width in hidden", width)
    return tuple(map(int, widths))


def make_network(
    n_inputs: int,
    hidden: tuple[int, ...],
    likelihood: Likelihood,
    activation: str,
    prior: str,
    ordered_biases: bool,
) -> Network:
    check_choice("activation", activation, ACTIVATIONS)
    check_choice("prior", prior, PRIORS)
    check_choice("ordered_biases", ordered_biases, (True, False))
    network = Network(n_inputs, hidden, likelihood, activation, prior, bool(ordered_biases))
    if network.n_weights > MOST_WEIGHTS:
        raise ValueError(f"{network.n_weights:,} weights are past the limit of {MOST_WEIGHTS:,}. Use narrower layers.")
    return network

"""What every method returns, and the network's outputs under it in blocks of bounded memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np

from bnnbench.model.network import Network
from bnnbench.runtime.threads import one_blas_thread

T = TypeVar("T")

# exact: Markov chains that target the posterior. biased: chains that miss it by their step size.
# approximation: draws from something simpler. point: one or more modes, with no spread of their own.
Kind = Literal["exact", "biased", "approximation", "point"]

_BLOCK_OUTPUTS, _BLOCK_UNITS = 2**18, 2**16  # values held at once; the units stay in the cache


@dataclass(frozen=True)
class Posterior:
    """Draws shaped (chain, draw, parameter), with the facts of the run."""

    draws: np.ndarray
    method: str
    kind: Kind
    log_density: np.ndarray | None = None  # (chain, draw), where the method works it out
    divergent: np.ndarray | None = None  # (chain, draw)
    cut_short: bool = False
    notes: tuple[str, ...] = ()
    facts: dict[str, float] = field(default_factory=dict)
    checkpoints: dict[int, np.ndarray] = field(default_factory=dict)  # step: the draws as they stood

    @property
    def has_chains(self) -> bool:
        return self.kind in ("exact", "biased")

    @property
    def remarks(self) -> tuple[str, ...]:
        return (*("The fit was cut short by its time limit.",) * self.cut_short, *self.notes)

    @property
    def flat(self) -> np.ndarray:
        return self.draws.reshape(-1, self.draws.shape[-1])


def map_outputs(
    network: Network, theta: np.ndarray, x: np.ndarray, use: Callable[[np.ndarray, slice], T], n_jobs: int = 1
) -> list[T]:
    """`use(outputs, rows)` for each block of rows, where outputs are (draw, output, row).

    In float64, so that a row gets the same answer whichever rows come with it.
    """
    layers, _ = network.scaled_layers(np, theta.astype(float))
    n_rows = int(np.clip(_BLOCK_OUTPUTS // (len(theta) * network.sizes[-1]), 32, 2048))

    def block(start: int) -> T:
        rows = slice(start, min(start + n_rows, len(x)))
        inputs = np.ones((network.n_inputs + 1, rows.stop - start))
        inputs[:-1] = x[rows].T
        n_draws = min(len(theta), max(1, _BLOCK_UNITS // (inputs.shape[1] * sum(network.sizes[1:]))))
        units = [np.ones((n_draws, width + 1, inputs.shape[1])) for width in network.hidden]
        outputs = np.empty((len(theta), network.sizes[-1], inputs.shape[1]))
        for first in range(0, len(theta), n_draws):
            some = [layer[first : first + n_draws] for layer in layers]
            room = [filled[: len(some[0])] for filled in units]
            outputs[first : first + n_draws] = network.forward(np, some, inputs, room)
        return use(outputs, rows)

    starts = range(0, len(x), n_rows)
    if len(starts) < 2:
        return [block(start) for start in starts]
    with one_blas_thread(), ThreadPoolExecutor(n_jobs) as threads:
        return list(threads.map(block, starts))

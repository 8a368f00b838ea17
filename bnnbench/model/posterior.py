"""What every method returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from bnnbench.model.data import evenly_spaced

# exact: Markov chains that target the posterior. biased: chains that miss it by their step size.
# approximation: draws from something simpler. point: one or more modes, with no spread of their own.
Kind = Literal["exact", "biased", "approximation", "point"]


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
    facts: dict[str, float] = field(default_factory=dict)  # for people to read; no code depends on them
    checkpoints: dict[int, np.ndarray] = field(default_factory=dict)  # step: the draws as they stood
    statistics: dict[str, np.ndarray] = field(default_factory=dict)  # (chain, draw), by ArviZ's names
    states: dict[str, np.ndarray] = field(default_factory=dict)  # (chain, ...): what a sampler needs to go on
    steps: int = 0  # that each chain has taken
    extensions: int = 0  # how often the user has carried these chains on
    is_improving: bool = False  # whether the fit to the training rows was still rising when the run ended
    seconds: float = 0.0
    compile_seconds: float = 0.0

    @property
    def has_chains(self) -> bool:
        return self.kind in ("exact", "biased")

    @property
    def remarks(self) -> tuple[str, ...]:
        return (*("The fit was cut short by its time limit.",) * self.cut_short, *self.notes)

    @property
    def flat(self) -> np.ndarray:
        return self.draws.reshape(-1, self.draws.shape[-1])

    def followed_by(self, later: "Posterior") -> "Posterior":
        """`later`, with these draws before its own."""
        return later._by_draw(lambda own, other: np.concatenate([other, own], axis=1), self)

    def thinned(self, count: int) -> "Posterior":
        """To so many draws a chain, or fewer."""
        return self._by_draw(lambda own, other: own[:, evenly_spaced(own.shape[1], count)], self)

    def _by_draw(self, change: Callable[[np.ndarray, np.ndarray], np.ndarray], other: "Posterior") -> "Posterior":
        arrays = {
            name: change(own, getattr(other, name))
            for name in ("draws", "log_density", "divergent")
            if (own := getattr(self, name)) is not None
        }
        statistics = {name: change(own, other.statistics[name]) for name, own in self.statistics.items()}
        return replace(self, **arrays, statistics=statistics)  # type: ignore[arg-type]

"""What a method is: frozen options, and `fit`, which turns a problem into a posterior."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from enum import IntEnum, auto
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from bnnbench.model.model import Problem
from bnnbench.model.posterior import Kind, Posterior
from bnnbench.runtime.errors import check_choice, check_count, check_positive

T = TypeVar("T")


class Purpose(IntEnum):
    """What random numbers are for. Each purpose has its own, so that adding one disturbs no other."""

    STARTS = auto()
    CHAINS = auto()
    MINIBATCHES = auto()
    HELD_OUT = auto()
    STAN = auto()
    PATHS = auto()


@dataclass(frozen=True)
class Run:
    """The circumstances of one fit."""

    seed: int = 0
    n_jobs: int = 1
    verbose: bool | None = False
    deadline: float | None = None  # a time.time()
    device: str = "cpu"
    output_dir: Path | None = None
    scheduler: str | None = None

    def random(self, purpose: Purpose, *more: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, *more])

    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else max(self.deadline - time.time(), 1e-3)

    def delayed(self, seconds: float) -> "Run":
        """A one-off compile does not count against a time limit."""
        return replace(self, deadline=self.deadline and self.deadline + seconds)


@dataclass(frozen=True)
class Method(ABC):
    """Options left as None are chosen from the problem's size by `for_problem`."""

    name: ClassVar[str]
    kind: ClassVar[Kind]
    _LEAST: ClassVar[dict[str, int]] = {}  # whole-number options whose least value is not 1

    def __post_init__(self) -> None:
        for option in fields(self):
            label, value = f"{type(self).__name__}'s {option.name}", getattr(self, option.name)
            if value is not None and option.type in (int, int | None):
                check_count(label, value, self._LEAST.get(option.name, 1))
            elif value is not None and option.type in (float, float | None):
                check_positive(label, value)

    def with_options(self, **options: object) -> Self:
        for name in options:
            check_choice(f"option of {self.name}", name, [option.name for option in fields(self)])
        return replace(self, **options)

    def for_problem(self, problem: Problem) -> "Method":
        """These options with the Nones filled in. Raises ValueError if the problem is too large."""
        return self

    def as_run(self, posterior: Posterior) -> "Method":
        """These options, with any that the run itself decided."""
        return self

    @abstractmethod
    def fit(self, problem: Problem, run: Run) -> Posterior:
        """Called on the result of `for_problem`."""

    def extend(self, problem: Problem, earlier: Posterior, run: Run) -> Posterior:
        """Go on from where an earlier posterior's chains stopped."""
        raise ValueError(f"{self.name} has no chains to carry on. Use extend(method='mclmc') or method='nuts'.")

    def _posterior(self, draws: np.ndarray, **facts: Any) -> Posterior:
        return Posterior(draws.astype(np.float32), self.name, self.kind, **facts)


def given(value: T | None, default: T) -> T:
    return default if value is None else value

"""What a method is: frozen options, and `fit`, which turns a problem into a posterior."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bnnbench.model.network import Problem
from bnnbench.model.posterior import Kind, Posterior
from bnnbench.runtime.errors import check_count, check_positive

MOST_STORED_VALUES = 500_000_000  # draws x parameters: 2 GB


@dataclass(frozen=True)
class Run:
    """The circumstances of one fit."""

    seed: int = 0
    n_jobs: int = 1
    verbose: bool | None = False
    deadline: float | None = None  # a time.time()
    device: str = "cpu"
    output_dir: Path | None = None

    def random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else max(self.deadline - time.time(), 1e-3)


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

    def for_problem(self, problem: Problem) -> "Method":
        """These options with every None filled in. Raises ValueError if the problem is too large."""
        return self

    @abstractmethod
    def fit(self, problem: Problem, run: Run) -> Posterior:
        """Called on the result of `for_problem`."""

    def _posterior(self, draws: np.ndarray, **facts: Any) -> Posterior:
        return Posterior(draws.astype(np.float32), self.name, self.kind, **facts)


def given(value: Any, default: Any) -> Any:
    return default if value is None else value


def check_storage(problem: Problem, n_draws: int) -> None:
    if n_draws * problem.network.n_parameters > MOST_STORED_VALUES:
        raise ValueError(
            f"{n_draws:,} draws of {problem.network.n_parameters:,} parameters are past the limit of "
            f"{MOST_STORED_VALUES:,} stored values. Ask for fewer draws or a smaller network."
        )


def draws_to_keep(problem: Problem, most: int, least: int) -> int:
    """Fewer for a large network, whose draws are slow to predict from and large to save."""
    return int(np.clip(4_000_000 // problem.network.n_parameters, least, most))

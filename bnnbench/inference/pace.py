"""Running chains side by side, in stretches short enough for a progress bar, a time limit and Ctrl-C."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from bnnbench.engine.density import CompiledEngine, Engine
from bnnbench.inference.budgets import SECOND
from bnnbench.inference.protocol import Run
from bnnbench.model.model import Problem
from bnnbench.runtime.progress import Advance

T = TypeVar("T")
U = TypeVar("U")

_STRETCH = 0.02 * SECOND  # the work between two looks at the clock
_GRACE = 0.2  # this share of the time passes before a chain hurries, so that a slow first step does no harm


def open_engine(problem: Problem, device: str, batch_size: int | None = None) -> Engine:
    if device == "cpu":
        return CompiledEngine(problem, batch_size)
    from bnnbench.engine.autograd import TorchEngine

    return TorchEngine(problem, batch_size, device)


class Pace:
    """Deals out one chain's steps over the phases of a run, and cuts each phase short in proportion if time is."""

    def __init__(self, steps: int, step_cost: float, seconds: float, advance: Advance, stop: threading.Event) -> None:
        self._stretch = max(1, int(_STRETCH // step_cost))
        self._seconds_a_step = seconds / max(steps, 1)
        self._advance, self._stop = advance, stop
        self._began, self._dealt = time.monotonic(), 0
        self._grace = _GRACE * steps
        self.taken, self.cut_short = 0, False

    def phase(self, steps: int, one_of: int = 1) -> Iterator[tuple[int, float, float]]:
        """How many steps to take next, and the share of the phase that is done before and after them.

        However late, a phase takes some steps. So that many cannot overrun, one that is `one_of` a series
        then takes only its share of a stretch.
        """
        done = 0
        while done < steps:
            if self._stop.is_set():
                raise InterruptedError
            due = ((time.monotonic() - self._began) / self._seconds_a_step - self._grace) / (1 - _GRACE) - self._dealt
            is_late = self.cut_short or due > done
            count = min(max(1, self._stretch // one_of) if is_late else self._stretch, steps - done)
            reached = int(min(steps, max(done + count, due)))
            self.cut_short |= reached > done + count
            yield count, done / steps, reached / steps
            self._advance(reached - done)
            self.taken, done = self.taken + count, reached
        self._dealt += steps


def side_by_side(
    task: Callable[[T, Pace], U], chains: Sequence[T], steps: int, step_cost: float, run: Run, advance: Advance
) -> list[U]:
    """`task` for each chain, on threads. The engine releases the interpreter's lock while it works."""
    n_threads, stop = min(run.n_jobs if run.device == "cpu" else 1, len(chains)), threading.Event()
    seconds = run.seconds_left() / -(-len(chains) // n_threads)

    def paced(chain: T) -> U:
        return task(chain, Pace(steps, step_cost, seconds, advance, stop))

    if n_threads == 1:
        return list(map(paced, chains))
    with ThreadPoolExecutor(n_threads) as threads:
        try:
            return list(threads.map(paced, chains))
        finally:
            stop.set()

"""Running independent chains of the batched engine on all cores, within a time limit."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from bnnbench.inference.protocol import Run
from bnnbench.model.arrays import arrays_on
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem, row_cost
from bnnbench.runtime.progress import Advance, progress_bar
from bnnbench.runtime.threads import one_blas_thread
from bnnbench.runtime.workers import run_in_workers

_WORTH_A_WORKER = 4e9  # in units of row_cost: a few tenths of a second


class Schedule:
    """Shares a budget of steps among the phases of a run, and hurries them if time is short."""

    def __init__(self, steps: int, seconds: float, advance: Advance) -> None:
        self._seconds_per_step = seconds / max(steps, 1)
        self._advance = advance
        self.cut_short = False

    def phase(self, steps: int) -> Iterator[float]:
        """The share of the phase done after each step. The last is always 1."""
        began, done = time.monotonic(), 0.0
        for step in range(1, steps + 1):
            # The first fifth is free, so that a slow first step does not look like a slow run.
            by_clock = ((time.monotonic() - began) / (steps * self._seconds_per_step) - 0.2) / 0.8
            self.cut_short |= by_clock > step / steps
            done = min(1.0, max(step / steps, by_clock))
            yield done
            if step % 50 == 0:
                self._advance(50)
            if done == 1:
                break


@dataclass(frozen=True)
class Chains:
    """Named (chain, ...) results."""

    values: dict[str, np.ndarray]
    cut_short: bool


Sampler = Callable[[Engine, Schedule], dict[str, np.ndarray]]


def run_chains(
    sampler: Sampler,
    problem: Problem,
    run: Run,
    label: str,
    chains: int,
    steps: int,
    batch_size: int | None = None,
) -> Chains:
    """Run `sampler`, which must pickle, on groups of chains, and join its results."""
    rows = min(batch_size or problem.n_rows, problem.n_rows)
    work = chains * steps * rows * row_cost(problem.network)
    sizes = group_sizes(problem, run, chains, rows, least=2 if work > _WORTH_A_WORKER else 1)
    n_jobs = min(run.n_jobs, len(sizes)) if work > _WORTH_A_WORKER else 1
    seconds = run.seconds_left() / -(-len(sizes) // n_jobs)
    seeds = run.random(label).integers(2**63, size=len(sizes))
    tasks = [
        partial(_run_group, sampler, problem, run.device, size, int(seed), steps, batch_size, seconds)
        for size, seed in zip(sizes, seeds)
    ]
    with progress_bar(label, steps * len(sizes), run.verbose) as advance:
        if n_jobs > 1:
            groups = run_in_workers(tasks, n_jobs, advance)
        else:
            with one_blas_thread():
                groups = [task(advance) for task in tasks]
    joined = {}
    for name in groups[0].values:
        kept = min(group.values[name].shape[1] for group in groups)  # hurried groups keep fewer draws
        joined[name] = np.concatenate([group.values[name][:, -kept:] for group in groups])
    return Chains(joined, any(group.cut_short for group in groups))


def group_sizes(problem: Problem, run: Run, chains: int, rows: int, least: int) -> list[int]:
    """Groups big enough to hide Python's overhead. They ignore n_jobs, which so cannot change a result."""
    if run.device != "cpu":
        return [chains]
    wanted = max(least, chains * rows * row_cost(problem.network) // 8_000_000)
    # Logistic regression's time goes on reading the rows, which a group does once for all its chains.
    n_groups = min(chains if problem.network.hidden else 2, chains, 2 ** int(np.log2(wanted)))
    return [len(group) for group in np.array_split(np.arange(chains), n_groups)]


def _run_group(
    sampler: Sampler,
    problem: Problem,
    device: str,
    chains: int,
    seed: int,
    steps: int,
    batch_size: int | None,
    seconds: float,
    advance: Advance,
) -> Chains:
    schedule = Schedule(steps, seconds, advance)
    engine = Engine(problem, arrays_on(device, seed), chains, batch_size)
    with np.errstate(all="ignore"):  # samplers undo the steps that overflow
        return Chains(sampler(engine, schedule), schedule.cut_short)

"""What the methods that run in CmdStan share."""

import shutil
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bnnbench.inference.protocol import Method, Purpose, Run
from bnnbench.model.model import Model, Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.progress import progress_bar
from bnnbench.stan.build import build
from bnnbench.stan.coordinates import program_for
from bnnbench.stan.output import Output, move_chains, read_outputs
from bnnbench.stan.run import Call, run_calls, scratch_folder, write_json

# Stan keeps a value and an adjoint for each row and unit, a few times over: about 8 GB at this limit.
MOST_ROW_UNITS = 150_000_000
TEXT_COPIES = 4  # what a draw costs in memory on its way through text, against a stored one


class Session:
    """One fit's executable and scratch folder."""

    def __init__(self, executable: Callable[[], Path], scratch: Path, run: Run) -> None:
        began = time.time()
        self.executable, self.scratch = executable(), scratch
        self.run, self.cut_short, self._compile_seconds = run, False, 0.0
        self._random, self._count = run.random(Purpose.STAN), 0
        self.allow_for(time.time() - began)

    def allow_for(self, compile_seconds: float) -> None:
        self.run, self._compile_seconds = self.run.delayed(compile_seconds), self._compile_seconds + compile_seconds

    def write(self, values: dict[str, Any]) -> str:
        return write_json(self._new_path().with_suffix(".json"), values)

    def call(self, method: str, *, keep: bool = False, **arguments: Any) -> Call:
        """A seeded call. The one to `keep` writes to the user's output_dir, if there is one."""
        folder = self.run.output_dir if keep and self.run.output_dir else self._new_path()
        return Call(method, folder, {"seed": int(self._random.integers(2**31)), **arguments})

    def make(self, calls: Sequence[Call], label: str, iterations: int) -> list[list[Output]]:
        """Each call's outputs, which are missing or partial if time ran out."""
        with progress_bar(label, iterations, self.run.verbose) as advance:
            self.cut_short |= not run_calls(
                self.executable, calls, self.scratch, self.run.n_jobs, advance, self.run.deadline
            )
        return [read_outputs(call.folder) for call in calls]

    def sample(self, arguments: dict[str, Any], keep: bool, label: str) -> list[Output]:
        """NUTS's chains. Against a deadline they go in waves of `n_jobs`, each with its share of the time."""
        n_chains, run = arguments["chains"], self.run
        call, iterations = (
            self.call("sample", keep=keep, **arguments),
            arguments["iter_warmup"] + arguments["iter_sampling"],
        )
        if run.deadline is None or n_chains <= run.n_jobs:
            return self.make([call], label, n_chains * iterations)[0]
        outputs: list[Output] = []
        shutil.rmtree(call.folder, ignore_errors=True)  # it may hold an earlier round
        call.folder.mkdir(parents=True)
        for first in range(0, n_chains, run.n_jobs):
            wave = range(first, min(first + run.n_jobs, n_chains))
            own: dict[str, Any] = {
                name: value[first : wave.stop] for name, value in arguments.items() if isinstance(value, list)
            }
            own |= {"chains": len(wave), "chain_ids": [chain + 1 for chain in wave]}
            waves_left = -(-(n_chains - first) // run.n_jobs)
            self.run = replace(run, deadline=time.time() + run.seconds_left() / waves_left)
            part = Call("sample", self._new_path(), {**call.arguments, **own})
            outputs += self.make([part], label, len(wave) * iterations)[0]
            move_chains(part.folder, call.folder, first + 1)
        self.run = run
        return outputs

    def timed(self, posterior: Posterior) -> Posterior:
        return replace(posterior, compile_seconds=self._compile_seconds)

    def _new_path(self) -> Path:
        self._count += 1
        return self.scratch / str(self._count)


@contextmanager
def open_session(executable: Callable[[], Path], run: Run) -> Iterator[Session]:
    with scratch_folder() as scratch:
        yield Session(executable, scratch, run)


@dataclass(frozen=True)
class StanMethod(Method):
    stan_name: ClassVar[str]  # the CmdStanModel method

    def for_problem(self, problem: Problem) -> "StanMethod":
        if (size := problem.n_rows * _row_size(problem.model)) > MOST_ROW_UNITS:
            raise ValueError(
                f"Rows times units is {size:,}, past CmdStan's limit here of {MOST_ROW_UNITS:,}. "
                "Use method='sghmc' or 'svgd', which take minibatches."
            )
        return self

    def for_own_program(self) -> "StanMethod":
        """These options, with any defaults that differ where the engine cannot help."""
        return self

    def fit(self, problem: Problem, run: Run) -> Posterior:
        with open_session(lambda: build(program_for(problem.model)), run) as session:
            return session.timed(self.fit_in(session, problem))

    @abstractmethod
    def fit_in(self, session: Session, problem: Problem) -> Posterior: ...

    @abstractmethod
    def stan_arguments(self, run: Run) -> dict[str, Any]:
        """These options as cmdstanpy names them."""

    def draws_in(self, call: Call, outputs: list[Output]) -> list[Output]:
        """The rows of a finished call's outputs that are draws."""
        return outputs

    def collect(self, session: Session, outputs: list[Output], to_draws: Callable[[Output], np.ndarray]) -> Posterior:
        """The posterior in a call's outputs, one for each chain."""
        return Posterior(np.stack([to_draws(output) for output in outputs]), self.name, self.kind)

    @property
    def n_iterations(self) -> int:
        """The length of the progress bar."""
        return getattr(self, "iterations", 0)

    def _instead(self, theta: np.ndarray) -> Posterior:
        """The best points so far, when time ran out before there were any draws."""
        note = f"Time ran out before {self.name} gave a result, so these are its starting points."
        return Posterior(theta[None].astype(np.float32), self.name, "point", cut_short=True, notes=(note,))


def _row_size(model: Model) -> int:
    """The features and units that Stan holds for each row."""
    return sum(sum(layer.groups) + layer.shape[1] for layer in model.layers if not layer.spreads)

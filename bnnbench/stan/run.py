"""Running CmdStan's methods in a worker, and turning their failures into plain errors."""

import io
import logging
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np

from bnnbench.runtime.errors import FitError
from bnnbench.runtime.progress import Advance, ignore_progress
from bnnbench.runtime.workers import run_in_workers, temporary_root
from bnnbench.stan.data_file import write_json as write_json
from bnnbench.stan.output import Output, csv_files, read_outputs


@dataclass(frozen=True)
class Call:
    """One call of a `CmdStanModel` method. Its output goes to a folder of its own."""

    method: str
    folder: Path
    arguments: Mapping[str, Any]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bnnbench-", dir=temporary_root(), ignore_cleanup_errors=True) as name:
        yield Path(name)


def run_calls(
    executable: Path,
    calls: Sequence[Call],
    scratch: Path,
    n_jobs: int = 1,
    advance: Advance = ignore_progress,
    deadline: float | None = None,
) -> bool:
    """Make the calls, `n_jobs` at a time. False if the deadline stopped them first."""
    with ExitStack() as stack:
        task = partial(_make_calls, executable, [stack.enter_context(_staged(call, scratch)) for call in calls], n_jobs)
        try:
            run_in_workers([task], advance=advance, deadline=deadline, scratch=[scratch])
        except TimeoutError:
            return False
    return True


@contextmanager
def _staged(call: Call, scratch: Path) -> Iterator[Call]:
    """CmdStan splits a path at its commas, so output for such a folder goes elsewhere first."""
    if "," not in str(call.folder):
        yield call
        return
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        yield replace(call, folder=folder)
    finally:
        shutil.rmtree(call.folder, ignore_errors=True)  # it may hold an earlier attempt
        if folder.exists():
            shutil.move(folder, call.folder)


def generate(executable: Path, data: Mapping[str, Any], parameters: Output, seed: int) -> Output:
    """The program's generated quantities for each row of parameter values."""
    with scratch_folder() as scratch:
        draws, results = scratch / "draws.csv", scratch / "results"
        np.savetxt(draws, parameters.values, "%.17g", ",", header=",".join(parameters.columns), comments="")
        results.mkdir()
        # cmdstanpy would insist on the files of a whole fit, which a model does not keep.
        command = [
            str(executable),
            *("generate_quantities", f"fitted_params={draws}"),
            *("data", f"file={write_json(scratch / 'data.json', data)}"),
            *("random", f"seed={seed % 2**31}"),
            *("output", f"file={results / 'generated.csv'}", "sig_figs=12"),
        ]
        run_in_workers([partial(_run_command, command)], scratch=[scratch])
        return read_outputs(results)[0]


def _run_command(command: list[str], advance: Advance) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode or "Exception" in done.stdout + done.stderr:
        raise FitError(f"The program's generated quantities failed:\n{(done.stdout + done.stderr)[-600:]}")


def open_fit(folder: Path) -> Any:
    """The cmdstanpy fit whose files are in `folder`."""
    from bnnbench.stan.fits import read_fit

    return read_fit(folder)


class _IterationCounter(io.StringIO):
    """Stands in for the console, and counts the iterations that CmdStan reports there."""

    # "Iteration: 12 / 400" from NUTS; a table row that starts with the count from the others.
    _LINE = re.compile(r"(Chain \[\d+\] )?(?:Iteration:\s*(\d+)|\s*(\d+)\s+-?\d)")

    def __init__(self, advance: Advance) -> None:
        super().__init__()
        self._advance = advance
        self._reached: dict[object, int] = {}

    def write(self, text: str) -> int:
        if found := self._LINE.match(text):
            source, iteration = (found[1], get_ident()), int(found[2] or found[3])
            before = self._reached.get(source, 0)
            self._advance(iteration - before if iteration >= before else iteration)
            self._reached[source] = iteration
        return len(text)


class _KillWatch(logging.Handler):
    """cmdstanpy logs a killed chain at once, but raises only when the others finish. This ends them."""

    signal: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.signal is None and (found := re.search(r"error: code '-(\d+)'", record.getMessage())):
            self.signal = found[1]
        if self.signal is not None:
            import psutil

            for chain in psutil.Process().children():
                with suppress(psutil.Error):
                    chain.kill()


@cache
def _model_of(executable: Path) -> Any:
    """cmdstanpy would run the executable twice more for each call, to ask how it was built."""
    from cmdstanpy import CmdStanModel

    model: Any = CmdStanModel(exe_file=executable)
    model.exe_info = cache(model.exe_info)
    return model


def _make_calls(executable: Path, calls: Sequence[Call], n_jobs: int, advance: Advance) -> None:
    model, logger, watch = _model_of(executable), logging.getLogger("cmdstanpy"), _KillWatch()
    logger.disabled, logger.handlers = False, [watch]

    def make(call: Call) -> None:
        shutil.rmtree(call.folder, ignore_errors=True)  # it may hold an earlier attempt
        call.folder.mkdir(parents=True)
        try:
            getattr(model, call.method)(**call.arguments, output_dir=str(call.folder), show_console=True)
        except (RuntimeError, ValueError) as error:
            raise FitError(_explain(call, error, watch.signal)) from None
        if call.method == "variational":
            # CmdStan notes its step size only if it adapted it, and cmdstanpy cannot read a fit without the note.
            with csv_files(call.folder)[0].open("a") as output:
                output.write(f"# Stepsize adaptation was off.\n# eta = {call.arguments['eta']}\n")

    with redirect_stdout(_IterationCounter(advance)), ThreadPoolExecutor(n_jobs) as threads:
        list(threads.map(make, calls))


def _explain(call: Call, error: Exception, signal: str | None) -> str:
    if signal is not None:
        return f"A CmdStan process was killed by signal {signal}, perhaps for lack of memory or disk space."
    consoles = [path.read_text().strip().splitlines() for path in sorted(call.folder.glob("*stdout*"))]
    last_words = "\n".join(consoles[0][-4:]) if consoles else ""
    return f"CmdStan's {call.method} failed. {str(error)[:600]}\nIt last said:\n{last_words}"

"""Running a grid of jobs, here or on a Dask cluster. A failure is a row, and a stopped run resumes."""

import hashlib
import inspect
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import orjson

from bnnbench.inference.cluster import connected
from bnnbench.runtime.files import replacing
from bnnbench.runtime.progress import progress_bar
from bnnbench.stan.build import STAN_MODELS, flat_source, program_path

Record = dict[str, Any]

_LIBRARIES = ("bnnbench", "cmdstanpy", "numba", "numpy", "scipy", "pandas", "scikit-learn", "arviz-stats")
# The code that can change a score. Editing a report or a command does not redo finished fits.
_FITTING_CODE = (
    "model",
    "engine",
    "features",
    "stan",
    "inference",
    "tables",
    "diagnostics",
    "estimators",
    "comparison",
    "datasets",
)


@dataclass(frozen=True)
class Job:
    """`function(*arguments)` returns a dict that JSON can hold. `labels` name its row."""

    labels: Record
    function: Callable[..., Record]
    arguments: tuple[Any, ...]

    def key(self) -> str:
        """Changes with the data, the settings, any Stan file among them, the code and the libraries."""
        files = [getattr(argument, "stan_file", None) for argument in self.arguments]
        script = Path(inspect.getfile(self.function)).read_bytes()
        programs = [_program(file) for file in files if file]
        return joblib.hash((self.function.__name__, script, self.arguments, programs, _code_version()))


def run_jobs(
    jobs: Sequence[Job], out: str | os.PathLike[str] | None = None, scheduler: str | None = None
) -> list[Record]:
    """A record per job, in order, with its labels and an "error" that is "" if it succeeded.

    Successes are kept in the folder `out`, and found there by later runs. Local jobs take turns,
    each with all the cores, so that their times mean something.
    """
    paths = {}
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        paths = {place: Path(out, f"{job.key()}.json") for place, job in enumerate(jobs)}
    done = {place: orjson.loads(path.read_bytes()) for place, path in paths.items() if path.is_file()}
    waiting = {place: job for place, job in enumerate(jobs) if place not in done}
    results = (
        _on_cluster(waiting, scheduler) if scheduler else ((place, _attempt(job)) for place, job in waiting.items())
    )
    with progress_bar("Fits", len(waiting), None) as advance:
        for place, record in results:
            # Through JSON even when not kept, so that a resumed run cannot differ from a fresh one.
            text = orjson.dumps(record, default=lambda values: values.tolist())
            done[place] = orjson.loads(text)
            if paths and not record["error"]:
                with replacing(paths[place]) as partial:
                    partial.write_bytes(text)
            advance(1)
    return [{**job.labels, **done[place]} for place, job in enumerate(jobs)]


def _attempt(job: Job) -> Record:
    try:
        with warnings.catch_warnings(action="ignore"):  # a fit's cautions are in its record
            return {**job.function(*job.arguments), "error": "", "environment": environment()}
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Record:
    return {"error": f"{type(error).__name__}: {error}"}


def _on_cluster(jobs: dict[int, Job], address: str) -> Iterator[tuple[int, Record]]:
    """The scheduler reruns a lost worker's jobs. Each worker builds its own executables."""
    with connected(address) as client:
        from distributed import as_completed

        places = {client.submit(_attempt, job, pure=False): place for place, job in jobs.items()}
        for future in as_completed(places, loop=client.loop):
            try:
                yield places[future], future.result()
            except Exception as error:  # the job itself kept killing its workers
                yield places[future], _failure(error)


@cache
def environment() -> Record:
    """The versions and hardware behind a result."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "python": platform.python_version(),
        **{library: version(library) for library in _LIBRARIES},
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": named[1] if named else platform.processor(),
        "cores": joblib.cpu_count(),
    }


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    sources = [path for folder in _FITTING_CODE for path in sorted((package / folder).rglob("*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*sources, *sorted(STAN_MODELS.glob("*.stan"))]))
    return digest.hexdigest() + repr([version(library) for library in _LIBRARIES])


def _program(path: str | os.PathLike[str]) -> str:
    try:
        return flat_source(program_path(path))
    except ValueError as error:  # the job will fail the same way, as a row
        return str(error)

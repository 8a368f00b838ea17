"""Worker processes, each with its own environment and process group.

A general pool will not do: a worker starts compilers and chains, and those must all end on
Ctrl-C, at a deadline, or when the user's process is killed.
"""

import atexit
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from bnnbench.runtime.errors import FitError, ToolchainError, check_count
from bnnbench.runtime.progress import Advance, ignore_progress

T = TypeVar("T")

_ENVIRONMENT = {
    # One thread each: threaded BLAS sums in another order, and n_jobs must not change a result.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Otherwise glibc returns each gradient's large arrays to the kernel and faults them back in.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


def count_jobs(n_jobs: int | None) -> int:
    """The cores to use. None and -1 mean all that this process may; -2 all but one."""
    if n_jobs is not None and not (isinstance(n_jobs, int) and n_jobs < 0):
        check_count("n_jobs", n_jobs)
        return n_jobs
    import joblib

    cores = joblib.cpu_count()
    # joblib and Dask tell their workers their share of the machine this way.
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        cores = min(cores, int(share))
    return max(1, cores + 1 + (n_jobs or -1))


def check_posix() -> None:
    """Only workers, which run CmdStan and its compiler, need this."""
    if not hasattr(os, "killpg"):
        raise ToolchainError(
            "Methods that run in Stan need Linux or macOS; on Windows, run Python under WSL. "
            "method='mclmc', predicting and saving work anywhere."
        )


def temporary_root() -> str:
    """Where CmdStan's files and make's may go: one splits a path at commas, and the other at spaces."""
    return "/tmp" if {",", " "} & set(tempfile.gettempdir()) else tempfile.gettempdir()


def _inheritance() -> tuple[object, ...]:
    """What a child process takes from this one as it starts. The environment is sent with each task instead."""
    import resource

    os.umask(mask := os.umask(0o077))  # it can be read only by setting it
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name.startswith("RLIMIT_")]
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    errors = None
    with suppress(OSError):
        errors = os.fstat(2).st_dev, os.fstat(2).st_ino
    priority = os.getpriority(os.PRIO_PROCESS, 0)
    return mask, limits, cores, errors, priority, os.geteuid(), list(sys.path), temporary_root()


class _Worker:
    """It works in a folder of its own, so a task's paths must be absolute."""

    def __init__(self) -> None:
        self.inheritance = _inheritance()
        self.folder = tempfile.mkdtemp(prefix="bnnbench-", dir=temporary_root())
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "bnnbench.runtime.worker_main", str(os.getpid()), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=self._environment(),
            start_new_session=True,
        )

    def _environment(self) -> dict[str, str]:
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
        return {**os.environ, **_ENVIRONMENT, "TMPDIR": self.folder, "PYTHONPATH": search_path}

    def is_current(self) -> bool:
        """Whether it would do just what a new one would. Cleaners of temporary files remove idle folders."""
        return self.process.poll() is None and Path(self.folder).is_dir() and self.inheritance == _inheritance()

    def call(
        self,
        task: Callable[[Advance], T],
        advance: Advance,
        environment: Mapping[str, str],
        scratch: list[str],
    ) -> T:
        try:
            message = (task, {**self._environment(), **environment}, scratch)
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            while (reply := pickle.load(self.process.stdout))[0] == "progress":
                advance(reply[1])
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise FitError("A worker process was killed, perhaps for lack of memory.") from None
        if reply[0] == "error":
            raise reply[1]
        return reply[1]

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.process.wait()
        self.process.stdout.close()
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        shutil.rmtree(self.folder, ignore_errors=True)


# Kept between fits, since starting Python and importing cmdstanpy can outlast a small one.
_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def close_idle_workers() -> None:
    while _idle:
        _idle.pop().close()


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).is_current():
            worker.close()
        return worker
    return _Worker()


def run_in_workers(
    tasks: Sequence[Callable[[Advance], T]],
    n_jobs: int = 1,
    advance: Advance = ignore_progress,
    *,
    deadline: float | None = None,
    environment: Mapping[str, str] | None = None,
    scratch: Sequence[Path] = (),
) -> list[T]:
    """The results of picklable tasks, in order.

    At `deadline` (a `time.time()`) the workers are killed and TimeoutError is raised. They remove
    the `scratch` folders if this process dies first.
    """
    check_posix()
    workers = [_take_worker() for _ in range(min(n_jobs, len(tasks)))]
    free: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        free.put(worker)

    def call(task: Callable[[Advance], T]) -> T:
        worker = free.get()
        try:
            return worker.call(task, advance, environment or {}, [str(path) for path in scratch])
        finally:
            free.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        futures = [threads.submit(call, task) for task in tasks]
        for future in as_completed(futures, None if deadline is None else deadline - time.time()):
            future.result()
    except BaseException:
        for worker in workers:
            worker.kill()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()
        raise
    threads.shutdown()
    _idle.extend(reversed(workers))
    return [future.result() for future in futures]

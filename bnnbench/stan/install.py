"""Installing conda-forge's CmdStan, compiler and OpenBLAS over a network that may fail."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bnnbench.runtime.errors import ToolchainError
from bnnbench.runtime.progress import Advance
from bnnbench.runtime.workers import run_in_workers

RETRIES = 4  # of a request that fails, over about a quarter of a minute
STALL_SECONDS = 30.0


def install(prefix: Path, version: str) -> None:
    """Into an empty prefix. What was downloaded outlives a failure, so the next try goes on from there."""
    downloads = prefix.with_name(f"{prefix.name}-downloads")
    task = partial(_install, prefix, downloads, [f"cmdstan={version}", "openblas"], RETRIES, STALL_SECONDS)
    for is_last in (False, True):  # a stall is often one dead connection
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            run_in_workers([task])
            break
        except TimeoutError:
            if is_last:
                raise ToolchainError(f"the server sent nothing for {STALL_SECONDS:g} seconds, twice.") from None
    shutil.rmtree(downloads, ignore_errors=True)
    # conda writes the prefix into GCC's link command unquoted, where a space would split it.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(specs.read_text().replace(str(prefix), str(prefix).replace(" ", "\\ ")))


def _install(prefix: Path, downloads: Path, specs: list[str], retries: int, patience: float, advance: Advance) -> None:
    """Runs in a worker, whose temporary folder is its own."""
    import rattler
    from rattler.networking import RetryMiddleware

    # Its own timeout is on a whole request, which would also end a slow download that is going well.
    client = rattler.Client([RetryMiddleware(retries)])

    async def solve_and_install() -> None:
        packages = await rattler.solve(
            [os.environ.get("BNNBENCH_CHANNEL", "conda-forge")],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads, client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=downloads, show_progress=False, client=client)

    try:
        asyncio.run(_unless_stalled(solve_and_install(), [downloads, prefix, Path(tempfile.gettempdir())], patience))
    except TimeoutError:
        raise
    except Exception as error:  # rattler's errors share no base class
        raise ToolchainError(str(error).strip()) from None


async def _unless_stalled(work: Coroutine[Any, Any, None], folders: list[Path], patience: float) -> None:
    """TimeoutError if nothing is written in the folders for so many seconds."""
    task, size, since = asyncio.ensure_future(work), 0, time.monotonic()
    while not (await asyncio.wait([task], timeout=patience / 6))[0]:
        if (now := sum(map(_bytes_in, folders))) != size:
            size, since = now, time.monotonic()
        elif time.monotonic() - since > patience:
            raise TimeoutError
    task.result()


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # it has just been moved
                total += Path(parent, name).lstat().st_size
    return total

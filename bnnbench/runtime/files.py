"""The cache folder, and writes that happen whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Where the toolchain, executables and downloads are kept."""
    chosen = os.environ.get("BNNBENCH_CACHE") or platformdirs.user_cache_dir("bnnbench")
    return Path(chosen).expanduser().resolve()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Exclusive use of a folder in the cache. The lock goes when its process does."""
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(folder.name + ".lock")).acquire()
    except OSError as error:
        raise OSError(
            f"Cannot write to the cache at {cache_dir()} ({error.strerror}). "
            "Set BNNBENCH_CACHE to a writable folder with 2 GB free."
        ) from error
    with lock:
        yield


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write in full, which then takes the place of `path`. A failure leaves `path` alone."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        partial.touch()
        if target.is_file():
            partial.chmod(target.stat().st_mode)  # a private file stays private
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.strerror is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()

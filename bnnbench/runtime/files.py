"""The cache folder, and writes that happen whole or not at all."""

import codecs
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

MODEL, PAGE, PARQUET, WORKBOOK, TEXT = "a model", "a web page", "a Parquet table", "a workbook", "a table or text"
_OWN_FILE = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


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


def is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device, or one of this process's own open files, such as /dev/stdout."""
    path = Path(path)
    return bool(_OWN_FILE.fullmatch(path.as_posix())) or (path.exists() and not path.is_file() and not path.is_dir())


def check_replaceable(path: str | os.PathLike[str], kind: str) -> None:
    """A model may take the place of a model, and a table of a table, but neither of the other."""
    if not is_stream(path) and Path(path).is_file() and (found := kind_of(Path(path))) not in (kind, None):
        raise ValueError(f"{path} holds {found}, which {kind} must not replace. Choose another name, or remove it.")


def kind_of(path: Path) -> str | None:
    """By its content, since a name can mislead. None if it is empty."""
    with path.open("rb") as file:
        start = file.read(4096)
        file.seek(max(0, path.stat().st_size - 4096))
        ends = start + file.read()  # a zip lists its members at its end
    if start.startswith(b"PK"):
        if b"header.json" in ends or b"[Content_Types].xml" in ends:
            return MODEL if b"header.json" in ends else WORKBOOK
    elif start.startswith(b"PAR1"):
        return PARQUET
    elif start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return PAGE
    if b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "data of another kind"
    return TEXT if start else None


@contextmanager
def replacing(path: str | os.PathLike[str], kind: str | None = None) -> Iterator[Path]:
    """A path to write in full, which then takes the place of `path`. A failure leaves `path` alone.

    With a `kind`, a file of any other kind is refused. A pipe or a device is written to instead.
    """
    if kind is not None:
        check_replaceable(path, kind)
    try:
        with (_written_through if is_stream(path) else _swapped_in)(Path(path)) as partial:
            yield partial
    except OSError as error:
        if error.strerror is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from error


@contextmanager
def _swapped_in(path: Path) -> Iterator[Path]:
    target = path.resolve()
    partial = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        with partial.open("xb") as held:  # Windows syncs only a file that is open for writing
            if target.is_file():
                partial.chmod(target.stat().st_mode)  # a private file stays private
            yield partial
            os.fsync(held.fileno())
        partial.replace(target)
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def _written_through(path: Path) -> Iterator[Path]:
    """By way of a file, since some formats are not written from start to end."""
    with tempfile.TemporaryDirectory(prefix="bnnbench-") as folder:
        yield (partial := Path(folder, f"partial{path.suffix}"))
        with partial.open("rb") as written, path.open("ab") as stream:  # a shell's >> must keep what it has
            shutil.copyfileobj(written, stream)

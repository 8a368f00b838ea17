"""A table's bytes: from a file, a compressed file, a pipe or standard input."""

import bz2
import gzip
import io
import lzma
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from bnnbench.tables import formats

LARGEST_FILE = 2 * 2**30
CHUNK_BYTES = 2**24
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def check_size(n_bytes: int) -> None:
    if n_bytes > LARGEST_FILE:
        raise ValueError("it holds more than the limit of 2 GB, counted unpacked. Take a sample of its rows.")


@dataclass(frozen=True)
class Source:
    open: Callable[[], IO[bytes]]  # from the start, each time
    suffix: str  # of the table itself: ".csv" for a .csv.gz
    size: int | None  # None where only unpacking tells

    def check_size(self) -> None:
        """Before any of it is held in memory."""
        if self.size is not None:
            return check_size(self.size)
        with self.open() as file:
            _pour(file, len, limited=True)

    def open_seekable(self) -> IO[bytes]:
        if self.size is not None:
            return self.open()
        self.check_size()
        with self.open() as file:
            return io.BytesIO(file.read())


@contextmanager
def open_source(path: Path, limited: bool) -> Iterator[Source]:
    """A pipe can be read only once, so it is kept on disk: all of it, or if `limited` up to the size limit."""
    with ExitStack() as stack:
        local = path
        if str(path) == "-" or not path.is_file():
            pipe = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            local = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bnnbench-")), "table")
            with local.open("wb") as copy:
                _pour(pipe, copy.write, limited)
        suffix = path.suffix.lower()
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(local))
            member = _table_in(archive)
            source = Source(partial(archive.open, member), PurePath(member.filename).suffix.lower(), None)
        elif suffix in _UNPACKERS:
            source = Source(partial(_UNPACKERS[suffix], local), PurePath(path.stem).suffix.lower(), None)
        else:
            source = Source(lambda: local.open("rb"), suffix, local.stat().st_size)
        if source.suffix in formats.PACKED:
            raise ValueError("it is compressed twice. Unpack it first.")
        if source.suffix in formats.NOT_READ:
            raise ValueError("it is {}, which bnnbench does not read. {}".format(*formats.NOT_READ[source.suffix]))
        yield source


def _pour(file: IO[bytes], write: Callable[[bytes], int], limited: bool) -> None:
    total = 0
    while chunk := file.read(CHUNK_BYTES):
        total += write(chunk)
        if limited:
            check_size(total)


def _table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """macOS adds hidden files to what it zips, and people add a README."""
    files = [file for file in archive.infolist() if not file.is_dir() and PurePath(file.filename).name[0] != "."]
    tables = [file for file in files if PurePath(file.filename).suffix.lower() in formats.READ]
    found = [file for file in tables if PurePath(file.filename).stem.lower() != "readme"] or files
    if len(found) != 1:
        names = ", ".join(repr(file.filename) for file in found[:5])
        raise ValueError(f"it holds {len(found)} files ({names}), not one table. Unpack the one that you want.")
    if found[0].flag_bits & 1:
        raise ValueError("it is locked by a password. Unpack it first.")
    return found[0]

"""A registered file's checked content: from BNNBENCH_DATA, the cache, or its address."""

import gzip
import hashlib
import os
import urllib.request
import zlib
from http.client import HTTPException
from pathlib import Path

from bnnbench.datasets.registry import FILES
from bnnbench.runtime.files import cache_dir, locked, replacing
from bnnbench.runtime.progress import notify


def fetch(name: str) -> bytes:
    address, _ = FILES[name]
    folder = os.environ.get("BNNBENCH_DATA")
    if folder and (own := Path(folder, name)).is_file():
        if (content := _checked(name, own.read_bytes())) is None:
            raise ValueError(f"{own} does not match its checksum. Replace it with the file at {address}.")
        return content
    cached = cache_dir() / "data" / name
    if cached.is_file() and (content := _checked(name, cached.read_bytes())) is not None:
        return content

    notify(f"Downloading {address}")
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            downloaded = response.read()
    except (OSError, HTTPException) as error:
        raise OSError(
            f"Could not download {address} ({error}). Offline, set BNNBENCH_DATA to a folder that holds {name}."
        ) from None
    if (content := _checked(name, downloaded)) is None:
        raise OSError(f"The file at {address} does not match its checksum, so it was not kept.")
    with locked(cached.parent), replacing(cached) as partial:
        partial.write_bytes(downloaded)
    return content


def _checked(name: str, stored: bytes) -> bytes | None:
    try:
        content = gzip.decompress(stored) if name.endswith(".gz") else stored
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return None
    return content if hashlib.sha256(content).hexdigest() == FILES[name][1] else None

"""Writing Stan's data and starting values, in time that grows with their size and in little memory."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

_BLOCK_VALUES = 2**14  # few enough that each block reuses the memory of the last


def write_json(path: Path, values: Mapping[str, Any]) -> str:
    """Write numbers, arrays and lists of them. orjson is many times faster at arrays than cmdstanpy."""
    with path.open("wb") as file:
        file.write(b"{")
        for place, (name, value) in enumerate(values.items()):
            file.write(b"," * (place > 0) + orjson.dumps(name) + b":")
            file.writelines(_pieces(np.asarray(value)))
        file.write(b"}")
    return str(path)


def _pieces(array: np.ndarray) -> Iterator[bytes]:
    if array.size <= _BLOCK_VALUES:
        yield _as_json(array)
        return
    n_rows = _BLOCK_VALUES // array[0].size
    for start in range(0, len(array), n_rows or 1):
        yield b"," if start else b"["
        yield from [_as_json(array[start : start + n_rows])[1:-1]] if n_rows else _pieces(array[start])
    yield b"]"


def _as_json(array: np.ndarray) -> bytes:
    if array.dtype.kind == "b":
        array = array.astype(np.int8)  # Stan has no true and false
    if not array.ndim or not array.size or not np.isfinite(array).all():
        return json.dumps(array.tolist()).encode()  # Stan reads NaN and Infinity, which orjson writes as null
    # As a double, so that Stan reads exactly the value that a float32 has.
    dtype = float if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    return orjson.dumps(np.ascontiguousarray(array, dtype), option=orjson.OPT_SERIALIZE_NUMPY)

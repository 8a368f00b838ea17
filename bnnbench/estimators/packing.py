"""Dataclasses as JSON and plain arrays, and back. Only the classes that are listed can be made, so no code is run."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

Json = Any


class Packer:
    """Arrays are gathered in `arrays`, under the path of the field that holds them."""

    def __init__(self, left_out: Iterable[str] = ()) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._left_out = set(left_out)

    def pack(self, value: Any, path: str) -> Json:
        if is_dataclass(value) and not isinstance(value, type):
            kept = (own.name for own in fields(value) if f"{type(value).__name__}.{own.name}" not in self._left_out)
            return {
                "class": type(value).__name__,
                **{name: self.pack(getattr(value, name), f"{path}.{name}") for name in kept},
            }
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OUM":  # labels
                listed = value.astype(str) if value.dtype.kind == "M" else value
                return {"values": [self.pack(own, path) for own in listed.tolist()], "dtype": value.dtype.str}
            if value.size <= 64 and value.dtype == np.float64 and np.isfinite(value).all():  # not worth a file
                return {"values": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
            self.arrays[path] = value
            return {"array": path}
        if isinstance(value, Mapping):
            return {"pairs": [[self.pack(key, path), self.pack(own, f"{path}.{key}")] for key, own in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": self.pack(list(value), path)}
        if isinstance(value, list | set | range) or (hasattr(value, "tolist") and np.ndim(value)):
            return [self.pack(own, f"{path}.{place}") for place, own in enumerate(value)]
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"{value!r} cannot be saved. Use strings or numbers as labels and options.")
        return value


def unpack(packed: Json, arrays: Mapping[str, np.ndarray], classes: Mapping[str, type]) -> Any:
    if isinstance(packed, list):
        return [unpack(own, arrays, classes) for own in packed]
    if not isinstance(packed, dict):
        return packed
    if "array" in packed and len(packed) == 1:
        return arrays[packed["array"]]
    parts = {name: unpack(own, arrays, classes) for name, own in packed.items()}
    if "class" in parts:
        return classes[parts.pop("class")](**parts)
    if "values" in parts:
        return np.array(parts["values"], parts["dtype"]).reshape(parts.get("shape", -1))
    return tuple(parts["tuple"]) if "tuple" in parts else dict(parts["pairs"])

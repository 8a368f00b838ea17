"""Compiling a function with Numba, and keeping its machine code in the cache.

Numba's own cache watches one source file, writes beside it, and can mix up two processes' entries. Here
each function has one file, written atomically and named by a digest of all that its code depends on.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext
from numba.core.registry import cpu_target
from numba.core.types import Type

from bnnbench.runtime.files import cache_dir, replacing

_OPTIONS = {"error_model": "numpy", "boundscheck": False}


def compile_callback(function: FunctionType, arguments: tuple[Type, ...], name: str, key: str) -> CFunc:
    """A function that other compiled code calls by its address. `key` tells apart closures of one name."""
    stored = _Stored(function, name, key)
    callback = CFunc(stored.function, (arguments, numba.void), {}, _OPTIONS)
    callback._cache = stored  # type: ignore[attr-defined]
    callback.compile()
    return callback


def compile_function(function: FunctionType, arguments: tuple[Type, ...]) -> Callable[..., None]:
    """A function for Python to call, which lets other threads run meanwhile."""
    stored = _Stored(function, function.__name__, repr(arguments))
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(stored.function)  # type: ignore[call-overload]
    dispatcher._cache = stored
    dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


def read_sources(function: Callable[..., object]) -> list[str]:
    """Digests of the files that its code may draw on, as they were when first asked for.

    Ask on import: if the package were upgraded before the first fit, old code would be stored under the new name.
    """
    return sorted(map(_sources_in, {Path(__file__).parent, Path(inspect.getfile(function)).parent}))


class _Stored(NullCache):
    def __init__(self, function: FunctionType, name: str, key: str) -> None:
        digest = _digest(_platform(), key, *read_sources(function))
        self._path = cache_dir() / "engine" / f"{name}-{digest}"
        # The name goes into the machine code, where two functions must not share one.
        self.function = FunctionType(
            function.__code__, function.__globals__, f"{name}_{digest}", closure=function.__closure__
        )
        self.function.__qualname__ = self.function.__name__

    def load_overload(self, sig: object, target_context: CPUContext) -> CompileResult | None:
        try:
            checksum, content = self._path.read_bytes().split(b"\n", 1)
        except (OSError, ValueError):
            return None
        if checksum.decode("latin-1") != _digest(content):  # damaged machine code would crash the process
            return None
        target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(content))

    def save_overload(self, sig: object, cres: CompileResult) -> None:
        content = serialize.dumps(cres._reduce())
        with suppress(OSError):  # without a writable cache, each process compiles for itself
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path) as partial:
                partial.write_bytes(_digest(content).encode() + b"\n" + content)


def _digest(*parts: str | bytes) -> str:
    encoded = (part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:24]


@cache
def _platform() -> str:
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return repr((sys.version, numba.__version__, llvmlite.__version__, int(numba.config.OPT), cpu))  # type: ignore[attr-defined]


@cache
def _sources_in(folder: Path) -> str:
    """Compiled code may draw on the engine and on its own package, and on nothing else."""
    return _digest(*(path.read_bytes() for path in sorted(folder.glob("*.py"))))

"""Writing a sampler once. Its functions are compiled for NumPy arrays, and run as they are on tensors."""

import threading
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import ParamSpec, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bnnbench.engine.cache import compile_function, read_sources
from bnnbench.engine.lanes import Count, Floats, Lanes, Mask, Register, building, vectors, where

P = ParamSpec("P")
T = TypeVar("T")


def compiled(function: Callable[P, None]) -> Callable[P, None]:
    """For a function whose arguments keep their types. The first is a NumPy array or a tuple that starts with one."""
    made: list[Callable[P, None]] = []
    making = threading.Lock()
    read_sources(function)

    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> None:
        first = arguments[0]
        if not isinstance(first[0] if isinstance(first, tuple) else first, np.ndarray):
            return function(*arguments, **named)
        with making:
            if not made:
                assert isinstance(function, FunctionType)
                made.append(compile_function(function, tuple(map(numba.typeof, arguments))))
        return made[0](*arguments, **named)

    return call


class _Stretch(Lanes):
    """One vector's worth of an array. `values[:] = ...` writes it back."""

    def __init__(self, pointer: Floats, place: Count, mask: Mask | None) -> None:
        super().__init__(pointer.load(place, mask))
        self._pointer, self._place, self._mask = pointer, place, mask

    def __setitem__(self, whole: slice, values: Lanes) -> None:
        self.ir = Lanes(values).ir
        self._pointer.store(self._place, self, self._mask)


def one_pass(n_sums: int = 0) -> Callable[[Callable[..., T]], Callable[..., tuple[float, ...]]]:
    """For arithmetic on float32 arrays of one length, and on scalars. Compiled, it is one loop and allocates nothing.

    The function stores by `values[:] = ...`. If it returns `n_sums` arrays, its caller gets their sums.
    """

    def decorate(function: Callable[..., T]) -> Callable[..., tuple[float, ...]]:
        @wraps(function)
        def eager(*arguments: object) -> tuple[float, ...]:
            return tuple(float(values.sum()) for values in function(*arguments) or ())  # type: ignore[union-attr]

        @intrinsic
        def fused(typing, arguments):  # type: ignore[no-untyped-def]
            def codegen(context, builder, signature, values):  # type: ignore[no-untyped-def]
                with building(builder):
                    sums = _emit_pass(function, n_sums, context, builder, arguments, values[0])
                return context.make_tuple(builder, signature.return_type, sums)

            return types.Tuple([types.float64] * n_sums)(arguments), codegen

        overload(eager, strict=False)(lambda *arguments: lambda *arguments: fused(arguments))  # type: ignore[call-arg]
        return eager

    return decorate


def _emit_pass(
    function: Callable[..., object],
    n_sums: int,
    context: numba.core.cpu.CPUContext,
    builder: ir.IRBuilder,
    kinds: types.BaseTuple,
    packed: ir.Value,
) -> list[ir.Value]:
    arguments: list[Floats | Lanes] = []
    for kind, value in zip(kinds, cgutils.unpack_tuple(builder, packed)):  # type: ignore[call-overload]
        if isinstance(kind, types.Array):
            assert kind == types.float32[::1], kind
            array = context.make_array(kind)(context, builder, value)
            arguments.append(Floats(array.data))
            length = Count(array.nitems)
        else:
            arguments.append(Lanes.of_scalar(context.cast(builder, value, kind, types.float32)))
    sums = [Register() for _ in range(n_sums)]
    for place, mask in vectors(length):
        results = function(*(_Stretch(own, place, mask) if isinstance(own, Floats) else own for own in arguments))
        for total, result in zip(sums, results or (), strict=True):  # type: ignore[call-overload]
            total.add(where(mask, result, 0))
    return [total.get().sum().first() for total in sums]

"""A plan: kernels to call in order, with their arguments, laid out so that compiled code can walk it."""

import inspect
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, register_jitable

from bnnbench.engine.cache import compile_callback
from bnnbench.engine.lanes import LANES, Count, Floats, building

_WORD = ir.IntType(64)
_callbacks: dict[tuple[str, str], CFunc] = {}  # kept for good: plans hold their addresses
_compiling = threading.Lock()


@dataclass(frozen=True)
class ByBlock:
    """An argument that moves on with each block of rows: along an array's first axis."""

    values: np.ndarray


Argument = np.ndarray | ByBlock | int


@dataclass(frozen=True)
class Kernel:
    """`emit` takes the arguments, as `kinds` says, and builds the code. `key` covers whatever else it reads."""

    name: str
    kinds: tuple[type[Floats] | type[Count], ...]
    emit: Callable[..., None]
    key: str = ""

    @property
    def address(self) -> int:
        with _compiling:
            if (self.name, self.key) not in _callbacks:
                _callbacks[self.name, self.key] = self._compile()
        return _callbacks[self.name, self.key].address  # type: ignore[return-value]

    def _compile(self) -> CFunc:
        def codegen(context, builder, signature, values):  # type: ignore[no-untyped-def]
            words, block = builder.inttoptr(values[0], _WORD.as_pointer()), values[1]
            loaded = [builder.load(builder.gep(words, [_WORD(place)])) for place in range(2 * len(self.kinds))]
            moved = [builder.add(first, builder.mul(block, step)) for first, step in zip(loaded[::2], loaded[1::2])]
            with building(builder):
                self.emit(*(kind(value) for kind, value in zip(self.kinds, moved)))
            return context.get_dummy_value()

        body = intrinsic(lambda typing, words, block: (types.void(words, block), codegen))
        callback = lambda words, block: body(words, block)  # type: ignore[call-arg]  # noqa: E731
        return compile_callback(callback, (types.int64, types.int64), self.name, self.key)  # type: ignore[arg-type]


def kernel(emit: Callable[..., None], **settings: object) -> Kernel:
    """A kernel from a function whose positional parameters are annotated `Floats` or `Count`."""
    parameters = inspect.signature(emit).parameters.values()
    kinds = tuple(parameter.annotation for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY)
    return Kernel(emit.__name__.lstrip("_"), kinds, lambda *arguments: emit(*arguments, **settings), repr(settings))


Step = tuple[Kernel, *tuple[Argument, ...]]


def lay_out(steps: Sequence[Step]) -> np.ndarray:
    """For each step: its kernel's address, its length, and each argument's value and change by block.

    The result points into the steps' arrays, so keep those for as long as it is used.
    """
    words: list[int] = []
    for own, *arguments in steps:
        assert len(arguments) == len(own.kinds), own.name
        words += own.address, 2 + 2 * len(arguments)
        for argument in arguments:
            if isinstance(argument, ByBlock):
                words += argument.values.ctypes.data, argument.values.strides[0]
            else:
                words += argument.ctypes.data if isinstance(argument, np.ndarray) else argument, 0
    return np.array(words, np.int64)


@intrinsic
def _call_step(typing, plan, place, block):  # type: ignore[no-untyped-def]
    def codegen(context, builder, signature, values):  # type: ignore[no-untyped-def]
        step = builder.gep(context.make_array(plan)(context, builder, values[0]).data, [values[1]])
        function = builder.inttoptr(builder.load(step), ir.FunctionType(ir.VoidType(), [_WORD, _WORD]).as_pointer())
        builder.call(function, [builder.ptrtoint(builder.gep(step, [_WORD(2)]), _WORD), values[2]])
        return context.get_dummy_value()

    return types.void(plan, types.int64, types.int64), codegen


@register_jitable
def walk(plan: np.ndarray, n_blocks: int) -> None:
    """Take the steps for each block in turn. For compiled code only."""
    for block in range(n_blocks):
        place = 0
        while place < len(plan):
            _call_step(plan, place, block)  # type: ignore[call-arg]
            place += plan[place + 1]


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def buffer(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, with a vector's room to spare for loads that overrun."""
    size = int(np.prod(shape))
    room = np.zeros(size + 32, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)

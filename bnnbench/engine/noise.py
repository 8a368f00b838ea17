"""Random numbers for samplers. A stream is a plain array, so it is saved with the rest of a chain's state.

Each lane runs xoshiro128++ (Blackman and Vigna 2021), and normals come by Box and Muller's method.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from bnnbench.engine.functions import cosine, log, sine
from bnnbench.engine.lanes import LANES, Bits, Count, Floats, Lanes, Register, building, first_lanes, loop

_WIDEST = 16  # a stream has room for this many lanes, so that it can move to another CPU
_TOP_BIT = -(2**31)


def new_stream(random: np.random.Generator) -> np.ndarray:
    return random.integers(1, 2**32, 4 * _WIDEST, dtype=np.uint32)


def next_seed(stream: np.ndarray) -> int:
    """A seed for another generator, which moves the stream on."""
    random = np.random.default_rng(stream)
    stream[:] = new_stream(random)
    return int(random.integers(2**63))


def fill_normal(values: np.ndarray, stream: np.ndarray) -> None:
    """Overwrite `values`: a tensor, or in compiled code a float32 array."""
    generator = sys.modules["torch"].Generator(values.device).manual_seed(next_seed(stream))
    values.normal_(generator=generator)  # type: ignore[attr-defined]


def _two_normals(draw: Callable[[], Bits]) -> tuple[Lanes, Lanes]:
    size, angle = draw(), draw().value() * (math.pi / 2**32)
    radius = (-2 * log((size & (2**31 - 1)).value() / 2**31 + 2**-32)).clamp(0).sqrt()
    radius = (radius.bits() ^ (size & _TOP_BIT)).floats()  # a random sign makes the half circle whole
    return radius * sine(angle), radius * cosine(angle)


def _filler(make: Callable[[Callable[[], Bits]], tuple[Lanes, Lanes]]) -> Callable[..., None]:
    @intrinsic
    def fill(typing, values, stream):  # type: ignore[no-untyped-def]
        def codegen(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
            out, words = (
                context.make_array(*pair)(context, builder, own) for *pair, own in zip(signature.args, arguments)
            )
            with building(builder):
                _emit_fill(make, Floats(out.data), Count(out.nitems), Floats(words.data))
            return context.get_dummy_value()

        return types.void(values, stream), codegen

    return fill


def _emit_fill(make: Callable[[Callable[[], Bits]], tuple[Lanes, Lanes]], out: Floats, n: Count, words: Floats) -> None:
    state = [Register(words.load(word * _WIDEST)) for word in range(4)]

    def draw() -> Bits:
        a, b, c, d = (word.get().bits() for word in state)
        result, c, d = (a + d).rotated(7) + a, c ^ a, d ^ b
        for word, bits in zip(state, (a ^ d, b ^ c, c ^ (b << 9), d.rotated(11))):
            word.set(bits.floats())
        return result

    for start in loop(n, 2 * LANES):
        for place, values in zip((start, start + LANES), make(draw)):
            out.store(place, values, first_lanes(n - place))
    for number, word in enumerate(state):
        words.store(number * _WIDEST, word.get())


_fill_normal = _filler(_two_normals)
fill_bits = _filler(lambda draw: (draw().floats(), draw().floats()))  # of a uint32 array, in compiled code
overload(fill_normal, strict=False)(lambda values, stream: lambda values, stream: _fill_normal(values, stream))

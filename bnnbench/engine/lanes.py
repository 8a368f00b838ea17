"""The vector registers of this CPU, for code that Numba is compiling.

Left to find vectors in plain loops, the compiler keeps too few sums in registers, gives up on `exp`
and `tanh`, and takes seconds over it. So the inner loops are Python that runs once, at compile
time: arithmetic on `Lanes` adds an instruction to the function being built, a `for` over `loop`
adds a loop, and a `for` over `range` is unrolled.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

_CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8 if {"+avx", "+avx2"} & set(_CPU_FEATURES) else 4

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
# Fused multiply-adds and reciprocals are allowed. NaN and infinity keep their meaning: they mark a bad step.
_FLAGS = ("contract", "arcp", "nsz")

_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")


@contextmanager
def building(builder: ir.IRBuilder) -> Iterator[None]:
    token = _builder.set(builder)
    try:
        yield
    finally:
        _builder.reset(token)


def _call(name: str, result: ir.Type, *arguments: ir.Value, **options: object) -> ir.Value:
    builder, signature = _builder.get(), ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _shuffle(first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
    return _builder.get().shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(order)), list(order)))


def _splat(scalar: ir.Value) -> ir.Value:
    vector = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _shuffle(_builder.get().insert_element(vector, scalar, _INT(0)), vector, [0] * LANES)


class Count:
    """A size or a position that is known only at run time."""

    def __init__(self, value: "ir.Value | Count | int") -> None:
        self.ir: ir.Value = value.ir if isinstance(value, Count) else _LONG(value) if isinstance(value, int) else value

    def __add__(self, other: "Count | int") -> "Count":
        return Count(_builder.get().add(self.ir, Count(other).ir))

    def __sub__(self, other: "Count | int") -> "Count":
        return Count(_builder.get().sub(self.ir, Count(other).ir))

    def __mul__(self, other: "Count | int") -> "Count":
        return Count(_builder.get().mul(self.ir, Count(other).ir))

    def __mod__(self, other: int) -> "Count":
        return Count(_builder.get().urem(self.ir, _LONG(other)))


Index = Count | int
Mask: TypeAlias = ir.Value  # a truth for each lane


class Lanes:
    """A float32 in each lane."""

    def __init__(self, value: "ir.Value | Lanes | float") -> None:
        if isinstance(value, int | float):
            value = ir.Constant(_FLOATS, [_FLOAT(float(value))] * LANES)
        self.ir: ir.Value = value.ir if isinstance(value, Lanes) else value

    @classmethod
    def of_scalar(cls, scalar: ir.Value) -> "Lanes":
        return cls(_splat(scalar))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(_builder.get().fadd(self.ir, Lanes(other).ir, flags=_FLAGS))

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(_builder.get().fsub(self.ir, Lanes(other).ir, flags=_FLAGS))

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(_builder.get().fmul(self.ir, Lanes(other).ir, flags=_FLAGS))

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(_builder.get().fdiv(self.ir, Lanes(other).ir, flags=_FLAGS))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Lanes":
        return Lanes(other) - self

    def __rtruediv__(self, other: float) -> "Lanes":
        return Lanes(other) / self

    def __neg__(self) -> "Lanes":
        return Lanes(_builder.get().fneg(self.ir))

    def __abs__(self) -> "Lanes":
        return Lanes(_call(f"llvm.fabs.v{LANES}f32", _FLOATS, self.ir))

    def __lt__(self, other: "Lanes | float") -> Mask:
        return _builder.get().fcmp_ordered("<", self.ir, Lanes(other).ir)

    def __gt__(self, other: "Lanes | float") -> Mask:
        return _builder.get().fcmp_ordered(">", self.ir, Lanes(other).ir)

    # These three are spelt as PyTorch spells them, so that a sampler's arithmetic runs on either.

    def sqrt(self) -> "Lanes":
        return Lanes(_call(f"llvm.sqrt.v{LANES}f32", _FLOATS, self.ir))

    def clamp(self, low: "Lanes | float | None", high: "Lanes | float | None" = None) -> "Lanes":
        """A NaN stays one."""
        raised = self if low is None else where(self < low, low, self)
        return raised if high is None else where(raised > high, high, raised)

    def sum(self) -> "Lanes":
        """The sum of the lanes, in each of them."""
        return Lanes(_splat(_call(f"llvm.vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(0), self.ir, fastmath="fast")))

    def first(self) -> ir.Value:
        """The first lane, as a float64."""
        builder = _builder.get()
        return builder.fpext(builder.extract_element(self.ir, _INT(0)), ir.DoubleType())

    def bits(self) -> "Bits":
        return Bits(_builder.get().bitcast(self.ir, _INTS))


class Bits:
    """32 bits in each lane."""

    def __init__(self, value: "ir.Value | Bits | int") -> None:
        if isinstance(value, int):
            value = ir.Constant(_INTS, [value] * LANES)
        self.ir: ir.Value = value.ir if isinstance(value, Bits) else value

    def __add__(self, other: "Bits | int") -> "Bits":
        return Bits(_builder.get().add(self.ir, Bits(other).ir))

    def __sub__(self, other: "Bits | int") -> "Bits":
        return Bits(_builder.get().sub(self.ir, Bits(other).ir))

    def __and__(self, other: int) -> "Bits":
        return Bits(_builder.get().and_(self.ir, Bits(other).ir))

    def __xor__(self, other: "Bits") -> "Bits":
        return Bits(_builder.get().xor(self.ir, other.ir))

    def __lshift__(self, places: int) -> "Bits":
        return Bits(_builder.get().shl(self.ir, Bits(places).ir))

    def __rshift__(self, places: int) -> "Bits":
        """Keeps the sign."""
        return Bits(_builder.get().ashr(self.ir, Bits(places).ir))

    def rotated(self, places: int) -> "Bits":
        return Bits(_call(f"llvm.fshl.v{LANES}i32", _INTS, self.ir, self.ir, Bits(places).ir))

    def value(self) -> Lanes:
        """The signed integer that the bits spell."""
        return Lanes(_builder.get().sitofp(self.ir, _FLOATS))

    def floats(self) -> Lanes:
        """The float that the bits spell."""
        return Lanes(_builder.get().bitcast(self.ir, _FLOATS))


def where(mask: Mask | None, chosen: Lanes | float, otherwise: Lanes | float) -> Lanes:
    if mask is None:
        return Lanes(chosen)
    return Lanes(_builder.get().select(mask, Lanes(chosen).ir, Lanes(otherwise).ir))


def first_lanes(count: Index) -> Mask:
    builder = _builder.get()
    limit = _splat(builder.trunc(Count(count).ir, _INT))
    return builder.icmp_signed("<", ir.Constant(_INTS, list(range(LANES))), limit)


def transposed(rows: Sequence[Lanes]) -> list[Lanes]:
    """The columns of a square of LANES rows. Each round interleaves the top half with the bottom half."""
    half = LANES // 2
    orders = [[start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)] for start in (0, half)]
    for _ in range(LANES.bit_length() - 1):
        rows = [Lanes(_shuffle(rows[row].ir, rows[row + half].ir, order)) for row in range(half) for order in orders]
    return list(rows)


def sums_of_four(vectors: Sequence[Lanes]) -> Lanes:
    """The sums of up to four vectors, in the first four lanes: a third of the work of four separate sums."""

    def paired(first: Lanes, second: Lanes, left: list[int], right: list[int]) -> Lanes:
        # Shuffles within groups of four lanes are single instructions on every CPU.
        orders = [[group + lane for group in range(0, LANES, 4) for lane in lanes] for lanes in (left, right)]
        return Lanes(_shuffle(first.ir, second.ir, orders[0])) + Lanes(_shuffle(first.ir, second.ir, orders[1]))

    a, b, c, d = (*vectors, *[Lanes(0)] * (4 - len(vectors)))
    alternate = [0, LANES, 1, LANES + 1], [2, LANES + 2, 3, LANES + 3]
    total = paired(paired(a, b, *alternate), paired(c, d, *alternate), *(sorted(lanes) for lanes in alternate))
    for half in (8, 4):
        if half < LANES:
            total += Lanes(_shuffle(total.ir, total.ir, [lane ^ half for lane in range(LANES)]))
    return total


class Floats:
    """A pointer to float32 values. Adding to it moves it."""

    def __init__(self, pointer: ir.Value) -> None:
        builder = _builder.get()
        convert = builder.inttoptr if pointer.type == _LONG else builder.bitcast
        self._pointer = convert(pointer, _FLOAT.as_pointer())

    def __add__(self, places: Index) -> "Floats":
        return Floats(_builder.get().gep(self._pointer, [Count(places).ir], inbounds=True))

    def _at(self, place: Index, kind: ir.Type) -> ir.Value:
        return _builder.get().bitcast((self + place)._pointer, kind.as_pointer())

    def load(self, place: Index = 0, mask: Mask | None = None) -> Lanes:
        """Lanes outside the mask are 0, and their memory is not touched."""
        if mask is None:
            return Lanes(_builder.get().load(self._at(place, _FLOATS), align=4))
        name = f"llvm.masked.load.v{LANES}f32.p0"
        return Lanes(_call(name, _FLOATS, self._at(place, _FLOATS), _INT(4), mask, Lanes(0).ir))

    def store(self, place: Index, values: Lanes, mask: Mask | None = None) -> None:
        if mask is None:
            _builder.get().store(values.ir, self._at(place, _FLOATS), align=4)
        else:
            _call(
                f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), values.ir, self._at(place, _FLOATS), _INT(4), mask
            )

    def add(self, place: Index, values: Lanes, mask: Mask | None = None) -> None:
        self.store(place, self.load(place, mask) + values, mask)

    def one(self, place: Index = 0) -> Lanes:
        """One value, in every lane."""
        return Lanes(_splat(_builder.get().load(self._at(place, _FLOAT))))

    def add_few(self, place: Index, values: Lanes, count: int = 1) -> None:
        """Add the first `count` lanes, a power of two."""
        builder, pointer = _builder.get(), self._at(place, ir.VectorType(_FLOAT, count))
        few = _shuffle(values.ir, values.ir, range(count))
        builder.store(builder.fadd(builder.load(pointer, align=4), few), pointer, align=4)

    def whole(self, place: Index = 0) -> Count:
        """The int32 that is stored here in place of a float."""
        return Count(_builder.get().sext(_builder.get().load(self._at(place, _INT)), _LONG))

    def add_double(self, values: Lanes) -> None:
        """Add the first lane to the float64 that is stored here."""
        builder, pointer = _builder.get(), self._at(0, ir.DoubleType())
        builder.store(builder.fadd(builder.load(pointer), values.first()), pointer)


class Register:
    """Lanes that outlast one turn of a loop."""

    def __init__(self, start: Lanes | float = 0) -> None:
        self._slot = cgutils.alloca_once(_builder.get(), _FLOATS)
        self.set(Lanes(start))

    def get(self) -> Lanes:
        return Lanes(_builder.get().load(self._slot))

    def set(self, values: Lanes) -> None:
        _builder.get().store(values.ir, self._slot)

    def add(self, values: Lanes) -> None:
        self.set(self.get() + values)


def loop(stop: Index, step: int = 1, start: Index = 0) -> Iterator[Count]:
    builder = _builder.get()
    with cgutils.for_range_slice(builder, Count(start).ir, Count(stop).ir, _LONG(step)) as (place, _):
        yield Count(place)


def tiles(count: Count, sizes: Sequence[int]) -> Iterator[tuple[Count, int]]:
    """The start and size of pieces that cover `count`: as many of the first size as fit, then of the next."""
    start = Count(0)
    for size in sizes:
        stop = count - (count - start) % size
        for place in loop(stop, size, start):
            yield place, size
        start = stop


def vectors(count: Count) -> Iterator[tuple[Count, Mask | None]]:
    """The start of each vector among `count` values. The last, if it is not full, has a mask."""
    whole = count - count % LANES
    for place in loop(whole, LANES):
        yield place, None
    for place in loop(count, LANES, whole):
        yield place, first_lanes(count - place)

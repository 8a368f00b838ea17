"""The `Maths` that compiles. Each call adds steps to a plan, and their reverse to the way back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bnnbench.engine import lookups, products, softmax
from bnnbench.engine.blocks import Blocks, as_words
from bnnbench.engine.formulas import Stored, Traced, activation_kernel, formula_step
from bnnbench.engine.plan import ByBlock, Step, buffer, kernel, padded
from bnnbench.model.data import Inputs, Lookups
from bnnbench.model.maths import Operations


class Stage:
    """Steps that run together: once for the parameters, or once for each block of rows."""

    def __init__(self) -> None:
        self.forward: list[Step] = []
        self.backward: list[Step] = []

    def add(self, forward: Sequence[Step], backward: Sequence[Step] = ()) -> None:
        self.forward += forward
        self.backward[:0] = backward

    def cleared(self, *shape: int) -> np.ndarray:
        """A buffer that is zero whenever the stage starts."""
        values = buffer(*shape)
        self.forward.insert(0, (kernel(products.clear), values, values.size))
        return values


@dataclass
class _Units:
    """A block's (unit, row) values. Once activated they have slopes, and end in a row of ones."""

    values: np.ndarray
    gradient: np.ndarray
    width: int
    slopes: np.ndarray | None = None


def _elementwise(operation: str) -> Callable[..., Traced]:
    return lambda self, *arguments: Traced(operation, *arguments)


class Recorder(Operations):
    exp, expm1, log, log1p = map(_elementwise, ("exp", "expm1", "log", "log1p"))
    sqrt, tanh, softplus, if_positive = map(_elementwise, ("sqrt", "tanh", "softplus", "if_positive"))

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.once, self.each_block = blocks, Stage(), Stage()
        self.chosen = np.zeros((blocks.count, blocks.length), np.uint32)  # a minibatch's rows
        self.gathering: list[Step] = []
        self._gathered: dict[int, np.ndarray] = {}
        self._shape = blocks.length, blocks.stride

    def add_up(self, values: Traced, total: np.ndarray) -> None:
        """Make `values` part of the log density."""
        self._stage_of(values).add([], [formula_step(values, "sum", total)])

    def constant(self, values: np.ndarray) -> Traced:
        return Stored.constant(values)

    def mix(self, parameters: Traced, matrix: np.ndarray | sparse.coo_array) -> Traced:
        source, entries = self._stored(parameters), sparse.coo_array(matrix)
        out = Stored(self.once.cleared(size := matrix.shape[1]), self.once.cleared(size), size, by_row=False)
        sizes, rows, columns = map(as_words, (entries.data.astype(float), entries.row, entries.col))
        product = kernel(lookups.sparse_product)
        self.once.add(
            [(product, out.values, source.values, sizes, columns, rows, len(sizes))],
            [(product, _gradient(source), _gradient(out), sizes, rows, columns, len(sizes))],
        )
        return out

    def scale_runs(self, weights: Traced, scales: Traced, lengths: np.ndarray) -> Traced:
        weights, scales, ends = self._stored(weights), self._stored(scales), as_words(np.cumsum([0, *lengths]))
        out = Stored(buffer(weights.size), self.once.cleared(weights.size), weights.size, by_row=False)
        inputs, runs = (weights.values, scales.values), (ends, len(lengths))
        self.once.add(
            [(kernel(products.scale_runs), out.values, *inputs, *runs)],
            [(kernel(products.unscale_runs), _gradient(out), *inputs, _gradient(scales), *runs, _gradient(weights))],
        )
        return out

    def by_row(self, columns: Mapping[str, np.ndarray]) -> dict[str, Traced]:
        table = self._rows(columns, lambda: np.column_stack([as_words(values) for values in columns.values()]))
        return {name: self.column(table[:, place]) for place, name in enumerate(columns)}

    def column(self, by_block: np.ndarray) -> Traced:
        return Stored(ByBlock(by_block), None, self.blocks.length, by_row=True)

    def take(self, parameters: Traced, index: Stored) -> Traced:
        source, stage, length = self._stored(parameters), self.each_block, self.blocks.length
        out = Stored(stage.cleared(length), stage.cleared(length), length, by_row=True)
        stage.add(
            [(kernel(lookups.take), out.values, source.values, index.values, 1, *self._shape)],
            [(kernel(lookups.put), _gradient(out), _gradient(source), index.values, 1, *self._shape)],
        )
        return out

    def from_inputs(
        self, weights: Stored, inputs: Inputs, width: int, has_bias: bool, onto: _Units | None = None
    ) -> _Units:
        n_plain, out = inputs.values.shape[1] + has_bias, onto or self._new_units(width)
        first_plain = weights.size - n_plain * width
        x = ByBlock(self._rows(inputs.values, lambda: inputs.values))
        self._dense(weights[:, first_plain:], x, n_plain, out, "store" if onto is None else "add")
        if inputs.lookups is not None:
            self._look_up(weights[:, :first_plain], inputs.lookups, out)
        return out

    def from_units(self, weights: Stored, units: _Units, width: int) -> _Units:
        assert units.slopes is not None
        out, sizes = self._new_units(width), (width, units.width, 1, width, *self._shape)
        back = kernel(products.multiply, finish="slope")
        self.each_block.add([], [(back, units.gradient, weights.values, out.gradient, units.slopes, *sizes)])
        self._dense(weights, units.values, units.width + 1, out, "store")
        return out

    def from_levels(self, weights: Stored, level: np.ndarray, width: int, onto: _Units) -> _Units:
        table = self._rows(level, lambda: as_words(level))
        for factor in range(level.shape[1]):
            rest = ByBlock(table[:, factor]), width, *self._shape
            self.each_block.add(
                [(kernel(lookups.take), onto.values, weights.values, *rest)],
                [(kernel(lookups.put), onto.gradient, _gradient(weights), *rest)],
            )
        return onto

    def activate(self, activation: Callable[[Traced], Traced], units: _Units) -> _Units:
        values = buffer(units.width + 1, self.blocks.stride)
        values[-1] = 1
        self.each_block.add([(activation_kernel(activation), values, units.values, values[:-1].size)])
        return _Units(values, units.gradient, units.width, slopes=units.values)

    def split(self, units: _Units) -> list[Traced]:
        self._clear_gradient(units)
        return [Stored(units.values[own], units.gradient[own], self.blocks.length, True) for own in range(units.width)]

    def log_softmax(self, units: _Units, label: Stored) -> Traced:
        self._clear_gradient(units)
        length, slopes, sizes = self.blocks.length, buffer(units.width, self.blocks.stride), (units.width, *self._shape)
        out = Stored(buffer(length), self.each_block.cleared(length), length, by_row=True)
        self.each_block.add(
            [(kernel(softmax.log_softmax), out.values, slopes, units.values, label.values, *sizes)],
            [(kernel(softmax.log_softmax_reverse), _gradient(out), slopes, units.gradient, *sizes)],
        )
        return out

    def _new_units(self, width: int) -> _Units:
        """Lookups write whole vectors of units, so there are spare ones, whose gradient stays 0."""
        return _Units(buffer(padded(width), self.blocks.stride), buffer(padded(width), self.blocks.stride), width)

    def _clear_gradient(self, units: _Units) -> None:
        self.each_block.add([(kernel(products.clear), units.gradient, units.width * self.blocks.stride)])

    def _dense(self, weights: Stored, below: np.ndarray | ByBlock, n_in: int, out: _Units, finish: str) -> None:
        forward, sizes = kernel(products.multiply, finish=finish), (n_in, out.width)
        self.each_block.add(
            [(forward, out.values, weights.values, below, 0, *sizes, out.width, 1, *self._shape)],
            [(kernel(products.weight_gradient), _gradient(weights), below, out.gradient, *sizes, *self._shape)],
        )

    def _look_up(self, weights: Stored, source: Lookups, out: _Units) -> None:
        """Each basis times its weights is a small table, and the rows interpolate in that."""
        first_knots = np.cumsum([0, *map(len, source.bases)])
        width, wide, start = out.width, padded(out.width), 0
        table, by_table = buffer(first_knots[-1] + 1, wide), self.once.cleared(first_knots[-1] + 1, wide)
        for basis, first in zip(source.bases, first_knots):
            (n_knots, n_features), mix, matrix = basis.shape, kernel(products.mix_rows), as_words(basis.ravel())
            own = weights[:, start : (start := start + n_features * width)]
            forward = n_features, n_knots, 1, n_features, width, width, wide
            backward = n_knots, n_features, n_features, 1, width, wide, width
            # This overwrites the gradient. That is safe for scaled weights, since nothing else reads these.
            self.once.add(
                [(mix, table[first:], matrix, own.values, *forward)],
                [(mix, _gradient(own), matrix, by_table[first:], *backward)],
            )
        knot = ByBlock(self._rows(source.knot, lambda: as_words(source.knot + first_knots[:-1])))
        rest = knot, ByBlock(self._rows(source.share, lambda: source.share)), len(source.bases), wide, *self._shape
        self.each_block.add(
            [(kernel(lookups.interpolate), out.values, table, *rest)],
            [(kernel(lookups.distribute), out.gradient, by_table, *rest)],
        )

    def _rows(self, owner: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        """As (block, column, row), with a last column of ones."""
        table = self.blocks.table(owner, make)
        if not self.blocks.is_minibatch:
            return table
        if id(table) not in self._gathered:
            self._gathered[id(table)] = out = buffer(self.blocks.count, table.shape[1], self.blocks.stride)
            gather = kernel(lookups.gather_rows)
            self.gathering.append((gather, ByBlock(out), table, ByBlock(self.chosen), table.shape[1], *self._shape))
        return self._gathered[id(table)]

    def _stage_of(self, values: Traced) -> Stage:
        return self.each_block if values.by_row else self.once

    def _stored(self, values: Traced) -> Stored:
        if isinstance(values, Stored):
            return values
        stage, out = self._stage_of(values), buffer(values.size)
        gradient = stage.cleared(values.size)
        stage.add([formula_step(values, "value", out)], [formula_step(values, "reverse", gradient)])
        return Stored(out, gradient, values.size, values.by_row)


def _gradient(values: Stored) -> np.ndarray:
    assert values.gradient is not None, "this must depend on the parameters"
    return values.gradient

"""Kernels that go by an index, where a product would mostly multiply by zeros."""

from bnnbench.engine.lanes import LANES, Count, Floats, Register, loop, transposed


def interpolate(
    out: Floats,
    table: Floats,
    knot: Floats,
    share: Floats,
    n_columns: Count,
    width: Count,
    n_rows: Count,
    stride: Count,
) -> None:
    """For each row and column, add to the units a point `share` of the way from table[knot] to table[knot + 1].

    A table's row is `width` units, in whole vectors. The sums run across units, and are turned to run across rows.
    """
    for first in loop(n_rows, LANES):
        for unit in loop(width, LANES):
            sums = [Register() for _ in range(LANES)]
            for column in loop(n_columns):
                knots, shares = (values + (column * stride + first) for values in (knot, share))
                for row, total in enumerate(sums):
                    entry = table + (knots.whole(row) * width + unit)
                    low = entry.load()
                    total.add(low + shares.one(row) * (entry.load(width) - low))
            for offset, values in enumerate(transposed([total.get() for total in sums])):
                out.add((unit + offset) * stride + first, values)


def distribute(
    delta: Floats,
    by_table: Floats,
    knot: Floats,
    share: Floats,
    n_columns: Count,
    width: Count,
    n_rows: Count,
    stride: Count,
) -> None:
    """The reverse of `interpolate`. A row's columns come together, since neighbouring rows often share an entry."""
    for first in loop(n_rows, LANES):
        for unit in loop(width, LANES):
            changes = transposed([delta.load((unit + offset) * stride + first) for offset in range(LANES)])
            for row, change in enumerate(changes):
                for column in loop(n_columns):
                    place = column * stride + first + row
                    entry, upper = by_table + (knot.whole(place) * width + unit), share.one(place) * change
                    entry.add(0, change - upper)
                    entry.add(width, upper)


def take(out: Floats, table: Floats, index: Floats, width: Count, n_rows: Count, stride: Count) -> None:
    """out[unit, row] += table[index[row], unit], for a table too long to pad."""
    for unit in loop(width):
        for row in loop(n_rows):
            out.add_few(unit * stride + row, table.one(index.whole(row) * width + unit))


def put(delta: Floats, by_table: Floats, index: Floats, width: Count, n_rows: Count, stride: Count) -> None:
    """The reverse of `take`."""
    for unit in loop(width):
        for row in loop(n_rows):
            by_table.add_few(index.whole(row) * width + unit, delta.one(unit * stride + row))


def sparse_product(out: Floats, values: Floats, entries: Floats, to: Floats, source: Floats, count: Count) -> None:
    """out[to] += entries * values[source]. With `to` and `source` swapped, it is its own reverse."""
    for entry in loop(count):
        out.add_few(to.whole(entry), entries.one(entry) * values.one(source.whole(entry)))


def gather_rows(out: Floats, table: Floats, chosen: Floats, width: Count, n_rows: Count, stride: Count) -> None:
    """The chosen rows of a (row, width) table, as a (width, row) block. It copies bits, so indices pass through."""
    for first in loop(n_rows, LANES):
        rows = [table + chosen.whole(first + row) * width for row in range(LANES)]
        for column in loop(width, LANES):
            for offset, values in enumerate(transposed([row.load(column) for row in rows])):
                out.store((column + offset) * stride + first, values)

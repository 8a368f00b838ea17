"""The kernels of a dense layer, on a block laid out (unit, row). Rows come in whole vectors, `stride` apart.

BLAS is slow on products this narrow unless the CPU has AVX-512, and would need its threads held back.
"""

from itertools import product

from bnnbench.engine.lanes import LANES, Count, Floats, Lanes, Register, first_lanes, loop, sums_of_four, tiles, vectors

# A tile's sums must all stay in registers, with a few to spare: there are 32 with AVX-512, and otherwise 16.
_TILE_UNITS = (4, 2, 1)
_TILE_VECTORS = (4, 2, 1) if LANES == 16 else (3, 2, 1)


def multiply(
    out: Floats,
    weights: Floats,
    below: Floats,
    slope: Floats,
    n_in: Count,
    n_out: Count,
    by_in: Count,
    by_out: Count,
    n_rows: Count,
    stride: Count,
    *,
    finish: str,
) -> None:
    """out[j] = the sum over i of weights[i by_in + j by_out] below[i].

    `finish` is "store", "add" to what is there, or "slope" to store it times slope[j].
    """
    for row, span in tiles(n_rows, [LANES * count for count in _TILE_VECTORS]):
        offsets = range(0, span, LANES)
        for first, height in tiles(n_out, _TILE_UNITS):
            sums = {cell: Register() for cell in product(range(height), offsets)}
            for source in loop(n_in):
                inputs = {offset: (below + (source * stride + row)).load(offset) for offset in offsets}
                for unit in range(height):
                    weight = weights.one(source * by_in + (first + unit) * by_out)
                    for offset in offsets:
                        sums[unit, offset].add(weight * inputs[offset])
            for (unit, offset), total in sums.items():
                place = (first + unit) * stride + row + offset
                if finish == "add":
                    out.add(place, total.get())
                else:
                    out.store(place, total.get() * slope.load(place) if finish == "slope" else total.get())


def weight_gradient(
    gradient: Floats, below: Floats, delta: Floats, n_in: Count, n_out: Count, n_rows: Count, stride: Count
) -> None:
    """gradient[i, j] += the sum over rows of below[i] delta[j]."""
    for source, height in tiles(n_in, (_TILE_VECTORS[0], 1)):
        for first, width in tiles(n_out, _TILE_UNITS):
            sums = [[Register() for _ in range(width)] for _ in range(height)]
            for row in loop(n_rows, LANES):
                inputs = [below.load((source + unit) * stride + row) for unit in range(height)]
                for unit in range(width):
                    change = delta.load((first + unit) * stride + row)
                    for own, values in zip(sums, inputs):
                        own[unit].add(values * change)
            for unit, own in enumerate(sums):
                gradient.add_few((source + unit) * n_out + first, sums_of_four([total.get() for total in own]), width)


def scale_runs(out: Floats, weights: Floats, scales: Floats, ends: Floats, n_runs: Count) -> None:
    """Multiply each run of weights by its scale. Run r goes from ends[r] to ends[r + 1]."""
    for run in loop(n_runs):
        start, scale = ends.whole(run), scales.one(run)
        for place, mask in vectors(ends.whole(run + 1) - start):
            out.store(start + place, weights.load(start + place, mask) * scale, mask)


def unscale_runs(
    by_out: Floats, weights: Floats, scales: Floats, by_scale: Floats, ends: Floats, n_runs: Count, by_weight: Floats
) -> None:
    """The reverse of `scale_runs`."""
    for run in loop(n_runs):
        start, scale, total = ends.whole(run), scales.one(run), Register()
        for place, mask in vectors(ends.whole(run + 1) - start):
            change = by_out.load(start + place, mask)
            total.add(change * weights.load(start + place, mask))
            by_weight.add(start + place, change * scale, mask)
        by_scale.add_few(run, total.get().sum())


def clear(values: Floats, count: Count) -> None:
    """Rounds up to whole vectors."""
    for place in loop(count, LANES):
        values.store(place, Lanes(0))


def mix_rows(
    out: Floats,
    matrix: Floats,
    rows: Floats,
    n_in: Count,
    n_out: Count,
    by_in: Count,
    by_out: Count,
    width: Count,
    in_stride: Count,
    out_stride: Count,
) -> None:
    """As `multiply`, but on rows of any `width`, which need not be padded: a small matrix times a layer's weights."""
    for start in loop(width, LANES):
        mask = first_lanes(width - start)
        for first, height in tiles(n_out, (8, 4, 1)):
            sums = [Register() for _ in range(height)]
            for source in loop(n_in):
                values = rows.load(source * in_stride + start, mask)
                for unit, total in enumerate(sums):
                    total.add(matrix.one(source * by_in + (first + unit) * by_out) * values)
            for unit, total in enumerate(sums):
                out.store((first + unit) * out_stride + start, total.get(), mask)

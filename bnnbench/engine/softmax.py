"""The one likelihood that is not a formula in a fixed number of outputs."""

from bnnbench.engine.functions import exp, log
from bnnbench.engine.lanes import LANES, Count, Floats, Register, loop, where


def log_softmax(
    out: Floats, slopes: Floats, logits: Floats, chosen: Floats, n_classes: Count, n_rows: Count, stride: Count
) -> None:
    """The log probability of each row's chosen class, and its slope in each logit."""
    for row in loop(n_rows, LANES):
        largest, total, picked, own = Register(logits.load(row)), Register(), Register(), Register(chosen.load(row))
        for label in loop(n_classes):
            largest.set(logits.load(label * stride + row).clamp(largest.get()))
        for label in loop(n_classes):
            shifted = logits.load(label * stride + row) - largest.get()
            slopes.store(label * stride + row, odds := exp(shifted))
            total.add(odds)
            picked.add(where(abs(own.get()) < 0.5, shifted, 0))
            own.set(own.get() - 1)
        out.store(row, picked.get() - log(total.get()))
        share = 1 / total.get()
        own.set(chosen.load(row))
        for label in loop(n_classes):
            place = label * stride + row
            slopes.store(place, where(abs(own.get()) < 0.5, 1, 0) - slopes.load(place) * share)
            own.set(own.get() - 1)


def log_softmax_reverse(
    by_out: Floats, slopes: Floats, by_logit: Floats, n_classes: Count, n_rows: Count, stride: Count
) -> None:
    for label in loop(n_classes):
        for row in loop(n_rows, LANES):
            by_logit.add(label * stride + row, by_out.load(row) * slopes.load(label * stride + row))

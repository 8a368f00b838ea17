"""A category's levels, and finding them again however they are spelt or typed."""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from bnnbench.tables.cells import distinct_labels, number_in
from bnnbench.tables.names import folded

NEW, BLANK = -1, -2
_TRUTHS = {"true": "1", "false": "0"}
_LARGEST_FRACTION = 2**23  # float32 holds none beyond it


def count_labels(cells: pd.Series) -> dict[str, int]:
    """How many cells have each label. Blanks are left out."""
    codes, labels = distinct_labels(cells)
    counts: dict[str, int] = {}
    for label, count in zip(labels, np.bincount(codes).tolist()):
        if label is not None and count:
            counts[label] = counts.get(label, 0) + count
    return counts


def count_levels(cells: pd.Series) -> dict[str, int]:
    """`count_labels`, commonest first, with `NICE` counted as `Nice` if that is the commoner, and 1 as True."""
    counts = _commonest_first(count_labels(cells))
    usual: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for label, count in counts.items():
        merged[usual.setdefault(_spelling(label), label)] += count
    # Where case is all that tells the labels apart, as in AA, Aa and aa, it is meant.
    return _commonest_first(merged) if 1 < len(merged) < len(counts) else counts


def _commonest_first(counts: dict[str, int]) -> dict[str, int]:
    return {label: counts[label] for label in sorted(sorted(counts), key=counts.__getitem__, reverse=True)}


def _spelling(label: str) -> str:
    plain = folded(label)
    return _TRUTHS.get(plain, plain)


def _value(label: str) -> object:
    """What a label stands for, where a change of dtype would respell it: 007 and 7, a float32, a time."""
    plain = _spelling(label)
    if plain.isdecimal() and len(plain) < 100:
        return int(plain)  # a float would round a long code
    if not math.isnan(number := number_in(plain)):
        return float(np.float32(number)) if abs(number) < _LARGEST_FRACTION else number
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(label)  # with zones, equal if they are the same instant
    return plain


class LevelFinder:
    """A label is the level of that name. With `any_spelling`, it is otherwise the only level that means the same."""

    def __init__(self, levels: Sequence[str], any_spelling: bool = True) -> None:
        self._levels = levels
        self._keys: Sequence[Callable[[str], object]] = (_spelling, _value) if any_spelling else ()
        self._exact = {level: place for place, level in enumerate(levels)}
        self._by_key: dict[Callable[[str], object], dict[object, int]] = {}

    def find(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among the levels, or NEW, or BLANK."""
        codes, labels = distinct_labels(cells, self._exact)
        return np.array([BLANK if label is None else self._place(label) for label in labels], np.intp)[codes]

    def _place(self, label: str) -> int:
        if (place := self._exact.get(label)) is not None:
            return place
        for key in self._keys:
            if (place := self._places(key).get(key(label))) is not None:
                return place
        return NEW

    def _places(self, key: Callable[[str], object]) -> dict[object, int]:
        """Made on first need, since most labels are found by name."""
        if key not in self._by_key:
            places: dict[object, int] = {}
            for place, meaning in enumerate(map(key, self._levels)):
                places[meaning] = NEW if meaning in places else place
            self._by_key[key] = places
        return self._by_key[key]

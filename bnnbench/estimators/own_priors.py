"""A user's priors for a logistic regression's coefficients, carried from their units into the model's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from bnnbench.features.categories import Category, Contrasts
from bnnbench.features.encoding import Encoding
from bnnbench.features.plain import Plain
from bnnbench.runtime.errors import suggest
from bnnbench.tables.columns import Column
from bnnbench.tables.roles import CATEGORY
from bnnbench.tables.targets import ClassTarget

_MOST_LEVELS = 100


def chosen_priors(
    priors: Mapping[str | int, Sequence[float]], encoding: Encoding, labels: ClassTarget | None
) -> tuple[Encoding, list[list[float]]]:
    """The encoding, changed where need be, and a (feature, mean, sd) for each prior.

    A key is a number's column, a column of True and False, or "column=level": that level against the other one
    or, among more, against the commonest. A category's own name stands for all its levels, if the mean is 0.
    """
    if not priors:
        return encoding, []
    if labels is None or len(labels.classes) != 2:
        raise ValueError("Priors for single columns are in log odds, so they need a target with two classes.")
    coders, wanted = list(encoding.coders), {}
    for key, pair in priors.items():
        mean, sd = _checked(key, pair)
        place, level = _find(key, encoding)
        column, coder = encoding.pairs[place]
        if column.role != CATEGORY:
            plain = coder
            assert isinstance(plain, Plain)
            wanted[column.name] = mean * plain.scale[0], sd * plain.scale[0]
            continue
        if not isinstance(coder, Category) or len(coder.counts) > _MOST_LEVELS:
            raise ValueError(f"A prior for {key!r} needs scaling='auto', and at most {_MOST_LEVELS} levels.")
        coders[place] = contrasts = Contrasts(coder.counts, coder.trust)
        for name, sign in _contrasts_meant(key, level, mean, column, contrasts):
            wanted[name] = sign * mean, sd
    encoding = replace(encoding, coders=tuple(coders))
    return encoding, [[encoding.feature_names.index(name), *map(float, pair)] for name, pair in wanted.items()]


def _checked(key: object, pair: Sequence[float]) -> tuple[float, float]:
    is_pair = np.ndim(pair) == 1 and len(pair) == 2 and all(isinstance(value, Real) for value in pair)
    if not is_pair or not math.isfinite(pair[0]) or not 0 < pair[1] < math.inf:
        raise ValueError(f"The prior for {key!r} must be a mean and an sd above 0, such as (0, 0.5), not {pair!r}.")
    return float(pair[0]), float(pair[1])


def _find(key: str | int, encoding: Encoding) -> tuple[int, str | None]:
    columns, used = encoding.schema.columns, [column.name for column in encoding.schema.used]
    name, names = str(key), [column.name for column in columns]
    if name not in names and isinstance(key, int | np.integer) and 0 <= key < len(names):
        name = names[key]
    if name in used:
        return used.index(name), None
    if name in names:
        raise ValueError(f"Column {name!r} has a prior, but is {columns[names.index(name)].describe()}.")
    levels = {
        f"{own.name}={level}": (place, level)
        for place, own in enumerate(encoding.schema.used)
        for level in own.categories
    }
    if name not in levels:
        raise ValueError(f"There is a prior for {key!r}, but no such column or level. {suggest(key, [*used, *levels])}")
    return levels[name]


def _contrasts_meant(
    key: object, level: str | None, mean: float, column: Column, contrasts: Contrasts
) -> list[tuple[str, int]]:
    names, reference = contrasts.names(column), column.categories[contrasts.reference]
    if level is None and column.categories == ["False", "True"]:
        level = "True"
    if level is None:
        if mean:
            raise ValueError(f"{key!r} is a category, so a mean other than 0 must name its level, as {names[0]!r}.")
        return [(name, 1) for name in names]
    if level != reference:
        return [(f"{column.name}={level}", 1)]
    if len(names) > 1:
        raise ValueError(f"{level!r} is the commonest level of {column.name!r}, which the others are measured against.")
    return [(names[0], -1)]

"""The target: reading it, its classes or its scale, and the row weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.runtime.errors import suggest
from bnnbench.tables.cells import as_labels, as_numbers, as_text, first_of
from bnnbench.tables.columns import LARGEST
from bnnbench.tables.frames import as_column
from bnnbench.tables.levels import LevelFinder
from bnnbench.tables.roles import has_strays

MOST_CLASSES, MOST_GRADES = 1000, 200
_HEAVIEST_MEAN_WEIGHT = 100


def read_numbers(y: pd.Series) -> np.ndarray:
    """A numeric target, NaN where blank."""
    values, is_other = as_numbers(y)
    if is_other.any():
        raise ValueError(f"The target must be numbers for regression, but has {first_of(y, is_other)}.")
    if (is_huge := np.abs(values) > LARGEST).any():
        raise ValueError(f"The target has an infinite or too large value: {first_of(y, is_huge)}.")
    return values


def read_labels(cells: pd.Series) -> pd.Series:
    """A file's cells as class labels: integers if they all are, so that 10 sorts after 2."""
    labels = as_labels(cells)
    return labels.astype("Int64") if labels.dropna().str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else labels


def infer_task(cells: pd.Series) -> tuple[str, str]:
    """Regression or classification, and why."""
    values, is_other = as_numbers(cells)
    numbers = values[~np.isnan(values)]
    n_distinct = len(np.unique(numbers))
    # A stray word among numbers must come up as an error, not turn every number into a class.
    if n_distinct > 2 and (is_other.mean() < 0.05 or has_strays(cells, numbers, is_other)):
        return "regression", f"the target is numeric, with {n_distinct:,} values; --task overrules"
    return "classification", f"the target has {as_labels(cells).nunique():,} classes"


def has_label(y: pd.Series) -> np.ndarray:
    return (y if pd.api.types.is_numeric_dtype(y) else as_text(y)).notna().to_numpy()


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weight, is_other = as_numbers(as_column(sample_weight, n_rows, "sample_weight"))
    if is_other.any() or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight must be finite numbers, none negative: each is its row's repeat count.")
    if not weight.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    mean = weight[weight > 0].mean()
    if mean > _HEAVIEST_MEAN_WEIGHT or weight.sum() < 2:
        raise ValueError(
            f"sample_weight is a repeat count, so weights that average {mean:.3g} would make the intervals far "
            f"too {'narrow' if mean > 1 else 'wide'}. For survey or relative weights, pass w / w.mean()."
        )
    return weight


@dataclass(frozen=True)
class ClassTarget:
    classes: np.ndarray

    @classmethod
    def learn(cls, y: pd.Series) -> "ClassTarget":
        labels = pd.Series(np.asarray(y.unique())).infer_objects()
        if pd.api.types.is_float_dtype(labels):
            if not np.isfinite(labels).all():
                raise ValueError("The target has an infinite value.")
            if len(labels) > 2 and (labels != labels.round()).any() and len(labels) > min(20, len(y) / 3):
                raise ValueError("Unknown label type: the target looks continuous. Use BNNRegressor for numbers.")
        if labels.dtype == object and len(set(map(type, labels))) > 1:
            raise ValueError("The target mixes text and numbers. Make its labels all one or the other.")
        if len(labels) < 2:
            raise ValueError(f"The target has only one class, {str(labels[0])!r}; a classifier needs two or more.")
        if len(y) > 20 and len(labels) > 0.9 * len(y):
            raise ValueError(
                f"The target has {len(labels):,} classes in {len(y):,} rows, so it looks like an identifier."
            )
        if len(labels) > MOST_CLASSES:
            raise ValueError(f"The target has {len(labels):,} classes, past the limit of {MOST_CLASSES:,}.")
        return cls(np.sort(labels.to_numpy()))

    @classmethod
    def in_order(cls, order: Any, y: pd.Series) -> "ClassTarget":
        """`order` may list grades that these rows lack."""
        if isinstance(order, str | set | frozenset) or np.ndim(order) != 1:
            raise ValueError(f"order must be a list of the classes from lowest to highest, not {order!r}.")
        labels = pd.Series(list(order)).infer_objects()
        if len(labels) < 2 or labels.isna().any() or not as_labels(labels).is_unique or len(labels) > MOST_GRADES:
            raise ValueError(f"order must list from 2 to {MOST_GRADES} classes, each once, not {list(order)[:12]!r}.")
        grades = cls(labels.to_numpy())
        if (is_unlisted := (codes := grades.find(y)) < 0).any():
            label = y.iloc[np.argmax(is_unlisted)]
            raise ValueError(
                f"The target has {first_of(y, is_unlisted)}, which is not in order. {suggest(label, labels)}"
            )
        if np.ptp(codes) == 0:
            raise ValueError(f"The target has only one class, {str(y.iloc[0])!r}; a classifier needs two or more.")
        return grades

    def find(self, y: pd.Series) -> np.ndarray:
        """Each label's position among the classes, or -1."""
        codes = pd.Index(self.classes).get_indexer(y.to_numpy())
        if (codes < 0).any():  # perhaps the same labels, typed or spelt another way
            known = as_labels(pd.Series(self.classes), known=self.classes.astype(str)).fillna("")
            return np.maximum(LevelFinder(list(known)).find(y), -1) if known.is_unique else codes
        return codes

    def encode(self, y: pd.Series) -> np.ndarray:
        codes = self.find(y)
        if (is_new := codes < 0).any():
            label = y.iloc[np.argmax(is_new)]
            raise ValueError(f"The model never saw the class {first_of(y, is_new)}. {suggest(label, self.classes)}")
        return codes

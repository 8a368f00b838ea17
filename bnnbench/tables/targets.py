"""The target: reading it, its classes or its scale, and the row weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.runtime.errors import check_choice, suggest
from bnnbench.tables.cells import as_labels, as_numbers, as_text, first_of
from bnnbench.tables.columns import LARGEST
from bnnbench.tables.frames import as_column
from bnnbench.tables.levels import LevelFinder
from bnnbench.tables.roles import has_strays

TRANSFORMS = (None, "log", "logit")
MOST_CLASSES = 1000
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


@dataclass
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

    def log_slope(self, y: pd.Series) -> np.ndarray:
        return np.zeros(len(y))


@dataclass
class NumberTarget:
    """The model sees (transform(y) - centre) / scale."""

    transform: str | None
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, y: pd.Series, row_weight: np.ndarray, transform: str | None) -> "NumberTarget":
        check_choice("target_transform", transform, TRANSFORMS)
        values = cls(transform).encode(y)
        if np.ptp(values) <= 1e-14 * abs(values[0]):
            raise ValueError(f"The target is constant (always {y.iloc[0]:g}), so there is nothing to learn.")
        centre = float(np.average(values, weights=row_weight))
        return cls(transform, centre, float(np.sqrt(np.average((values - centre) ** 2, weights=row_weight))))

    def encode(self, target: pd.Series) -> np.ndarray:
        y = target.to_numpy()
        if self.transform is not None:
            if (is_outside := (y <= 0) | ((y >= 1) & (self.transform == "logit"))).any():
                allowed = "above 0" if self.transform == "log" else "strictly between 0 and 1"
                raise ValueError(
                    f"target_transform={self.transform!r} needs a target {allowed}, "
                    f"but it has {first_of(target, is_outside)}."
                )
            y = np.log(y) if self.transform == "log" else special.logit(y)
        return (y - self.centre) / self.scale

    def decode(self, z: np.ndarray) -> np.ndarray:
        y = self.centre + self.scale * z
        if self.transform is None:
            return y
        return np.exp(np.minimum(y, np.log(LARGEST))) if self.transform == "log" else special.expit(y)

    def log_slope(self, target: pd.Series) -> np.ndarray:
        """The log of `encode`'s derivative, which carries a density into the user's units."""
        y = target.to_numpy()
        stretch = np.ones_like(y) if self.transform is None else y if self.transform == "log" else y * (1 - y)
        return -np.log(self.scale * stretch)

    def moments(self, centre: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance, in the user's units, of normal noise with these on the model's scale."""
        if self.transform is None:
            return self.decode(centre), variance * self.scale**2
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        sd, middle = np.sqrt(variance), self.decode(centre)
        shift, square = np.zeros_like(middle), np.zeros_like(middle)
        for node, weight in zip(nodes, weights / weights.sum()):
            gap = self.decode(centre + node * sd) - middle
            shift += weight * gap
            square += weight * gap**2
        return middle + shift, square - shift**2


def resolution_of(z: np.ndarray) -> float:
    """The spacing of the values that a typical row's target could have taken, if they repeat."""
    distinct, counts = np.unique(z, return_counts=True)
    if len(distinct) > 0.9 * len(z):
        return 0.0
    gaps = np.diff(distinct)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return float(np.median(np.repeat(nearest, counts)))

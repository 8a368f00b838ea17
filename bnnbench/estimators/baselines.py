"""Any scikit-learn estimator as a baseline, scored like one of ours."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline

from bnnbench.diagnostics import scores
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.rows import Rows
from bnnbench.features.encoding import Encoding
from bnnbench.model.data import Target, evenly_spaced
from bnnbench.model.families.normal import NormalMixture
from bnnbench.model.families.scale import TargetScale
from bnnbench.runtime.errors import check_choice
from bnnbench.tables.roles import CATEGORY
from bnnbench.tables.schema import Overrules, Schema

_FOLDS = 5
_MOST_CELLS, _FEWEST_ROWS = 500_000, 20  # for the linear model in a report, which must not take long


def named_baseline(name: str, classifies: bool) -> Any:
    """ "linear" is ridge or logistic regression, with its penalty cross-validated. "constant" ignores X."""
    check_choice("baseline", name, ("linear", "constant"))
    if name == "constant":
        return DummyClassifier() if classifies else DummyRegressor()
    if not classifies:
        return RidgeCV(np.logspace(-3, 5, 17))
    penalties = {"C": np.logspace(-3, 3, 7)}
    return GridSearchCV(LogisticRegression(max_iter=1000), penalties, scoring=_LogScore(), cv=_folds(_FOLDS))


def settled_roles(schema: Schema) -> Overrules:
    """The roles as these rows decided them, for a fit to other rows."""
    left_out, used = ([column.name for column in schema.columns if column.is_used == kept] for kept in (False, True))
    return Overrules(left_out, [column.name for column in schema.used if column.role == CATEGORY], used)


class Baseline:
    """A Pipeline gets the table as it is. Other estimators get plain standardised features.

    Each of several targets gets its own copy. `order` lists the grades, if the classes are ordered.
    """

    def __init__(self, estimator: Any, overrules: Overrules, order: Sequence[Any] | None = None) -> None:
        self._estimator, self._overrules, self._order = estimator, overrules, order

    def fit(self, rows: Rows) -> Self:
        if rows.censored is not None:
            raise ValueError(
                "A baseline cannot take censored rows: it would learn their bounds as if they were values."
            )
        is_raw = isinstance(self._estimator, Pipeline)
        self._encoding = None if is_raw else Encoding.learn(rows.frame, rows.weight, self._overrules)[0]
        x = self._features(rows.frame)
        self._training = [(x[own.notna().to_numpy()], np.asarray(own.dropna())) for _, own in rows.y.items()]
        self._fits = [clone(self._estimator).fit(*pair) for pair in self._training]
        return self

    def row_scores(self, rows: Rows) -> pd.DataFrame:
        x = self._features(rows.frame)
        if is_classifier(self._estimator):
            return self._class_scores(x, np.asarray(rows.first_y))
        tables = [self._number_scores(place, x, own.to_numpy()) for place, (_, own) in enumerate(rows.y.items())]
        return scores.of_targets(dict(zip(rows.y.columns, tables)))

    def _class_scores(self, x: Any, truth: np.ndarray) -> pd.DataFrame:
        (fitted,) = self._fits
        is_true, is_probable = truth[:, None] == fitted.classes_, hasattr(fitted, "predict_proba")
        probabilities = (
            fitted.predict_proba(x) if is_probable else 1.0 * (fitted.predict(x)[:, None] == fitted.classes_)
        )
        table = scores.class_scores(is_true, probabilities)
        if self._order is not None:
            grades = np.array(self._order, dtype=object)
            by_grade = probabilities @ (fitted.classes_[:, None] == grades)
            table["rps"] = scores.ranked_probability_score(truth[:, None] == grades, by_grade)
        return table if is_probable else table.assign(log_loss=np.nan, confidence=np.nan)

    def _number_scores(self, place: int, x: Any, truth: np.ndarray) -> pd.DataFrame:
        """A point predictor is given normal noise, as large as its cross-validated residuals."""
        (seen, known), fitted = self._training[place], self._fits[place]
        residuals = known - cross_val_predict(fitted, seen, known, cv=_folds(min(_FOLDS, len(known))))
        mean, sigma = fitted.predict(x), np.sqrt(np.mean(residuals**2)) + 1e-12 * known.std()
        normal = NormalMixture(TargetScale(), mean[None], np.full((1, 1), sigma))
        density, crps = normal.log_likelihood(Target(truth))[0], scores.normal_crps(mean, sigma, truth)
        return scores.number_scores(truth, mean, density, normal.interval(scores.LEVEL), crps)

    def _features(self, frame: pd.DataFrame) -> Any:
        return frame if self._encoding is None else self._encoding.features(self._encoding.read(frame)).x.matrix


def linear_scores(fit: Fit, rows: Rows) -> pd.DataFrame | None:
    """A linear model's on these rows, if one can be had.

    It learns from the fit's training rows or, if those are gone, from the other folds of these.
    """
    training = rows if fit.rows is None else fit.rows
    if training.censored is not None or rows.censored is not None or len(training) < _FEWEST_ROWS:
        return None
    roles = replace(settled_roles(fit.encoding.schema), drop=None)
    baseline = Baseline(named_baseline("linear", fit.labels is not None), roles, fit.order)
    used, columns = fit.encoding.schema.used, fit.encoding.schema.select

    def narrowed(some: Rows, most: int | None = None) -> Rows:
        frame = pd.DataFrame({column.name: cells for column, cells in zip(used, columns(some.frame))})
        return replace(some, frame=frame).take(evenly_spaced(len(some), most or len(some)))

    most = max(1000, _MOST_CELLS // sum(min(len(column.levels), 100) or 1 for column in used))
    try:
        with warnings.catch_warnings(action="ignore"):  # of folds that lack a class, and of iterations
            if fit.rows is not None:
                return baseline.fit(narrowed(training, most)).row_scores(narrowed(rows))
            folds = list(_folds(_FOLDS).split(rows.positions))
            parts = [
                baseline.fit(narrowed(rows.take(a), most)).row_scores(narrowed(rows.take(b))).set_axis(b)
                for a, b in folds
            ]
    except ValueError:  # too few rows of some class, or no column that varies among these
        return None
    return pd.concat(parts).sort_index()


def beside(fit: Fit, by_row: pd.DataFrame) -> pd.DataFrame:
    """A baseline's scores, less those that cannot be held against this fit's: a density is no heap's probability."""
    unlike = by_row.filter(like="log_likelihood").columns if "heaps" in fit.fitted.point_masses else []
    return by_row.assign(**dict.fromkeys(unlike, np.nan))


def _folds(count: int) -> KFold:
    return KFold(count, shuffle=True, random_state=0)


@dataclass(frozen=True)  # a function would print as its address in a report
class _LogScore:
    """Unlike scikit-learn's own scorer, this takes a fold that lacks a class."""

    def __call__(self, estimator: Any, X: np.ndarray, y: np.ndarray) -> float:
        return -float(
            scores.class_scores(y[:, None] == estimator.classes_, estimator.predict_proba(X))["log_loss"].mean()
        )

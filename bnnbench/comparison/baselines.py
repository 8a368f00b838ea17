"""Any scikit-learn estimator as a baseline, scored like one of ours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline

from bnnbench.diagnostics.scores import LEVEL, class_scores, normal_crps, number_scores
from bnnbench.model.predictive import NumberMixture
from bnnbench.runtime.errors import check_choice
from bnnbench.tables.encoding import Encoding
from bnnbench.tables.schema import Overrules


def named_baseline(name: str, classifies: bool) -> Any:
    """ "linear" is ridge or logistic regression, with its penalty cross-validated. "constant" ignores X."""
    check_choice("baseline", name, ("linear", "constant"))
    if name == "constant":
        return DummyClassifier() if classifies else DummyRegressor()
    if not classifies:
        return RidgeCV(np.logspace(-3, 5, 17))
    penalties = {"C": np.logspace(-3, 3, 7)}
    return GridSearchCV(LogisticRegression(max_iter=1000), penalties, scoring=_LogScore(), cv=_folds(5))


class Baseline:
    """A Pipeline gets the table as it is. Other estimators get our standardised features."""

    def __init__(self, estimator: Any, overrules: Overrules) -> None:
        self.estimator, self._overrules = clone(estimator), overrules

    def fit(self, X: pd.DataFrame, y: pd.Series) -> None:
        is_raw = isinstance(self.estimator, Pipeline)
        self._encoding = None if is_raw else Encoding.learn(X, np.ones(len(X)), self._overrules)
        self._training = self._features(X), np.asarray(y)
        self.estimator.fit(*self._training)

    def row_scores(self, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
        features, truth = self._features(X), np.asarray(y)
        if is_classifier(self.estimator):
            is_true = truth[:, None] == self.estimator.classes_
            if hasattr(self.estimator, "predict_proba"):
                return class_scores(is_true, self.estimator.predict_proba(features))
            chosen = (self.estimator.predict(features)[:, None] == self.estimator.classes_).astype(float)
            return class_scores(is_true, chosen).assign(log_loss=np.nan, confidence=np.nan)
        # A point predictor is given normal noise, as large as its cross-validated residuals.
        seen, known = self._training
        residuals = known - cross_val_predict(self.estimator, seen, known, cv=_folds(min(5, len(known))))
        mean, sigma = self.estimator.predict(features), np.sqrt(np.mean(residuals**2)) + 1e-12 * known.std()
        normal = NumberMixture(mean[None], np.full((1, 1), sigma))
        interval = np.column_stack([normal.quantile((1 + sign * LEVEL) / 2) for sign in (-1, 1)])
        return number_scores(truth, mean, normal.log_likelihood(truth)[0], interval, normal_crps(mean, sigma, truth))

    def _features(self, X: pd.DataFrame) -> Any:
        return X if self._encoding is None else self._encoding.encode(X)[0]


def _folds(count: int) -> KFold:
    return KFold(count, shuffle=True, random_state=0)


@dataclass(frozen=True)  # a function would print as its address in a report
class _LogScore:
    """Unlike scikit-learn's own scorer, this takes a fold that lacks a class."""

    def __call__(self, estimator: Any, X: np.ndarray, y: np.ndarray) -> float:
        return -float(class_scores(y[:, None] == estimator.classes_, estimator.predict_proba(X))["log_loss"].mean())

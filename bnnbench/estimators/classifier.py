"""Bayesian classifiers: a neural network, and logistic regression."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from bnnbench.estimators import coefficients, predictions
from bnnbench.estimators.base import BayesianEstimator, PathLike, RandomState
from bnnbench.estimators.spec import OwnPriors
from bnnbench.inference.protocol import Method
from bnnbench.model.predictive import equal_tails
from bnnbench.runtime.errors import check_positive
from bnnbench.tables.frames import check_aligned
from bnnbench.tables.schema import ColumnKeys


class BayesianClassifier(ClassifierMixin, BayesianEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table X (a DataFrame or an array) and its labels y.

        `sample_weight` is each row's repeat count. Rows with no label are dropped. If the fit
        fails, the estimator stays as it was.
        """
        return self.fit_rows(self.spec().read(X, y, sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        labels = self.fit_.labels
        assert labels is not None
        return labels.classes

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        likeliest = self.fit_.by_row(X, lambda mixture, rows: mixture.mean().argmax(axis=1))
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(row, class) probabilities, averaged over the draws."""
        return self.fit_.by_row(X, lambda mixture, rows: mixture.mean())

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "mean") -> np.ndarray:
        """An equal-tailed interval for each class's probability, as (row, class, 2)."""
        if kind == "observation":
            raise ValueError("A class has no interval. Use kind='mean' for its probability's, or predict_set.")
        predictions.check_interval(self.fit_, prob, kind)
        return self.fit_.by_row(X, lambda mixture, rows: equal_tails(mixture.functions(), prob))

    def predict_set(self, X: Any, prob: float = 0.95) -> np.ndarray:
        """A (row, class) mask: the fewest classes that hold `prob` between them, or after `calibrate`
        a conformal set. The likeliest class is always in."""
        check_positive("prob", prob, below=1)
        probabilities = self.predict_proba(X)
        if len(self.fit_.conformity):
            least = np.minimum(-self.fit_.conformal_limit(prob), probabilities.max(axis=1))
        else:
            descending = -np.sort(-probabilities, axis=1)
            last = (descending.cumsum(axis=1)[:, :-1] < prob).sum(axis=1)
            least = descending[np.arange(len(last)), last]
        return probabilities >= least[:, None]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        check_aligned(X, y, "y")
        return float(super().score(X, y, sample_weight))


class BNNClassifier(BayesianClassifier):
    """A Bayesian neural network for two or more classes, whose labels are any strings or numbers.

    `order` lists ordered classes, such as grades, from lowest to highest; `classes_` is then in that order.
    The other parameters are those of `BNNRegressor` that do not describe a number. The automatic
    `activation` is "tanh", or "relu" for a table of more than 40,000 rows or 200 columns, or with plain features.
    """

    _TASK = "classes"

    def __init__(
        self,
        hidden: int | Sequence[int] | str = "auto",
        *,
        activation: str = "auto",
        prior: str = "hierarchical",
        order: Sequence[Any] | None = None,
        ordered_biases: bool = True,
        method: str | Method = "auto",
        drop: ColumnKeys | None = None,
        categorical: ColumnKeys | None = None,
        keep: ColumnKeys | None = None,
        scaling: str = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        time_limit: float | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        stan_file: PathLike | None = None,
        output_dir: PathLike | None = None,
    ) -> None:
        self._store(locals())


class BayesianLogisticRegression(BayesianClassifier):
    """Bayesian logistic regression, by softmax if there are more than two classes.

    For two classes, `prior` may be a dict such as {"age": (0, 0.05), "smoker=yes": (0.7, 0.3)}: a normal prior's
    mean and sd, in log odds of the second class per unit, or against the other (or the commonest) level. Other
    columns are as by default. The other parameters are those of `BNNRegressor` that do not describe a network or
    its noise.
    """

    _TASK = "logistic"

    def __init__(
        self,
        *,
        prior: str | OwnPriors = "hierarchical",
        method: str | Method = "auto",
        drop: ColumnKeys | None = None,
        categorical: ColumnKeys | None = None,
        keep: ColumnKeys | None = None,
        scaling: str = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        time_limit: float | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        stan_file: PathLike | None = None,
        output_dir: PathLike | None = None,
    ) -> None:
        self._store(locals())

    def coefficients(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each term and the "intercept": log odds in your units, and odds ratios, with intervals.

        Each level is against its column's `reference`, the commonest. The intercept is for those levels, with
        every number at 0. With more than two classes, each has its rows against the first.
        """
        predictions.check_interval(self.fit_, prob, "mean")
        return coefficients.coefficients(self.fit_, prob)

    @property
    def coef_(self) -> np.ndarray:
        """Posterior means in your units, as (1, column) for two classes or (class, column). `coef_names_` names them.

        Each input column has one: 0 if it is left out, and for a category its largest level's. `coefficients()`
        has every level, blank marker and date cycle.
        """
        return coefficients.lined_up(self.fit_)[1]

    @property
    def coef_names_(self) -> list[str]:
        return coefficients.lined_up(self.fit_)[0]

    @property
    def intercept_(self) -> np.ndarray:
        """The posterior mean log odds (or logits) where every number is 0, before any level's effect."""
        return coefficients.lined_up(self.fit_)[2]

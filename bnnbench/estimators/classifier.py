"""Bayesian classifiers: a neural network, and logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bnnbench.diagnostics.scores import class_scores
from bnnbench.estimators.architecture import hidden_widths, make_network
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.fitting import PathLike, RandomState, Rows
from bnnbench.inference.own_program import Program
from bnnbench.inference.protocol import Method
from bnnbench.model.fitted import Fitted
from bnnbench.model.likelihoods import Classes, TwoClasses
from bnnbench.model.network import Network, Problem
from bnnbench.model.predictive import equal_tails, log_mean_exp
from bnnbench.runtime.errors import check_positive
from bnnbench.tables.schema import ColumnKeys
from bnnbench.tables.targets import ClassTarget, has_label


class BayesianClassifier(ClassifierMixin, BayesianEstimator):
    _target: ClassTarget

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._target.classes

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        likeliest = self._by_row(X, lambda mixture, rows: _mean_probabilities(mixture, rows).argmax(axis=1))
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(row, class) probabilities, averaged over the draws."""
        return self._by_row(X, _mean_probabilities)

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "mean") -> np.ndarray:
        """An equal-tailed interval for each class's probability, as (row, class, 2)."""
        if kind == "observation":
            raise ValueError("A class has no interval. Use kind='mean' for its probability's, or predict_set.")
        self._check_interval(prob, kind)
        return self._by_row(X, lambda mixture, rows: equal_tails(mixture.probabilities(), prob))

    def predict_set(self, X: Any, prob: float = 0.95) -> np.ndarray:
        """A (row, class) mask: the fewest classes that hold `prob` between them, or after `calibrate`
        a conformal set. The likeliest class is always in."""
        check_positive("prob", prob, below=1)
        probabilities = self.predict_proba(X)
        if len(self._conformity):
            least = np.minimum(-self._conformal_limit(prob), probabilities.max(axis=1))
        else:
            descending = -np.sort(-probabilities, axis=1)
            last = (descending.cumsum(axis=1)[:, :-1] < prob).sum(axis=1)
            least = descending[np.arange(len(last)), last]
        return probabilities >= least[:, None]

    def _functions(self, mixture: Any) -> np.ndarray:
        return mixture.probabilities()

    def _observe(self, mixture: Any, random: np.random.Generator) -> np.ndarray:
        return self.classes_[mixture.sample(random)]

    def _misfit(self, mixture: Any, y: np.ndarray) -> np.ndarray:
        return -mixture.probabilities().mean(axis=0)[np.arange(len(y)), y]

    def _row_scores(self, rows: Rows) -> pd.DataFrame:
        is_true = self._target.find(rows.y)[:, None] == np.arange(len(self.classes_))
        return class_scores(is_true, self._by_row(rows.frame, _mean_probabilities, warn=False))

    def _read_target(self, y: pd.Series) -> tuple[pd.Series, np.ndarray]:
        return y, has_label(y)

    def _learn_target(self, rows: Rows, program: Program | None) -> ClassTarget:
        return ClassTarget.learn(rows.y)

    def _share_explained(self, fitted: Fitted, problem: Problem) -> float:
        fit = fitted.map_mixtures(
            problem.x, lambda mixture, rows: log_mean_exp(mixture.log_likelihood(problem.y[rows]))
        )
        entropy = special.entr(np.bincount(problem.y) / problem.n_rows).sum()
        return 1 + float(np.concatenate(fit).mean()) / (entropy or np.inf)


def _mean_probabilities(mixture: Any, rows: slice) -> np.ndarray:
    return mixture.probabilities().mean(axis=0)


class BNNClassifier(BayesianClassifier):
    """A Bayesian neural network for two or more classes, whose labels are any strings or numbers.

    The parameters are those of `BNNRegressor`, less `noise` and `target_transform`; `activation` is
    "relu" by default.
    """

    def __init__(
        self,
        hidden: int | Sequence[int] | str = "auto",
        *,
        activation: str = "relu",
        prior: str = "hierarchical",
        ordered_biases: bool = True,
        method: str | Method = "auto",
        drop: ColumnKeys | None = None,
        categorical: ColumnKeys | None = None,
        keep: ColumnKeys | None = None,
        scaling: str = "columns",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        time_limit: float | None = None,
        device: str = "cpu",
        stan_file: PathLike | None = None,
        output_dir: PathLike | None = None,
    ) -> None:
        self._store(locals())

    def _make_network(self, x: np.ndarray, y: np.ndarray, target: ClassTarget) -> Network:
        likelihood = Classes(len(target.classes))
        hidden = hidden_widths(self.hidden, int(len(x) * np.log2(likelihood.n_classes)))  # more classes say more
        return make_network(x.shape[1], hidden, likelihood, self.activation, self.prior, self.ordered_biases)


class BayesianLogisticRegression(BayesianClassifier):
    """Bayesian logistic regression, by softmax if there are more than two classes.

    The parameters are those of `BNNRegressor` that do not describe a network or its noise.
    """

    def __init__(
        self,
        *,
        prior: str = "hierarchical",
        method: str | Method = "auto",
        drop: ColumnKeys | None = None,
        categorical: ColumnKeys | None = None,
        keep: ColumnKeys | None = None,
        scaling: str = "columns",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        time_limit: float | None = None,
        device: str = "cpu",
        stan_file: PathLike | None = None,
        output_dir: PathLike | None = None,
    ) -> None:
        self._store(locals())

    @property
    def coef_(self) -> np.ndarray:
        """Posterior means in the user's units, as (1, feature) for two classes or (class, feature).

        `coef_names_` names the features: a category has several, and a column left out has none.
        """
        return self._mean("coef").reshape(-1, len(self.coef_names_)) / self._encoding.scale

    @property
    def coef_names_(self) -> list[str]:
        check_is_fitted(self)
        return self._encoding.feature_names

    @property
    def intercept_(self) -> np.ndarray:
        """The posterior mean log odds (or logits) where every feature is 0 in the user's units."""
        return self._mean("intercept") - self.coef_ @ self._encoding.centre

    def _mean(self, name: str) -> np.ndarray:
        check_is_fitted(self)
        if self.stan_file is not None:
            raise AttributeError(f"A fit of your own Stan program has no {name}_; see to_datatree().")
        return self._fitted.parameters()[name].mean(axis=(0, 1), dtype=float)

    def _make_network(self, x: np.ndarray, y: np.ndarray, target: ClassTarget) -> Network:
        likelihood = TwoClasses() if len(target.classes) == 2 else Classes(len(target.classes))
        return make_network(x.shape[1], (), likelihood, "logistic", self.prior, False)

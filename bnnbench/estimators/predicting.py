"""The part of every estimator that predicts: densities, draws, scores and calibration, a block of rows at a time."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bnnbench.diagnostics.scores import summarise
from bnnbench.estimators.fitting import Fitting, RandomState, Rows, draw_seed
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import log_mean_exp
from bnnbench.runtime.errors import (
    ExtrapolationWarning,
    FitWarning,
    check_choice,
    check_count,
    check_positive,
)
from bnnbench.runtime.workers import count_jobs
from bnnbench.tables.encoding import features
from bnnbench.tables.frames import as_frame

KINDS = ("observation", "mean")
_CHUNK_CELLS = 4_000_000  # features encoded at once


class Predicting(Fitting):
    @property
    def posterior_(self) -> Posterior:
        """The draws, shaped (chain, draw, parameter), with the facts of the run."""
        check_is_fitted(self)
        return self._fitted.posterior

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._encoding.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_is_fitted(self)
        if not self._encoding.schema.by_name:
            raise AttributeError("The training table had no column names.")
        return np.array([column.name for column in self._encoding.schema.columns], dtype=object)

    @property
    def columns_(self) -> pd.DataFrame:
        """How the fit used each column of its table, or why it did not."""
        check_is_fitted(self)
        described = [(column.name, column.role, column.describe()) for column in self._encoding.schema.columns]
        return pd.DataFrame(described, columns=["column", "role", "use"]).set_index("column")

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """Each row's log posterior predictive density (or probability), in y's units. NaN where y is blank."""
        check_is_fitted(self)
        rows = self._read_rows(X, y, least=1)
        density = np.full(len(rows.y) + rows.n_without_target, np.nan)
        density[rows.y.index] = self._log_likelihood(rows, log_mean_exp, warn=True)
        return density

    def sample_predictive(
        self, X: Any, random_state: RandomState = None, *, kind: str = "observation", draws: int | None = None
    ) -> np.ndarray:
        """New observations as (draw, row), or with kind="mean" the functions behind them.

        Row s of the result comes from the same network in every call. A classifier's functions are
        probabilities, as (draw, row, class). `draws` defaults to the posterior's number; more than
        that use its networks again.
        """
        check_choice("kind", kind, KINDS)
        return self._sample(X, draw_seed(random_state), kind, draws, warn=True)

    def _sample(self, X: Any, seed: int, kind: str, draws: int | None, warn: bool) -> np.ndarray:
        available = len(self.posterior_.flat)
        draws = available if draws is None else draws
        check_count("draws", draws)
        rounds = -(-draws // available)
        chosen = np.arange(draws) * (rounds * available) // draws

        def sample(mixture: Any, rows: slice) -> np.ndarray:
            random = np.random.default_rng([seed, rows.start])
            values = [
                self._functions(mixture) if kind == "mean" else self._observe(mixture, random) for _ in range(rounds)
            ]
            return np.concatenate(values)[chosen].swapaxes(0, 1)

        return self._by_row(X, sample, warn).swapaxes(0, 1)

    def outside_training(self, X: Any) -> pd.Series:
        """For each row, the columns in which it is far outside the training data, or "".

        That means past the training range by half its width, a new category, or a blank where
        there were none. Predictions for such rows are extrapolation.
        """
        check_is_fitted(self)
        frame = as_frame(X)
        flags = np.full(len(frame), "", dtype=object)
        for column, cells in zip(self._encoding.schema.used, self._encoding.schema.select(frame)):
            is_odd = features(column, cells)[1]
            flags[is_odd] = np.where(flags[is_odd] == "", column.name, flags[is_odd] + "; " + column.name)
        return pd.Series(flags, index=X.index if isinstance(X, pd.DataFrame) else None, name="outside_training")

    def scores(self, X: Any, y: Any) -> dict[str, float]:
        """Quality on these rows: RMSE, log-likelihood, CRPS, and the 95% intervals' coverage and
        width; or accuracy, log loss, Brier score and calibration error."""
        check_is_fitted(self)
        return summarise(self._row_scores(self._read_rows(X, y, least=1)))

    def calibrate(self, X: Any, y: Any) -> Self:
        """Make intervals and class sets conformal, using rows that the fit has not seen.

        From then on they cover at least the asked-for share of new rows like these, on average,
        whether or not the model is right. Fitting again undoes it.
        """
        check_is_fitted(self)
        rows = self._read_rows(X, y)
        if self._rows is not None and self._share_seen(rows, self._rows) > 0.9:
            raise ValueError("These are the training rows. Calibration needs rows that the fit has not seen.")
        y_model = self._target.encode(rows.y)
        self._conformity = np.sort(self._by_row(rows.frame, lambda mixture, at: self._misfit(mixture, y_model[at])))
        return self

    def _by_row(self, X: Any, use: Callable[[Any, slice], np.ndarray], warn: bool = True) -> np.ndarray:
        """`use(mixture, rows)` for each block of X, joined along the first axis."""
        check_is_fitted(self)
        frame = as_frame(X)
        if frame.empty:
            raise ValueError("X has no rows (0 sample(s)), so there is nothing to predict.")
        size, n_jobs = max(1, _CHUNK_CELLS // len(self._encoding.centre)), count_jobs(self.n_jobs)
        parts: list[np.ndarray] = []
        odd: dict[str, int] = {}
        for start in range(0, len(frame), size):
            x, odd_counts = self._encoding.encode(frame.iloc[start : start + size])
            odd |= {name: odd.get(name, 0) + count for name, count in odd_counts.items()}

            def shifted(mixture: Any, rows: slice, start: int = start) -> np.ndarray:
                return use(mixture, slice(start + rows.start, start + rows.stop))

            parts += self._fitted.map_mixtures(x, shifted, n_jobs)
        if odd and warn:
            listed = ", ".join(f"{name!r} ({count:,})" for name, count in list(odd.items())[:5])
            message = f"Rows lie far outside the training data in {listed}{', ...' * (len(odd) > 5)}."
            warnings.warn(f"{message} outside_training(X) marks them.", ExtrapolationWarning, stacklevel=3)
        return np.concatenate(parts)

    def _log_likelihood(self, rows: Rows, reduce: Callable[[np.ndarray], np.ndarray], warn: bool = False) -> np.ndarray:
        """`reduce` of each block's (draw, row) log likelihood, in the user's units."""
        y, slope = self._target.encode(rows.y), self._target.log_slope(rows.y)
        return self._by_row(rows.frame, lambda mixture, at: reduce(mixture.log_likelihood(y[at]) + slope[at]), warn)

    def _share_seen(self, rows: Rows, training: Rows) -> float:
        """The share of these rows that are training rows, less the share that chance repeats would explain."""

        def hashes(some: Rows) -> pd.Series:
            table = np.column_stack([self._encoding.encode(some.frame)[0], self._target.encode(some.y)])
            return pd.util.hash_pandas_object(pd.DataFrame(table), index=False)

        known = hashes(training)
        return float(hashes(rows).isin(known).mean() - known.duplicated(keep=False).mean())

    def _check_interval(self, prob: float, kind: str) -> None:
        check_positive("prob", prob, below=1)
        check_choice("kind", kind, KINDS)
        if self.posterior_.kind == "point":
            left_out = (
                "It has no width."
                if kind == "mean"
                else "It holds only the noise, and does not widen away from the data."
            )
            message = f"A point estimate's interval leaves out the uncertainty about the function. {left_out}"
            warnings.warn(message, FitWarning, stacklevel=3)

    def _conformal_limit(self, prob: float) -> float:
        rank = int(np.ceil(round((len(self._conformity) + 1) * prob, 9)))
        if rank > len(self._conformity):
            needed = int(np.ceil(round(prob / (1 - prob), 9)))
            raise ValueError(f"prob={prob} needs {needed} calibration rows, and there were {len(self._conformity)}.")
        return float(self._conformity[rank - 1])

    def _functions(self, mixture: Any) -> np.ndarray:
        """Each draw's mean or class probabilities, as (draw, row, ...) in the user's units."""
        raise NotImplementedError

    def _observe(self, mixture: Any, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _misfit(self, mixture: Any, y: np.ndarray) -> np.ndarray:
        """The conformal score: how badly each row's target fits its prediction."""
        raise NotImplementedError

    def _row_scores(self, rows: Rows) -> pd.DataFrame:
        raise NotImplementedError

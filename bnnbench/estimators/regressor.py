"""A Bayesian neural network for a numeric target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from bnnbench.diagnostics.scores import LEVEL, crps, number_scores
from bnnbench.estimators.architecture import hidden_widths, make_network
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.fitting import PathLike, RandomState, Rows
from bnnbench.inference.own_program import FittedProgram, Program
from bnnbench.inference.protocol import Method
from bnnbench.model.fitted import Fitted
from bnnbench.model.likelihoods import NOISES
from bnnbench.model.network import Network, Problem
from bnnbench.model.predictive import equal_tails, log_mean_exp
from bnnbench.runtime.errors import check_choice
from bnnbench.tables.schema import ColumnKeys
from bnnbench.tables.targets import NumberTarget, read_numbers, resolution_of

_LEAST_SIGMA = 1e-4  # in target sds: a noise-free target must not send it to zero
_CRPS_DRAWS = 1000


class BNNRegressor(RegressorMixin, BayesianEstimator):
    """A Bayesian neural network for a numeric target.

    Parameters
    ----------
    hidden : the width of each hidden layer, or "auto" to go by the number of rows.
    activation : "tanh", "relu" or "logistic".
    prior : "hierarchical" (learned scales per layer and per input), "standard" or "gamma".
    noise : "varying" (a sigma per row), "constant" or "student" (heavy tails).
    ordered_biases : whether each layer's biases ascend in every draw.
    target_transform : None, "log" for a positive target, or "logit" for one between 0 and 1.
    method : "auto", a method's name, or its options, such as `NUTS(draws=500)`.
    drop, categorical, keep : columns to leave out, to treat as categories, and to use though they look
        like identifiers. Give names, or positions from 0.
    scaling : "columns" standardises each; "shared" keeps numeric columns, such as pixels, on one scale.
    random_state : a seed, for a repeatable fit.
    n_jobs : cores to use; all by default. It never changes a result.
    verbose : whether to show progress bars; by default, on a terminal or in a notebook.
    time_limit : seconds after which the best fit so far is returned, marked as cut short.
    device : "cpu", or a PyTorch device such as "cuda" for the batched engine.
    stan_file : your own Stan program, to fit in place of ours.
    output_dir : a folder in which to keep CmdStan's output, for `stan_fit_`.
    """

    noise: str
    target_transform: str | None
    _target: NumberTarget

    def __init__(
        self,
        hidden: int | Sequence[int] | str = "auto",
        *,
        activation: str = "tanh",
        prior: str = "hierarchical",
        noise: str = "varying",
        ordered_biases: bool = True,
        target_transform: str | None = None,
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
    def sigma_(self) -> float:
        """The noise's scale, in the (transformed) target's units; its average if it varies by row."""
        check_is_fitted(self)
        if self._watched.sigma is None:
            raise AttributeError("A fit of your own Stan program has no sigma_.")
        return float(self._watched.sigma.mean() * self._target.scale)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean of each row, and with `return_std` the sd of a new observation too."""
        if not return_std:
            return self._by_row(X, lambda mixture, rows: self._functions(mixture).mean(axis=0))

        def mean_and_sd(mixture: Any, rows: slice) -> np.ndarray:
            means, variances = self._target.moments(mixture.centre, mixture.noise_variance())
            return np.column_stack([means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))])

        return tuple(self._by_row(X, mean_and_sd).T)

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "observation") -> np.ndarray:
        """An equal-tailed interval for each row, as (row, 2): for a new observation, or with
        kind="mean" for the function."""
        self._check_interval(prob, kind)
        if kind == "mean":
            return self._by_row(X, lambda mixture, rows: equal_tails(self._functions(mixture), prob))
        return self._by_row(X, lambda mixture, rows: self._interval(mixture, prob))

    def _interval(self, mixture: Any, prob: float) -> np.ndarray:
        if len(self._conformity):
            centre, sd = _centre_and_sd(mixture)
            ends = [centre + sign * self._conformal_limit(prob) * sd for sign in (-1, 1)]
        else:
            ends = [mixture.quantile((1 + sign * prob) / 2) for sign in (-1, 1)]
        return self._target.decode(np.column_stack(ends))

    def _functions(self, mixture: Any) -> np.ndarray:
        if self._target.transform is None:
            return self._target.decode(mixture.centre)
        return self._target.moments(mixture.centre, mixture.noise_variance())[0]

    def _observe(self, mixture: Any, random: np.random.Generator) -> np.ndarray:
        return self._target.decode(mixture.sample(random))

    def _misfit(self, mixture: Any, y: np.ndarray) -> np.ndarray:
        centre, sd = _centre_and_sd(mixture)
        return np.abs(y - centre) / sd

    def _row_scores(self, rows: Rows) -> pd.DataFrame:
        y, y_model, slope = rows.y.to_numpy(), self._target.encode(rows.y), self._target.log_slope(rows.y)
        fitted, rounds = self._fitted, -(-_CRPS_DRAWS // len(self.posterior_.flat))
        is_own = isinstance(fitted, FittedProgram)
        has_density = not isinstance(fitted, FittedProgram) or fitted.program.generates("log_lik_test")
        has_spread = not (is_own and self.posterior_.kind == "point")

        def measure(mixture: Any, at: slice) -> np.ndarray:
            random, blank = np.random.default_rng(at.start), np.full(len(y[at]), np.nan)
            draws = np.concatenate([self._observe(mixture, random) for _ in range(rounds)])
            return np.column_stack(
                [
                    self._functions(mixture).mean(axis=0),
                    log_mean_exp(mixture.log_likelihood(y_model[at])) + slope[at] if has_density else blank,
                    *([crps(draws, y[at]), self._interval(mixture, LEVEL)] if has_spread else [blank] * 3),
                ]
            )

        measured = self._by_row(rows.frame, measure, warn=False)
        return number_scores(y, measured[:, 0], measured[:, 1], measured[:, 3:], measured[:, 2])

    def _read_target(self, y: pd.Series) -> tuple[pd.Series, np.ndarray]:
        values = read_numbers(y)
        return pd.Series(values, name=y.name), ~np.isnan(values)

    def _learn_target(self, rows: Rows, program: Program | None) -> NumberTarget:
        target = NumberTarget.learn(rows.y, rows.weight, self.target_transform)
        if program is None or not program.takes_counts:
            return target
        if self.target_transform is not None:
            raise ValueError(f"{program.name} takes the target as integers, so it cannot have a target_transform.")
        return NumberTarget(None)

    def _make_network(self, x: np.ndarray, y: np.ndarray, target: NumberTarget) -> Network:
        check_choice("noise", self.noise, NOISES)
        # Noise that can single out rows would collapse on repeated values. Rounding bounds it from below.
        floor = _LEAST_SIGMA if self.noise == "constant" else max(_LEAST_SIGMA, resolution_of(y) / 12**0.5)
        hidden = hidden_widths(self.hidden, len(x))
        return make_network(
            x.shape[1], hidden, NOISES[self.noise](floor), self.activation, self.prior, self.ordered_biases
        )

    def _share_explained(self, fitted: Fitted, problem: Problem) -> float:
        mean = np.concatenate(fitted.map_mixtures(problem.x, lambda mixture, rows: mixture.centre.mean(axis=0)))
        return 1 - float(np.mean((problem.y - mean) ** 2)) / (float(np.var(problem.y)) or np.inf)


def _centre_and_sd(mixture: Any) -> tuple[np.ndarray, np.ndarray]:
    return mixture.centre.mean(axis=0), np.sqrt(mixture.centre.var(axis=0) + mixture.noise_variance().mean(axis=0))

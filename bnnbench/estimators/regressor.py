"""A Bayesian neural network for numeric targets."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from bnnbench.estimators import predictions
from bnnbench.estimators.base import BayesianEstimator, PathLike, RandomState
from bnnbench.inference.protocol import Method
from bnnbench.model.predictive import NumberMixture, equal_tails
from bnnbench.runtime.errors import FitWarning, check_positive, warn
from bnnbench.tables.frames import check_aligned
from bnnbench.tables.schema import ColumnKeys


class BNNRegressor(RegressorMixin, BayesianEstimator):
    """A Bayesian neural network for a numeric target, or for several.

    Parameters
    ----------
    hidden : the width of each hidden layer, or "auto" to go by the number of rows.
    activation : "tanh", "relu" or "logistic".
    prior : "hierarchical" (learned scales per layer and per column), "horseshoe" (for more columns than rows),
        "standard" or "gamma".
    noise : "flexible" (a learned transformation of the target), "negative_binomial" or "poisson" (counts), or the
        normal "varying" and "constant", or "student". "auto" is flexible, or negative binomial with an exposure.
    exposure : the column of X that holds each row's time at risk, or whatever else its count is proportional to.
    ordered_biases : whether each layer's biases ascend in every draw.
    target_transform : None, "log" for a positive target, or "logit" for one between 0 and 1.
    method : "auto", a method's name, or its options, such as `NUTS(draws=500)`.
    drop, categorical, keep : columns to leave out, to treat as categories, and to use though they look
        like identifiers. Give names, or positions from 0.
    scaling : "auto" gives robust inputs, knots, pooled levels and a linear term, if the prior learns each column's
        scale. "columns" only standardises each; "shared" keeps numeric columns, such as pixels, on one scale.
    random_state : a seed, for a repeatable fit.
    n_jobs : cores to use; all by default. It never changes a result.
    verbose : whether to show progress bars; by default, on a terminal or in a notebook.
    time_limit : seconds after which the best fit so far is returned, marked as cut short.
    device : "cpu", or a PyTorch device such as "cuda" for the engine.
    scheduler : a Dask cluster's address, over which to spread the engine's chains.
    stan_file : your own Stan program, to fit in place of ours.
    output_dir : a folder in which to keep CmdStan's output, for `stan_fit_`.

    With several targets, every result has a target axis after its row axis.
    """

    _TASK = "numbers"

    def __init__(
        self,
        hidden: int | Sequence[int] | str = "auto",
        *,
        activation: str = "tanh",
        prior: str = "hierarchical",
        noise: str = "auto",
        exposure: str | int | None = None,
        ordered_biases: bool = True,
        target_transform: str | None = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, censored: Any = None) -> Self:
        """Fit to a table X (a DataFrame or an array) and its target y, or a table of several.

        `sample_weight` is each row's repeat count. `censored` has True or "right" where the value is at least y,
        and "left" where it is at most y. Rows with no target are dropped. If the fit fails, the estimator stays
        as it was.
        """
        return self.fit_rows(self.spec().read(X, y, sample_weight, censored))

    @property
    def sigma_(self) -> float | np.ndarray:
        """The noise's scale, in the (transformed) target's units; its average if it varies by row."""
        if (sigma := self.fit_.watched.sigma) is None:
            raise AttributeError("A fit of your own Stan program has no sigma_.")
        sigmas = sigma.mean(axis=(0, 1)) * np.array([own.scale for own in self.fit_.scales])
        return sigmas if len(sigmas) > 1 else float(sigmas[0])

    def predict(self, X: Any, return_std: bool = False, *, return_interval: float | None = None) -> Any:
        """The posterior mean of each row, and with `return_std` the sd of a new observation too.

        With `return_interval=0.95` it gives the means and their `predict_interval`. A Pipeline passes that on.
        """
        fit = self.fit_
        if return_std and return_interval is not None:
            raise ValueError("Ask for return_std or for return_interval, not both.")
        if return_interval is not None:
            predictions.check_interval(fit, return_interval, "observation")

        def measure(mixture: NumberMixture, rows: slice) -> np.ndarray:
            means = mixture.functions()
            parts = [means.mean(axis=0)[..., None]]
            if return_std:
                parts.append(np.sqrt(mixture.noise_variance().mean(axis=0) + means.var(axis=0))[..., None])
            if return_interval is not None:
                parts.append(predictions.interval(fit, mixture, return_interval))
            return np.concatenate(parts, axis=-1)

        measured = fit.by_row(X, measure)
        predictions.past_last_event(fit, measured[..., 0] if return_std else measured)
        if measured.shape[-1] == 1:
            return measured[..., 0]
        return measured[..., 0], measured[..., 1] if return_std else measured[..., 1:]

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "observation") -> np.ndarray:
        """An equal-tailed interval for each row, as (row, 2): for a new observation, or with
        kind="mean" for the function."""
        predictions.check_interval(fit := self.fit_, prob, kind)

        def ends(mixture: NumberMixture, rows: slice) -> np.ndarray:
            return (
                equal_tails(mixture.functions(), prob) if kind == "mean" else predictions.interval(fit, mixture, prob)
            )

        return predictions.past_last_event(fit, fit.by_row(X, ends))

    def predict_quantiles(self, X: Any, levels: Sequence[float]) -> np.ndarray:
        """Exact quantiles of a new observation, as (row, level). `calibrate` does not change them."""
        fit, listed = self.fit_, _as_list(levels, "levels")
        for level in listed:
            check_positive("Each level", level, below=1)
        predictions.warn_of_point(fit, "observation")

        def quantiles(mixture: NumberMixture, rows: slice) -> np.ndarray:
            return np.stack([mixture.quantile(level) for level in listed], axis=-1)

        return predictions.past_last_event(fit, fit.by_row(X, quantiles))

    def predict_cdf(self, X: Any, values: Sequence[float]) -> np.ndarray:
        """The exact probability that a new observation is at most each value, as (row, value).

        One minus it is the chance of passing that value, or a survival curve.
        """
        fit, listed = self.fit_, _as_list(values, "values")
        predictions.past_last_event(fit, listed)

        def shares(mixture: NumberMixture, rows: slice) -> np.ndarray:
            return np.stack([mixture.cdf(np.full(rows.stop - rows.start, value)) for value in listed], axis=-1)

        return fit.by_row(X, shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R-squared."""
        check_aligned(X, y, "y")
        if self.fit_.had_censoring:
            warn(predictions.NO_CENSORING, FitWarning)
        return float(super().score(X, self.fit_.in_training_order(y), sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _as_list(values: Sequence[float], what: str) -> np.ndarray:
    try:
        listed = np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError):
        listed = np.empty(0)
    if listed.ndim != 1 or not len(listed) or np.isnan(listed).any():
        raise ValueError(f"{what} must be a list of one or more numbers, not {values!r}.")
    return listed

"""What every fit can say of new rows: densities, draws, intervals and scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics import scores
from bnnbench.diagnostics.watched import Watched
from bnnbench.estimators.fingerprint import Fingerprint
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.spec import Spec
from bnnbench.inference.budgets import check_storage
from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.own_program import FittedProgram
from bnnbench.model.data import LEFT, RIGHT, Target
from bnnbench.model.fitted import FittedModel
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import Mixture, NumberMixture, log_mean_exp
from bnnbench.runtime import errors
from bnnbench.runtime.errors import ExtrapolationWarning, FitWarning, check_choice, check_count, check_positive
from bnnbench.tables.frames import as_frame

KINDS = ("observation", "mean")
MOST_SAMPLED = 500_000_000  # values: 4 GB
STAND_INS = 100  # the plausible rows that a Stan program draws its own from
_CRPS_DRAWS = 1000
NO_CENSORING = (
    "The fit had censored rows, but a scikit-learn score is not told which they are, and takes each bound as a value. "
    "Use scores(X, y, censored=...) or compare(..., censored=...)."
)


def log_likelihood(
    fit: Fit, rows: Rows, reduce: Callable[[np.ndarray], np.ndarray], warn: bool = False, as_trained: bool = False
) -> np.ndarray:
    """`reduce` of each block's (draw, row) log likelihood, in the user's units."""
    target = fit.target_of(rows)

    def measure(mixture: Mixture, at: slice) -> np.ndarray:
        return reduce(mixture.log_likelihood(target.rows(at)))

    return fit.by_row(rows.frame, measure, warn, as_trained)


def prior_fit(spec: Spec, rows: Rows, draws: int, seed: int) -> Fit:
    """One whose draws are the prior's."""
    if spec.stan_file is not None:
        raise ValueError("Only your own Stan program knows its prior. Draw from it in its generated quantities.")
    prepared = spec.prepare(rows)
    model, nothing = prepared.problem.model, np.empty(0)
    check_storage(prepared.problem, draws)
    posterior = Posterior(model.sample_prior(draws, np.random.default_rng(seed))[None], "prior", "approximation")
    fitted, watched = FittedModel(model, posterior, prepared.encoding.stand_ins), Watched(nothing, nothing, None)
    return Fit(prepared.encoding, prepared.labels, tuple(rows.y.columns), fitted, MCLMC(), watched, Fingerprint(0))


def sample(fit: Fit, X: Any, seed: int, kind: str, draws: int | None, warn: bool = True) -> np.ndarray:
    check_choice("kind", kind, KINDS)
    available, frame = len(fit.posterior.flat), as_frame(X)
    check_count("draws", draws := available if draws is None else draws)
    each = len(fit.target_names) if fit.labels is None or kind != "mean" else len(fit.labels.classes)
    if draws * len(frame) * each > MOST_SAMPLED:
        raise ValueError(
            f"{draws:,} draws for {len(frame):,} row(s) are past the limit of {MOST_SAMPLED:,} values. "
            "Ask for fewer, or for the rows in parts."
        )
    rounds = -(-draws // available)
    chosen = np.arange(draws) * (rounds * available) // draws

    def drawn(mixture: Mixture, rows: slice) -> np.ndarray:
        if kind == "mean":
            return mixture.functions()[chosen % available].swapaxes(0, 1)
        random = np.random.default_rng([seed, rows.start])
        return np.concatenate([mixture.sample(random) for _ in range(rounds)])[chosen].swapaxes(0, 1)

    values = fit.by_row(frame, drawn, warn).swapaxes(0, 1)
    return fit.labels.classes[values] if fit.labels is not None and kind != "mean" else values


def check_interval(fit: Fit, prob: float, kind: str) -> None:
    check_positive("prob", prob, below=1)
    check_choice("kind", kind, KINDS)
    warn_of_point(fit, kind)


def warn_of_point(fit: Fit, kind: str) -> None:
    if fit.posterior.kind == "point":
        left_out = (
            "It has no width." if kind == "mean" else "It holds only the noise, and does not widen away from the data."
        )
        message = f"A point estimate's interval leaves out the uncertainty about the function. {left_out}"
        errors.warn(message, FitWarning)


def past_last_event(fit: Fit, values: np.ndarray) -> np.ndarray:
    """`values`, with a warning if any lies where training saw no event."""
    if fit.last_event is not None and (values > fit.last_event).any():
        message = (
            f"The last observed event was at {fit.last_event:g}. Past that, the curve is extrapolation: it rests on "
            "the model's tail and not on data, and so does a mean or a bound that lies there."
        )
        errors.warn(message, ExtrapolationWarning)
    return values


def interval(fit: Fit, mixture: NumberMixture, prob: float) -> np.ndarray:
    return mixture.conformal_interval(fit.conformal_limit(prob)) if len(fit.conformity) else mixture.interval(prob)


def calibrated(fit: Fit, rows: Rows) -> Fit:
    if rows.censored is not None:
        raise ValueError("Calibration needs each row's value, and a censored row has only a bound.")
    if fit.had_censoring:
        raise ValueError(
            "A fit to censored rows cannot be calibrated: the rows whose values are known are not typical, so "
            "intervals that cover them would not cover new rows."
        )
    if share := fit.training.share_seen(fit.hashes(rows)):
        raise ValueError(
            f"About {share:.0%} of these are training rows. Calibration needs rows that the fit has not seen."
        )
    y = fit.target_of(rows).values
    misfits = fit.by_row(rows.frame, lambda mixture, at: mixture.misfit(y[at]))
    return replace(fit, conformity=np.sort(misfits, axis=0))


def row_scores(fit: Fit, rows: Rows, warn: bool = False) -> pd.DataFrame:
    """A column for each score. For several targets: each one's, and then those of them all."""
    if fit.labels is not None:
        is_true = fit.labels.find(rows.first_y)[:, None] == np.arange(len(fit.labels.classes))
        probabilities = fit.by_row(rows.frame, lambda mixture, at: mixture.mean(), warn)
        table = scores.class_scores(is_true, probabilities)
        return table if fit.order is None else table.assign(rps=scores.ranked_probability_score(is_true, probabilities))
    target = fit.target_of(rows)
    if target.censored is not None:
        return _censored_scores(fit, rows, target, warn)
    measured = fit.by_row(rows.frame, lambda mixture, at: _measure(fit, mixture, target.rows(at), at.start), warn)  # type: ignore[arg-type]
    y, measured = target.values.reshape(len(rows), -1), measured.reshape(len(rows), -1, measured.shape[-1])
    tables = {
        name: scores.number_scores(own, each[:, 0], each[:, 1], each[:, 2:4], each[:, 4])
        for name, own, each in zip(fit.target_names, y.T, measured.swapaxes(0, 1))
    }
    return scores.of_targets(tables, energy_score=measured[:, 0, 5])


def _measure(fit: Fit, mixture: NumberMixture, target: Target, seed: int) -> np.ndarray:
    """Along a last axis: the mean, the log density, the interval's ends, the CRPS and the energy score."""
    fitted, y, mean = fit.fitted, target.values, mixture.mean()
    is_own, blank = isinstance(fitted, FittedProgram), np.full(mean.shape, np.nan)
    has_density = not isinstance(fitted, FittedProgram) or "log_lik_test" in fitted.program.generated
    density = log_mean_exp(mixture.log_likelihood(target)) if has_density else blank
    if is_own and fit.posterior.kind == "point":
        return np.stack([mean, density, *[blank] * 4], axis=-1)
    random, rounds = np.random.default_rng(seed), -(-_CRPS_DRAWS // len(fit.posterior.flat))
    draws = np.concatenate([mixture.sample(random) for _ in range(rounds)])
    crps = scores.crps(draws.reshape(len(draws), -1), y.ravel()).reshape(y.shape)
    energy = scores.energy_score(draws, y)[:, None] + np.zeros(y.shape) if y.ndim == 2 else blank
    return np.stack([mean, density, *np.moveaxis(interval(fit, mixture, scores.LEVEL), -1, 0), crps, energy], axis=-1)


def _censored_scores(fit: Fit, rows: Rows, target: Target, warn: bool) -> pd.DataFrame:
    """An error or a CRPS needs the value itself, and leaving out the censored rows would favour early values."""

    def measure(mixture: NumberMixture, at: slice) -> np.ndarray:
        own, ends = target.rows(at), interval(fit, mixture, scores.LEVEL)
        density = log_mean_exp(mixture.log_likelihood(own))
        return np.column_stack([mixture.mean(), density, expected_inside(mixture, own, ends), np.ptp(ends, axis=1)])

    table = pd.DataFrame(
        fit.by_row(rows.frame, measure, warn), columns=["prediction", "log_likelihood", "coverage", "width"]
    )
    return table.assign(log_likelihood=table["log_likelihood"].clip(lower=scores.LEAST_LOG_DENSITY))


def expected_inside(mixture: NumberMixture, target: Target, ends: np.ndarray) -> np.ndarray:
    """Whether each value is in its interval. For a censored one, the chance of that, given what is known of it."""
    y, (low, high) = target.values, ends.T
    if target.censored is None:
        return ((low <= y) & (y <= high)).astype(float)
    first = np.where(target.sides == LEFT, 0, mixture.below(y))
    last = np.where(target.sides == RIGHT, 1, mixture.cdf(y))
    overlap = np.minimum(last, mixture.cdf(high)) - np.maximum(first, mixture.below(low))
    chance = np.clip(overlap / np.maximum(last - first, np.finfo(float).tiny), 0, 1)
    return np.where(target.sides == 0, (low <= y) & (y <= high), chance)

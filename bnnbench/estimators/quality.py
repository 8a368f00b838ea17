"""How well a fit predicts some rows, as tables."""

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.diagnostics import survival
from bnnbench.diagnostics.scores import LEVEL, coverage_by_quintile, reliability, summarise
from bnnbench.estimators import predictions
from bnnbench.estimators.baselines import beside, linear_scores
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.what_if import summed_functions
from bnnbench.model.data import LEFT, Target
from bnnbench.model.families.several import SeveralMixture
from bnnbench.model.predictive import Mixture, NumberMixture
from bnnbench.report.summary import RISK_GROUPS

SIMULATIONS = 30
_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, LEVEL])
_CURVE_POINTS = 30


def quality_tables(fit: Fit, rows: Rows, label: str, which: int) -> dict[str, pd.DataFrame]:
    """For target number `which`, on rows that all have it. `label` names the model's row of scores."""
    by_row, linear = predictions.row_scores(fit, rows), linear_scores(fit, rows)
    scores = {label: by_row} | ({} if linear is None else {"linear model": beside(fit, linear)})
    if len(fit.target_names) > 1:
        suffix = f"[{fit.target_names[which]}]"
        scores = {
            name: own[[key for key in own if key.endswith(suffix)]].rename(columns=lambda key: key.removesuffix(suffix))
            for name, own in scores.items()
        }
    tables = {"scores": pd.DataFrame.from_dict({name: summarise(own) for name, own in scores.items()}, orient="index")}
    if fit.labels is not None:
        return tables | _class_tables(fit, rows, by_row) | {"posterior_check": simulated(fit, rows, which)}
    tables |= _number_tables(fit, rows, which)
    if rows.censored is None:
        return tables | {"posterior_check": simulated(fit, rows, which)}
    return tables if (rows.censored == LEFT).any() else tables | {"survival": _survival(fit, rows)}


def _number_tables(fit: Fit, rows: Rows, which: int) -> dict[str, pd.DataFrame]:
    target = Target(rows.y.iloc[:, which].to_numpy(), rows.censored)

    def measure(whole: NumberMixture, at: slice) -> np.ndarray:
        ends = [predictions.interval(fit, whole, level) for level in _LEVELS]
        mixture = whole
        if isinstance(whole, SeveralMixture):
            mixture, ends = whole.parts[which], [own[:, which] for own in ends]
        inside = [predictions.expected_inside(mixture, target.rows(at), own) for own in ends]
        # At a point mass an interval holds more than its stated share, and the model knows how much.
        held = [mixture.cdf(own[:, 1]) - mixture.below(own[:, 0]) for own in ends]
        spreads = np.sqrt(mixture.noise_variance().mean(axis=0)), mixture.functions().std(axis=0)
        return np.column_stack([mixture.mean(), *spreads, ends[-1], *inside, *held])

    measured, index = fit.by_row(rows.frame, measure, warn=False), pd.Index(rows.positions, name="row")
    (predicted, noise, model, lower, upper), (inside, held) = measured[:, :5].T, np.split(measured[:, 5:], 2, axis=1)
    sides = {} if rows.censored is None else {"censored": rows.censored}
    stated = _LEVELS if len(fit.conformity) else np.maximum(held.mean(axis=0).round(3), _LEVELS)
    misses = pd.Series(target.values - predicted)
    error = np.sqrt(len(rows) * np.nan_to_num(misses.var()) + _variance_of_totals(fit, rows)[which])
    totals = {"observed": [target.values.sum()], "predicted": [predicted.sum()], "error": [error]}
    return ({"totals": pd.DataFrame(totals, [fit.target_names[which]])} if rows.censored is None else {}) | {
        "predictions": pd.DataFrame(
            {"observed": target.values, "predicted": predicted, "lower": lower, "upper": upper, **sides}, index
        ),
        "uncertainty": pd.DataFrame({"predicted": predicted, "noise": noise, "model": model}, index),
        "calibration": pd.DataFrame({"probability": stated, "coverage": inside.mean(axis=0), "rows": len(rows)}),
        "quintiles": coverage_by_quintile(predicted, inside[:, -1]),
    }


def _class_tables(fit: Fit, rows: Rows, by_row: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def measure(mixture: Mixture, at: slice) -> np.ndarray:
        by_draw = mixture.functions()
        mean, noise = by_draw.mean(axis=0), special.entr(by_draw).sum(axis=2).mean(axis=0)
        return np.column_stack([mean.max(axis=1), noise, special.entr(mean).sum(axis=1) - noise, mean])

    assert fit.labels is not None
    measured, labels, observed = (
        fit.by_row(rows.frame, measure, warn=False),
        pd.Index(fit.labels.classes),
        fit.target_of(rows).values,
    )
    probabilities, count = measured[:, 3:], len(labels)
    pairs = np.bincount(count * observed + probabilities.argmax(axis=1), minlength=count**2).reshape(count, count)
    error = np.sqrt((probabilities * (1 - probabilities)).sum(axis=0) + _variance_of_totals(fit, rows))
    return ({"risk": _risk(probabilities[:, 1], observed, str(labels[1]))} if count == 2 else {}) | {
        "confusion": pd.DataFrame(pairs, labels.rename("observed"), labels.rename("predicted")),
        "totals": pd.DataFrame(
            {"observed": pairs.sum(axis=1), "predicted": probabilities.sum(axis=0), "error": error},
            labels.rename("class"),
        ),
        "uncertainty": pd.DataFrame(
            measured[:, :3], pd.Index(rows.positions, name="row"), ["confidence", "noise", "model"]
        ),
        "calibration": reliability(by_row),
    }


def _variance_of_totals(fit: Fit, rows: Rows) -> np.ndarray:
    """Over the draws, for each output. Rows share this error, above all those of one new level."""
    return np.atleast_1d(summed_functions(fit, fit.encoding.read(rows.frame)).var(axis=0))


def _risk(chance: np.ndarray, observed: np.ndarray, name: str) -> pd.DataFrame:
    """Rows in groups of one size, from the lowest chance of the second class to the highest."""
    group = 1 + RISK_GROUPS * np.argsort(np.argsort(chance, kind="stable")) // len(chance)
    groups = pd.DataFrame({"predicted": chance, "observed": observed}).groupby(group)
    return groups.mean().assign(rows=groups.size()).rename_axis(name)


def _survival(fit: Fit, rows: Rows) -> pd.DataFrame:
    """The share of rows that last past each time: by Kaplan and Meier, and the mean of the predicted curves."""
    y, is_event = rows.first_y.to_numpy(), np.asarray(rows.censored) == 0
    times = np.unique(
        np.quantile(y[is_event] if is_event.any() else y, np.linspace(0, 1, _CURVE_POINTS), method="nearest")
    )

    def lasting(mixture: NumberMixture, at: slice) -> np.ndarray:
        return np.column_stack([1 - mixture.cdf(np.full(at.stop - at.start, time)) for time in times])

    observed, error = survival.kaplan_meier(y, is_event, times)
    predicted = fit.by_row(rows.frame, lasting, warn=False).mean(axis=0)
    return pd.DataFrame({"observed": observed, "error": error, "predicted": predicted}, pd.Index(times, name="time"))


def simulated(fit: Fit, rows: Rows, which: int) -> pd.DataFrame:
    """The observed class shares or quantiles, and those of data sets simulated from the draws."""
    draws = predictions.sample(fit, rows.frame, 0, "observation", SIMULATIONS, warn=False)
    names = ["observed", *(f"simulation {number + 1}" for number in range(SIMULATIONS))]
    if fit.labels is not None:
        classes = fit.labels.classes
        both = np.vstack([classes[fit.target_of(rows).values], draws])
        return pd.DataFrame([(both == label).mean(axis=1) for label in classes], pd.Index(classes, name="class"), names)
    both, levels = np.vstack([rows.y.iloc[:, which], np.atleast_3d(draws)[..., which]]), np.linspace(0, 1, 101)
    return pd.DataFrame(np.quantile(both, levels, axis=1), pd.Index(levels, name="quantile"), names)

"""The tables behind a fit's report."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import is_classifier

from bnnbench.diagnostics.convergence import Convergence
from bnnbench.diagnostics.scores import LEVEL, coverage_by_quintile, reliability, summarise
from bnnbench.estimators.fitting import Rows
from bnnbench.estimators.inputs import dependence, importance
from bnnbench.model.fitted import FittedNetwork
from bnnbench.report.findings import Findings

if TYPE_CHECKING:
    from bnnbench.estimators.base import BayesianEstimator

_MOST_ROWS, _SIMULATIONS = 2000, 30


def explain(model: "BayesianEstimator", all_rows: Rows, in_sample: bool) -> Findings:
    rows = all_rows.take(np.random.default_rng(0).permutation(len(all_rows.y))[:_MOST_ROWS])
    convergence, by_row = model.convergence(), model._row_scores(rows)
    tables = {
        "scores": pd.DataFrame([summarise(by_row)], index=["training rows" if in_sample else "these rows"]),
        "columns": model.columns_,
        **(_class_tables if is_classifier(model) else _number_tables)(model, rows, by_row),
        "posterior_check": _simulated(model, rows),
        "importance": importance(model, rows.frame),
    }
    tables["dependence"] = dependence(model, rows.frame, list(tables["importance"].index[:6]))
    if isinstance(model._fitted, FittedNetwork):
        prior_draws = model._fitted.network.sample_prior(_SIMULATIONS, np.random.default_rng(0))
        tables["prior_check"] = _simulated(model._with_draws(prior_draws[None]), rows)
    if not convergence.table.empty:
        tables |= {"r_hat": convergence.quantities, "draws": _traces(model, convergence)}
    count = (
        f"{len(rows.y):,}"
        if len(rows.y) == len(all_rows.y)
        else f"a sample of {len(rows.y):,} of the {len(all_rows.y):,}"
    )
    described = f"{count} {'training rows' if in_sample else 'rows given to it'}"
    return Findings(model.target_name_, _facts(model), convergence, tables, described, in_sample)


def _number_tables(model: Any, rows: Rows, by_row: pd.DataFrame) -> dict[str, pd.DataFrame]:
    y, levels = rows.y.to_numpy(), np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, LEVEL])

    def measure(mixture: Any, at: slice) -> np.ndarray:
        means, variances = model._target.moments(mixture.centre, mixture.noise_variance())
        ends = [model._interval(mixture, level) for level in levels]
        inside = [(low <= y[at]) & (y[at] <= high) for low, high in map(np.transpose, ends)]
        return np.column_stack([np.sqrt(variances.mean(axis=0)), means.std(axis=0), ends[-1], *inside])

    measured, predicted = model._by_row(rows.frame, measure, warn=False), by_row["prediction"].to_numpy()
    by_position = {"index": rows.y.index.rename("row")}
    return {
        "predictions": pd.DataFrame(
            {"observed": y, "predicted": predicted, "lower": measured[:, 2], "upper": measured[:, 3]},
            **by_position,
        ),
        "uncertainty": pd.DataFrame(
            {"predicted": predicted, "noise": measured[:, 0], "model": measured[:, 1]}, **by_position
        ),
        "calibration": pd.DataFrame({"probability": levels, "coverage": measured[:, 4:].mean(axis=0), "rows": len(y)}),
        "quintiles": coverage_by_quintile(predicted, by_row["coverage"].to_numpy()),
    }


def _class_tables(model: Any, rows: Rows, by_row: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def measure(mixture: Any, at: slice) -> np.ndarray:
        by_draw = mixture.probabilities()
        mean, noise = by_draw.mean(axis=0), special.entr(by_draw).sum(axis=2).mean(axis=0)
        return np.column_stack([mean.argmax(axis=1), mean.max(axis=1), noise, special.entr(mean).sum(axis=1) - noise])

    measured, count = model._by_row(rows.frame, measure, warn=False), len(model.classes_)
    pairs = np.bincount(count * model._target.encode(rows.y) + measured[:, 0].astype(int), minlength=count**2)
    labels = pd.Index(model.classes_)
    return {
        "confusion": pd.DataFrame(pairs.reshape(count, count), labels.rename("observed"), labels.rename("predicted")),
        "uncertainty": pd.DataFrame(measured[:, 1:], rows.y.index.rename("row"), ["confidence", "noise", "model"]),
        "calibration": reliability(by_row),
    }


def _simulated(model: Any, rows: Rows) -> pd.DataFrame:
    """The observed class shares or quantiles, and those of data sets simulated from the draws."""
    simulated = model._sample(rows.frame, 0, "observation", _SIMULATIONS, warn=False)
    names = ["observed", *(f"simulation {number + 1}" for number in range(_SIMULATIONS))]
    if is_classifier(model):
        observed = model.classes_[model._target.encode(rows.y)]
        shares = [(np.vstack([observed, simulated]) == label).mean(axis=1) for label in model.classes_]
        return pd.DataFrame(shares, pd.Index(model.classes_, name="class"), names)
    levels = np.linspace(0, 1, 101)
    return pd.DataFrame(
        np.quantile(np.vstack([rows.y, simulated]), levels, axis=1), pd.Index(levels, name="quantile"), names
    )


def _traces(model: "BayesianEstimator", convergence: Convergence) -> pd.DataFrame:
    watched, worst = model._watched, convergence.worst_rows.index[0]
    quantities = {f"prediction for row {worst}": watched.prediction[:, :, list(watched.rows).index(worst)]}
    if watched.sigma is not None:
        quantities["sigma"] = watched.sigma * model._target.scale
    if not is_classifier(model):
        quantities[f"prediction for row {worst}"] = model._target.decode(
            quantities[f"prediction for row {worst}"].astype(float)
        )
    if model.posterior_.log_density is not None:
        quantities["log density"] = model.posterior_.log_density
    chain, draw = np.indices(watched.prediction.shape[:2]).reshape(2, -1) + 1
    return pd.concat(
        [
            pd.DataFrame({"quantity": name, "chain": chain, "draw": draw, "value": values.ravel()})
            for name, values in quantities.items()
        ],
        ignore_index=True,
    )


def _facts(model: "BayesianEstimator") -> dict[str, str]:
    facts = model.posterior_.facts
    described = {"Model": model._fitted.describe()}
    if transform := getattr(model._target, "transform", None):
        described["Target"] = f"modelled on the {transform} scale"
    dropped = facts["rows without a target"]
    described["Rows"] = f"{facts['rows']:,}" + (f", after dropping {dropped:,} with no target" if dropped else "")
    return described | {"Method": repr(model.method_), "Time": f"{facts['seconds']:.1f} s"}

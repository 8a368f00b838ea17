"""From the records of a comparison to its table: means, standard errors and paired differences."""

import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bnnbench.comparison.evaluation import row_scores
from bnnbench.comparison.runner import Record
from bnnbench.diagnostics.scores import summarise
from bnnbench.diagnostics.verdict import APPROXIMATE, CONVERGED, NOT_CONVERGED, PREDICTIONS_AGREE
from bnnbench.report.comparison_view import ComparisonView

_WORST_FIRST = (NOT_CONVERGED, APPROXIMATE, PREDICTIONS_AGREE, CONVERGED, "")


class Comparison(pd.DataFrame):
    """A DataFrame with a row per model, as docs/comparing.md describes.

    `folds` has each fit's own figures, `by_row` each model's scores on each test row, and
    `environment` the versions and hardware. `merit` names the score that ranks the models.
    """

    _metadata: ClassVar[list[str]] = ["folds", "by_row", "environment", "setting", "merit"]

    def to_text(self) -> str:
        """The table for a terminal, with standard errors in brackets."""
        return self._view().text()

    def plot_quality(self, ax: Any = None) -> Any:
        """Draw quality against time, and return the axes."""
        return self._view().plot("quality", ax)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page about this comparison."""
        from bnnbench.report.pages import write_comparison_page

        return write_comparison_page(self._view(), path)

    def _view(self) -> ComparisonView:
        return ComparisonView(pd.DataFrame(self), self.folds, self.by_row, self.environment, self.setting, self.merit)


def tabulate(records: list[Record], clusters: np.ndarray, references: dict[Any, Any], setting: str) -> Comparison:
    """`clusters` marks the test rows, end to end, that are not independent.

    `references` gives each model's NUTS twin.
    """
    by_model: dict[Any, list[Record]] = {}
    for record in records:
        by_model.setdefault(record["model"], []).append(record)
    errors = {name: next((r["error"] for r in own if r["error"]), "") for name, own in by_model.items()}
    # A model that failed on any fold has no scores: its other folds would not pair with the rest.
    by_row = {name: row_scores(own) for name, own in by_model.items() if not errors[name]}
    ranked_by = _ranking_score([record for record in records if record["model"] in by_row])
    merit = {name: rows[ranked_by] * (1 if ranked_by == "log_likelihood" else -1) for name, rows in by_row.items()}
    merit = {name: values for name, values in merit.items() if values.notna().all()}
    best = max(merit, key=lambda name: merit[name].mean(), default=None)

    table: dict[Any, Record] = {name: {} for name in by_model}
    for name, rows in by_row.items():
        own, row = by_model[name], table[name]
        for score, value in summarise(rows).items():
            if score.startswith("rmse"):
                error = _standard_error(rows[score.replace("rmse", "squared_error", 1)], clusters) / (2 * value or 1)
            elif score in rows:
                error = _standard_error(rows[score], clusters)
            else:
                error = pd.Series([record[score] for record in own], dtype=float).sem()
            row |= {score: value, f"{score}_se": error}
        if name in merit:
            gap = merit[best] - merit[name]
            error = _standard_error(gap, clusters)
            standing = "best" if name == best else "tie" if gap.mean() <= 2 * error else "worse"
            row |= {"behind_best": gap.mean(), "behind_best_se": error, "standing": standing}
        if references.get(name) in by_row:
            row |= _distance(own, by_model[references[name]])
        row |= {
            "fit_seconds": np.mean([record["fit_seconds"] for record in own]),
            "compile_seconds": sum(record["compile_seconds"] for record in own),
            "peak_mb": max(record["peak_mb"] for record in own),
            "verdict": min((record["verdict"] for record in own), key=_WORST_FIRST.index),
        }

    result = Comparison(
        pd.DataFrame(list(table.values()), index=pd.Index(list(table), name="model", tupleize_cols=False))
    )
    result["error"] = list(errors.values())
    scalars = [{key: value for key, value in r.items() if not isinstance(value, list | dict)} for r in records]
    notes = [" ".join(record.get("notes", ())) for record in records]
    result.folds, result.by_row, result.setting = pd.DataFrame(scalars).assign(notes=notes), by_row, setting
    result.environment = next((record["environment"] for record in records if not record["error"]), {})
    result.merit = ranked_by
    return result


def _ranking_score(records: list[Record]) -> str:
    """A probability at a point mass and a density there cannot be compared, and the CRPS is fair to both."""
    if any("log_loss" in record for record in records):
        return "log_loss"
    are_alike = len({(record["fold"], record.get("point_masses", "")) for record in records}) <= len(
        {r["fold"] for r in records}
    )
    return "log_likelihood" if are_alike or not all("crps" in record for record in records) else "crps"


def _standard_error(values: pd.Series, clusters: np.ndarray) -> float:
    """Of the mean over test rows. Rows of one cluster, or one row tested twice, count together."""
    sums = (values - values.mean()).groupby(clusters).sum(min_count=1)
    return float(np.sqrt(len(sums) * sums.var())) / len(values)


def _distance(records: list[Record], nuts_records: list[Record]) -> Record:
    """How far the function's mean is from NUTS's, in NUTS's sds, and its sd as a multiple of NUTS's."""

    def joined(some: list[Record], name: str) -> np.ndarray:
        return np.concatenate([record[name] for record in some])

    size = np.linalg.norm(joined(nuts_records, "function_sd"))
    return {
        "gap_to_nuts": np.linalg.norm(joined(records, "function_mean") - joined(nuts_records, "function_mean")) / size,
        "spread_vs_nuts": np.linalg.norm(joined(records, "function_sd")) / size,
    }

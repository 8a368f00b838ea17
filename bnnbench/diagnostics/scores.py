"""Scores of predictions against held-out rows, a value per row so that they can be paired."""

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.95
_SMALLEST_PROBABILITY = 1e-15


def crps(draws: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of (draw, row) draws: E|X - y| - E|X - X'| / 2."""
    count = len(draws)
    ranks = (2 * np.arange(count) + 1 - count) / count**2
    return np.abs(draws - y).mean(axis=0) - ranks @ np.sort(draws - y, axis=0)


def normal_crps(mean: np.ndarray, sigma: float, y: np.ndarray) -> np.ndarray:
    z = (y - mean) / sigma
    return sigma * (z * (2 * special.ndtr(z) - 1) + np.sqrt(2 / np.pi) * np.exp(-z * z / 2) - np.pi**-0.5)


def number_scores(
    y: np.ndarray, mean: np.ndarray, log_density: np.ndarray, interval: np.ndarray, row_crps: np.ndarray
) -> pd.DataFrame:
    low, high = interval.T
    return pd.DataFrame(
        {
            "prediction": mean,
            "squared_error": (y - mean) ** 2,
            "log_likelihood": log_density,
            "crps": row_crps,
            "coverage": np.where(np.isnan(low), np.nan, (low <= y) & (y <= high)),
            "width": high - low,
        }
    )


def class_scores(is_true: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Both are (row, class). A row whose class the model never saw has no true column."""
    return pd.DataFrame(
        {
            "accuracy": is_true[np.arange(len(is_true)), probabilities.argmax(axis=1)].astype(float),
            "log_loss": -np.log(np.maximum((probabilities * is_true).sum(axis=1), _SMALLEST_PROBABILITY)),
            "brier": ((probabilities - is_true) ** 2).sum(axis=1) + ~is_true.any(axis=1),
            "confidence": probabilities.max(axis=1),
        }
    )


def reliability(by_row: pd.DataFrame, bins: int = 10) -> pd.DataFrame:
    """Accuracy against the likeliest class's probability, in bins of equal width."""
    groups = by_row.groupby(np.minimum((by_row["confidence"] * bins).astype(int), bins - 1))
    return groups[["confidence", "accuracy"]].mean().assign(rows=groups.size()).reset_index(drop=True)


def summarise(by_row: pd.DataFrame) -> dict[str, float]:
    """The mean of each score, with RMSE for the squared error and calibration error for the confidence."""
    means = {str(name): float(value) for name, value in by_row.mean().items() if name != "prediction"}
    if "squared_error" in means:
        return {"rmse": means.pop("squared_error") ** 0.5, **means}
    if np.isnan(means.pop("confidence")):
        return {**means, "calibration_error": np.nan}
    bins = reliability(by_row)
    gap = np.average((bins["accuracy"] - bins["confidence"]).abs(), weights=bins["rows"])
    return {**means, "calibration_error": float(gap)}


def coverage_by_quintile(prediction: np.ndarray, covered: np.ndarray) -> pd.DataFrame:
    """The intervals' coverage among the lowest fifth of predictions, the next fifth, and so on."""
    quintile = 1 + 5 * np.argsort(np.argsort(prediction, kind="stable")) // len(prediction)
    groups = pd.DataFrame({"prediction": prediction, "coverage": covered}).groupby(quintile)
    return groups.mean().assign(rows=groups.size()).rename_axis("quintile")

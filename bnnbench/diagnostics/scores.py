"""Scores of predictions against held-out rows, a value per row so that they can be paired."""

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.95
_SMALLEST_PROBABILITY = 1e-15
LEAST_LOG_DENSITY = -100.0  # for a value past a bound, whose true -inf would swallow every other row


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
    """NaN where y is blank."""
    low, high = interval.T
    table = pd.DataFrame(
        {
            "prediction": mean,
            "squared_error": (y - mean) ** 2,
            "log_likelihood": np.where(np.isneginf(log_density), LEAST_LOG_DENSITY, log_density),
            "crps": row_crps,
            "coverage": np.where(np.isnan(low), np.nan, (low <= y) & (y <= high)),
            "width": high - low,
        }
    )
    return table.mask(pd.Series(np.isnan(y)), axis=0)


def of_targets(tables: dict[str, pd.DataFrame], **more: np.ndarray) -> pd.DataFrame:
    """Several targets' scores as one table: their means (for the log likelihood, the sum), and then each one's."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    by_row = pd.concat(tables.values()).drop(columns="prediction").groupby(level=0)
    together = by_row.mean().assign(log_likelihood=by_row["log_likelihood"].sum(), **more)
    return pd.concat([together, *(own.add_suffix(f"[{name}]") for name, own in tables.items())], axis=1)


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


def ranked_probability_score(is_true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """For ordered classes: the squared gap between the cumulative forecast and the outcome, averaged over the cuts."""
    return ((probabilities - is_true).cumsum(axis=1)[:, :-1] ** 2).mean(axis=1)


def energy_score(draws: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The CRPS of (draw, row, target) joint draws. Each is paired with one far from it in the list. NaN is left out."""
    pairs = (draws - y, draws - np.roll(draws, len(draws) // 2 + 1, axis=0) + 0 * y)
    miss, spread = (np.sqrt(np.nansum(gaps**2, axis=2)).mean(axis=0) for gaps in pairs)
    return miss - spread / 2


def reliability(by_row: pd.DataFrame, bins: int = 10) -> pd.DataFrame:
    """Accuracy against the likeliest class's probability, in bins of equal width."""
    groups = by_row.groupby(np.minimum((by_row["confidence"] * bins).astype(int), bins - 1))
    return groups[["confidence", "accuracy"]].mean().assign(rows=groups.size()).reset_index(drop=True)


def summarise(by_row: pd.DataFrame) -> dict[str, float]:
    """The mean of each score, with RMSE for the squared error and calibration error for the confidence."""
    means = {str(name): float(value) for name, value in by_row.mean().items() if not str(name).startswith("prediction")}
    if "confidence" not in means:
        return {
            name.replace("squared_error", "rmse", 1): value**0.5 if name.startswith("squared_error") else value
            for name, value in means.items()
        }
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

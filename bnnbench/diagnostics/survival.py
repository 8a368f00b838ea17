"""Measures for times that are censored on the right."""

import numpy as np


def kaplan_meier(y: np.ndarray, is_event: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share that lasts past each of `times`, and its standard error by Greenwood's formula."""
    moments, deaths = np.unique(y[is_event], return_counts=True)
    at_risk, passed = len(y) - np.searchsorted(np.sort(y), moments), np.searchsorted(moments, times, "right")
    lasting = np.append(1, np.cumprod(1 - deaths / at_risk))[passed]
    variance = np.append(0, np.cumsum(deaths / (at_risk * np.maximum(at_risk - deaths, 1))))[passed]
    return lasting, lasting * np.sqrt(variance)


def concordance(y: np.ndarray, is_event: np.ndarray, predicted: np.ndarray) -> float:
    """Of the pairs of rows whose order is known, the share that the predictions put in that order (Harrell's C)."""
    is_earlier = y[is_event, None] < y
    agrees = (1 + np.sign(predicted - predicted[is_event, None])) / 2
    return float(agrees[is_earlier].mean()) if is_earlier.any() else np.nan


def integrated_brier(y: np.ndarray, is_event: np.ndarray, times: np.ndarray, lasting: np.ndarray) -> float:
    """Of (row, time) survival curves, with rows weighted by 1 / their chance to be seen (Graf et al. 1999)."""
    seen_until, seen_then = (kaplan_meier(y, ~is_event, at)[0] for at in (np.nextafter(y, -np.inf), times))
    ended = lasting**2 * ((y[:, None] <= times) & is_event[:, None]) / np.maximum(seen_until, 1e-9)[:, None]
    going = (1 - lasting) ** 2 * (y[:, None] > times) / np.maximum(seen_then, 1e-9)
    return float(np.trapezoid((ended + going).mean(axis=0), times) / np.ptp(times))

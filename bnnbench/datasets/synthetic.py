"""Simulated problems whose truth is known."""

import numpy as np

from bnnbench.datasets.public import Data


def toy_truth(x: np.ndarray) -> np.ndarray:
    return 2 * x**2 - 2 * x + 3 * np.cos(3 * x) - np.sqrt(np.abs(x) / 10) + 0.2 * (x - 3) ** 2 - 10


def toy(seed: int, n_rows: int = 1000) -> Data:
    """From Stephen Martin's "Neural networks in Stan". The noise's sd is 0.5."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n_rows)
    return x[:, None], toy_truth(x) + random.normal(0, 0.5, n_rows)


def sine_truth(x: np.ndarray) -> np.ndarray:
    return np.sin(5 * x)


def sine(seed: int, n_rows: int = 50) -> Data:
    """Two stretches of a sine wave with a gap between them. The noise's sd is 0.1."""
    random = np.random.default_rng(seed)
    x = random.uniform(0.3, 1.2, n_rows) * random.choice([-1, 1], n_rows)
    return x[:, None], sine_truth(x) + random.normal(0, 0.1, n_rows)


AWKWARD = (
    "30 rows",
    "pure noise",
    "more columns than rows",
    "skewed with outliers",
    "2% positives",
    "no noise",
)


def awkward(case: str, seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """X, y and the number of training rows, which 1,000 test rows follow. The signal is linear."""
    random = np.random.default_rng([seed, AWKWARD.index(case)])
    n_train, n_columns, n_relevant = {
        "30 rows": (30, 5, 3),
        "more columns than rows": (50, 120, 10),
        "2% positives": (1500, 8, 4),
    }.get(case, (250, 8, 4))
    X = random.normal(size=(n_train + 1000, n_columns))
    weights = random.normal(size=n_relevant)
    signal, noise = X[:, :n_relevant] @ weights / np.linalg.norm(weights), random.normal(size=len(X))
    targets = {
        "pure noise": noise,
        "skewed with outliers": np.exp(0.6 * signal + 0.5 * noise) * np.where(random.random(len(X)) < 0.02, 5, 1),
        "2% positives": signal + random.logistic(size=len(X)) > 4.35,
        "no noise": signal,
    }
    return X, targets.get(case, signal + 0.6 * noise), n_train

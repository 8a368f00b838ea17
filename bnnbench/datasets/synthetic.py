"""One-dimensional problems whose truth is known."""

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

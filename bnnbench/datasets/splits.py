"""Splits into training and test rows."""

import numpy as np

Split = tuple[np.ndarray, np.ndarray]


def random_split(n_rows: int, n_train: int, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(n_rows)
    return order[:n_train], order[n_train:]


def uci_splits(name: str, n_rows: int) -> list[Split]:
    """The standard 90/10 splits of Hernandez-Lobato and Adams (2015), regenerated from their seed."""
    random, n_train = np.random.RandomState(1), round(0.9 * n_rows)
    orders = [random.permutation(n_rows) for _ in range(5 if name == "protein" else 20)]
    return [(order[:n_train], order[n_train:]) for order in orders]

"""Public data sets as (X, y) arrays. docs/benchmarks.md gives their credits."""

import io

import numpy as np
import pandas as pd

from bnnbench.datasets.download import fetch

Data = tuple[np.ndarray, np.ndarray]

SMALL_UCI = ("boston", "concrete", "energy", "wine", "yacht")
UCI = (*SMALL_UCI, "kin8nm", "naval", "power", "protein")


def iris() -> Data:
    from sklearn.datasets import load_iris

    bunch = load_iris()
    return bunch.data, bunch.target_names[bunch.target]


def mnist(part: str) -> Data:
    """ "train" or "t10k", in the original order, with pixels from 0 to 255."""
    images = np.frombuffer(fetch(f"mnist/{part}-images-idx3-ubyte.gz"), np.uint8, offset=16)
    return images.reshape(-1, 784), np.frombuffer(fetch(f"mnist/{part}-labels-idx1-ubyte.gz"), np.uint8, offset=8)


def covertype() -> Data:
    """The target is the cover type, from 1 to 7."""
    table = pd.read_csv(io.BytesIO(fetch("covertype/covtype.data.gz")), header=None, dtype=np.int16).to_numpy()
    return table[:, :-1], table[:, -1]


def german_credit() -> Data:
    """The target is 1 for a bad credit."""
    table = np.loadtxt(io.BytesIO(fetch("german_credit/german.data-numeric")))
    return table[:, :-1], table[:, -1].astype(int) - 1


def uci(name: str) -> Data:
    table = np.loadtxt(io.BytesIO(fetch(f"uci/{name}.txt")))
    target = 16 if name == "naval" else table.shape[1] - 1  # naval has a second target after it
    return table[:, :target], table[:, target]

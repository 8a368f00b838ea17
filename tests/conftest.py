import numpy as np
import pytest
from hypothesis import settings
from support import QUICK, curve

from bnnbench import BNNClassifier, BNNRegressor

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def regressor():
    return BNNRegressor(6, method=QUICK["nuts"], random_state=0).fit(*curve())


@pytest.fixture(scope="session")
def classifier():
    X, y = curve()
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])]
    return BNNClassifier(6, method=QUICK["nuts"], random_state=0).fit(X, labels)

"""Opening a saved model."""

import os
from typing import Any

from bnnbench.estimators.classifier import BayesianLogisticRegression, BNNClassifier
from bnnbench.estimators.regressor import BNNRegressor
from bnnbench.estimators.saved_file import read_model

_ESTIMATORS = {cls.__name__: cls for cls in (BNNRegressor, BNNClassifier, BayesianLogisticRegression)}


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """The estimator that `save` wrote to `path`. It predicts with no CmdStan and compiles nothing.

    A fit of your own Stan program is the exception. It predicts by compiling and running the source in its
    file, and does so only if you `trust` that file.
    """
    name, options, fit = read_model(path, trust)
    try:
        return _ESTIMATORS[name](**options).adopt(fit)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is truncated, damaged or not a bnnbench model ({error}).") from error

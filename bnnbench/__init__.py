"""Bayesian neural networks and logistic regression for tables, with honest uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bnnbench.comparison.compare import compare as compare
    from bnnbench.estimators.base import log_likelihood_scorer as log_likelihood_scorer
    from bnnbench.estimators.classifier import BayesianLogisticRegression as BayesianLogisticRegression
    from bnnbench.estimators.classifier import BNNClassifier as BNNClassifier
    from bnnbench.estimators.regressor import BNNRegressor as BNNRegressor
    from bnnbench.estimators.saving import load as load
    from bnnbench.inference.advi import ADVI as ADVI
    from bnnbench.inference.laplace import Laplace as Laplace
    from bnnbench.inference.lbfgs import LBFGS as LBFGS
    from bnnbench.inference.mclmc import MCLMC as MCLMC
    from bnnbench.inference.nuts import NUTS as NUTS
    from bnnbench.inference.pathfinder import Pathfinder as Pathfinder
    from bnnbench.inference.sghmc import SGHMC as SGHMC
    from bnnbench.inference.stein import svgd as svgd
    from bnnbench.inference.svgd import SVGD as SVGD
    from bnnbench.runtime.errors import ExtrapolationWarning as ExtrapolationWarning
    from bnnbench.runtime.errors import FitError as FitError
    from bnnbench.runtime.errors import FitWarning as FitWarning
    from bnnbench.runtime.errors import ToolchainError as ToolchainError
    from bnnbench.stan.build import compile_model as compile_model

# Names are imported on first use, so that workers and `--help` do not pay for scikit-learn.
_HOMES = {
    "BNNRegressor": "estimators.regressor",
    "BNNClassifier": "estimators.classifier",
    "BayesianLogisticRegression": "estimators.classifier",
    "log_likelihood_scorer": "estimators.base",
    "load": "estimators.saving",
    "compare": "comparison.compare",
    "compile_model": "stan.build",
    "svgd": "inference.stein",
    **{
        name: f"inference.{name.lower()}"
        for name in ["NUTS", "MCLMC", "SGHMC", "SVGD", "ADVI", "Pathfinder", "Laplace", "LBFGS"]
    },
    **dict.fromkeys(["FitError", "ToolchainError", "FitWarning", "ExtrapolationWarning"], "runtime.errors"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bnnbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'bnnbench' has no attribute {name!r}")
    return getattr(import_module(f"bnnbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

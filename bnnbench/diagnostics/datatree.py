"""A fit as ArviZ's DataTree, and PSIS leave-one-out from it."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.watched import Watched
from bnnbench.model.posterior import Posterior

if TYPE_CHECKING:
    from xarray import DataTree

MOST_LOG_LIKELIHOODS = 100_000_000  # draws x rows


def make_datatree(
    posterior: Posterior,
    parameters: dict[str, np.ndarray],
    watched: Watched,
    features: list[str],
    log_likelihood: np.ndarray | None,
) -> "DataTree":
    from arviz_base import from_dict

    variables = {**parameters, "prediction": watched.prediction}
    dims = {"prediction": ["row"]}
    coords: dict[str, Any] = {"row": watched.rows, "feature": features}
    if watched.sigma is not None:
        variables["sigma"] = watched.sigma
    if "coef" in variables and variables["coef"].shape[-1] == len(features):
        dims["coef"] = ["class", "feature"][4 - variables["coef"].ndim :]
    groups: dict[str, Any] = {"posterior": {name: values.astype(float) for name, values in variables.items()}}
    statistics = {"lp": posterior.log_density, "diverging": posterior.divergent}
    if present := {name: values for name, values in statistics.items() if values is not None}:
        groups["sample_stats"] = present
    if log_likelihood is not None:
        groups["log_likelihood"] = {"y": log_likelihood.reshape(*posterior.draws.shape[:2], -1)}
    with warnings.catch_warnings(action="ignore"):  # it doubts any fit with more chains than draws
        tree = from_dict(groups, dims=dims, coords=coords)
    tree.attrs.update(method=posterior.method, kind=posterior.kind)
    return tree


@dataclass(frozen=True, repr=False)
class LeaveOneOut:
    """The expected log density of the rows had each been left out, in the target's units.

    `pointwise` gives each row's share and its Pareto k. A row above `good_k` is not to be trusted.
    """

    elpd: float
    se: float
    p: float
    good_k: float
    pointwise: pd.DataFrame

    @property
    def pareto_k(self) -> np.ndarray:
        return self.pointwise["pareto_k"].to_numpy()

    @property
    def n_unreliable(self) -> int:
        return int((~(self.pareto_k <= self.good_k)).sum())

    def __repr__(self) -> str:
        rows = len(self.pointwise)
        trust = (
            f"Pareto k is above {self.good_k:.2g} for {self.n_unreliable} of {rows:,} rows, so this may be too "
            "hopeful: cross-validate with compare() instead."
            if self.n_unreliable
            else f"Every Pareto k is below {self.good_k:.2g}."
        )
        return (
            f"Leave-one-out elpd {self.elpd:.1f} (standard error {self.se:.1f}), {self.elpd / rows:.3f} a row, "
            f"with {self.p:.1f} effective parameters. {trust}"
        )


def why_not_leave_one_out(posterior: Posterior, row_weight: np.ndarray) -> str | None:
    if posterior.kind != "exact" and posterior.log_density is None:
        return f"it reweights posterior draws, which {posterior.method} does not give"
    if len(posterior.flat) < 100:
        return "it needs at least 100 draws"
    if (row_weight != 1).any():
        return "it is not defined here for weighted rows"
    if len(posterior.flat) * len(row_weight) > MOST_LOG_LIKELIHOODS:
        return f"draws times rows is past its limit of {MOST_LOG_LIKELIHOODS:,}"
    return None


def leave_one_out(tree: "DataTree", rows: np.ndarray) -> LeaveOneOut:
    from arviz_stats import loo

    with warnings.catch_warnings(action="ignore"):  # the result reports its own Pareto k
        result = loo(tree, pointwise=True)
    pointwise = pd.DataFrame({"elpd": result.elpd_i, "pareto_k": result.pareto_k}, index=pd.Index(rows, name="row"))
    return LeaveOneOut(float(result.elpd), float(result.se), float(result.p), float(result.good_k), pointwise)

"""A fit as ArviZ's DataTree, and PSIS leave-one-out from it."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.scores import LEAST_LOG_DENSITY
from bnnbench.model.posterior import Posterior

if TYPE_CHECKING:
    from xarray import DataTree

MOST_LOG_LIKELIHOODS = 100_000_000  # draws x rows
_FEWEST_DRAWS = 100
_TIE_BREAK = 1e-9


def make_datatree(
    posterior: Posterior,
    groups: dict[str, dict[str, np.ndarray]],
    dims: dict[str, list[str]] | None = None,
    coords: dict[str, Any] | None = None,
) -> "DataTree":
    """`groups` are by ArviZ's names. The sampler's statistics are added."""
    from arviz_base import from_dict

    statistics = {"lp": posterior.log_density, "diverging": posterior.divergent, **posterior.statistics}
    groups = groups | {"sample_stats": {name: values for name, values in statistics.items() if values is not None}}
    with warnings.catch_warnings(action="ignore"):  # it doubts any fit with more chains than draws
        tree = from_dict({name: group for name, group in groups.items() if group}, dims=dims, coords=coords)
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


def why_not_leave_one_out(posterior: Posterior, n_rows: int, is_weighted: bool) -> str | None:
    if posterior.kind != "exact" and posterior.log_density is None:
        return f"it reweights posterior draws, which {posterior.method} does not give"
    if len(posterior.flat) < _FEWEST_DRAWS:
        return f"it needs at least {_FEWEST_DRAWS} draws"
    if is_weighted:
        return "it is not defined here for weighted rows"
    if len(posterior.flat) * n_rows > MOST_LOG_LIKELIHOODS:
        return f"draws times rows is past its limit of {MOST_LOG_LIKELIHOODS:,}"
    return None


def leave_one_out(
    posterior: Posterior, variables: dict[str, np.ndarray], log_likelihood: np.ndarray, rows: np.ndarray
) -> LeaveOneOut:
    """From the (chain, draw, row) log likelihood. ArviZ takes the chains' efficiency from `variables`."""
    from arviz_stats import loo

    # ArviZ fails on a row whose tail draws tie, as they do where a classifier is sure. This parts them.
    untied = np.maximum(log_likelihood, LEAST_LOG_DENSITY) + _TIE_BREAK * np.random.default_rng(0).standard_normal(
        log_likelihood.shape
    )
    tree = make_datatree(posterior, {"posterior": variables, "log_likelihood": {"y": untied}})
    with warnings.catch_warnings(action="ignore"):  # the result reports its own Pareto k
        result = loo(tree, pointwise=True)
    pointwise = pd.DataFrame({"elpd": result.elpd_i, "pareto_k": result.pareto_k}, index=pd.Index(rows, name="row"))
    return LeaveOneOut(float(result.elpd), float(result.se), float(result.p), float(result.good_k), pointwise)

"""A fit as ArviZ's DataTree, and its leave-one-out score."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bnnbench.diagnostics import datatree
from bnnbench.diagnostics.watched import watch
from bnnbench.estimators import predictions
from bnnbench.estimators.coefficients import coefficient_draws
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.rows import Rows
from bnnbench.model.data import evenly_spaced
from bnnbench.model.fitted import FittedModel

if TYPE_CHECKING:
    from xarray import DataTree

_MOST_PREDICTIVE = 20_000_000  # draws x rows, in each of the predictive groups
_PRIOR_DRAWS = 200


def to_datatree(fit: Fit, rows: Rows | None) -> "DataTree":
    posterior, features, variables = fit.posterior, fit.encoding.feature_names, _variables(fit)
    dims: dict[str, list[str]] = {"prediction": ["row"]}
    coords: dict[str, Any] = {"row": fit.watched.rows, "feature": features}
    groups, prior = {"posterior": variables}, None
    if isinstance(fit.fitted, FittedModel):
        prior = fit.with_draws(fit.fitted.model.sample_prior(_PRIOR_DRAWS, np.random.default_rng(0))[None])
        groups["prior"] = prior.fitted.parameters()
        if rows is not None and "sigma" in variables:  # it is an average over rows
            some = rows.take(evenly_spaced(len(rows), len(fit.watched.rows)))
            sigma = watch(prior.fitted, fit.encoding.features(fit.encoding.read(some.frame)), some.positions).sigma
            groups["prior"]["sigma"] = np.asarray(sigma, float)
        if fit.fitted.model.is_linear:
            dims["coef"] = ["class", "feature"][4 - variables["coef"].ndim :]
            for own, group in ((fit, variables), (prior, groups["prior"])):
                terms, draws = coefficient_draws(own)
                group["coefficients"] = draws.reshape(*own.posterior.draws.shape[:2], -1)
            dims["coefficients"] = ["term"]
            coords["term"] = [": ".join(map(str, term)) if isinstance(term, tuple) else term for term in terms.index]
    if rows is not None:
        target, size = fit.target_of(rows), rows.y.size * len(posterior.flat)
        groups["observed_data"] = {"y": target.values}  # a class is its position in classes_
        if target.censored is not None:
            groups["constant_data"] = {"censored": target.censored}
        if size <= datatree.MOST_LOG_LIKELIHOODS and _has_density(fit):
            groups["log_likelihood"] = {"y": _by_chain(fit, _log_likelihood(fit, rows))}
        for name, source in {"posterior_predictive": fit, "prior_predictive": prior}.items():
            if source is not None and rows.y.size * len(source.posterior.flat) <= _MOST_PREDICTIVE:
                groups[name] = {"y": _by_chain(source, _observations(source, rows))}
    return datatree.make_datatree(posterior, groups, dims, coords)


def leave_one_out(fit: Fit, rows: Rows) -> datatree.LeaveOneOut:
    if reason := datatree.why_not_leave_one_out(fit.posterior, len(rows), fit.training.is_weighted):
        raise ValueError(f"Leave-one-out does not apply: {reason}. Cross-validate with compare() instead.")
    fit.training.check_same(fit.hashes(rows), rows.weight, "Leave-one-out")
    by_draw = _log_likelihood(fit, rows)
    by_draw = np.nansum(by_draw, axis=2) if by_draw.ndim == 3 else by_draw  # a row is left out with all its targets
    return datatree.leave_one_out(fit.posterior, _variables(fit), _by_chain(fit, by_draw), rows.positions)


def _variables(fit: Fit) -> dict[str, np.ndarray]:
    sigma = {} if fit.watched.sigma is None else {"sigma": fit.watched.sigma}
    variables = {**fit.fitted.parameters(), "prediction": fit.watched.prediction, **sigma}
    return {name: values.astype(float) for name, values in variables.items()}


def _has_density(fit: Fit) -> bool:
    program = getattr(fit.fitted, "program", None)
    return program is None or fit.labels is not None or "log_lik_test" in program.generated


def _log_likelihood(fit: Fit, rows: Rows) -> np.ndarray:
    return predictions.log_likelihood(fit, rows, lambda by_draw: by_draw.swapaxes(0, 1), as_trained=True).swapaxes(0, 1)


def _observations(fit: Fit, rows: Rows) -> np.ndarray:
    def drawn(mixture: Any, at: slice) -> np.ndarray:
        return mixture.sample(np.random.default_rng(at.start)).swapaxes(0, 1)

    return fit.by_row(rows.frame, drawn, warn=False).swapaxes(0, 1)


def _by_chain(fit: Fit, by_draw: np.ndarray) -> np.ndarray:
    return by_draw.reshape(*fit.posterior.draws.shape[:2], *by_draw.shape[1:])

"""Whether chains agree, by a test that is fair to the worst of many quantities.

Even chains that mix perfectly have some R-hat over any limit, among a hundred. So the average R-hat must pass,
and so must each one, unless chance explains it: given how fast that quantity moves within its chains, and how
many were looked at. A chain that sits apart from the others moves fast enough, and so has no such excuse.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.diagnostics.chains import measure_chains
from bnnbench.diagnostics.watched import Watched, watch
from bnnbench.model.data import evenly_spaced
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior

_MOST_WEIGHTS, _MOST_BIASED_WEIGHTS = 1000, 50  # each costs a millisecond, and no biased fit's verdict rests on them
MOST_DIVERGENT = 0.01
_FALSE_ALARMS = 0.02  # the chance that some quantity of chains that mix is taken to disagree
_WORST_ESS_SHARE = 0.4  # of the limit: the least of many noisy estimates is below the truth


@dataclass(frozen=True)
class Limits:
    r_hat: float
    ess: float
    kinds: tuple[str, ...]  # of ESS
    groups: tuple[str, ...]


STRICT = Limits(1.01, 400, ("bulk ESS", "tail ESS"), ("predictions", "noise", "log density", "weights"))
LOOSE = Limits(1.05, 100, ("bulk ESS",), ("predictions", "noise"))


@dataclass(frozen=True)
class Checked:
    """A group of quantities: their (chain, draw, quantity) values, and each one's R-hat and ESS."""

    values: np.ndarray
    measured: pd.DataFrame

    @classmethod
    def of(cls, values: np.ndarray, names: list[object]) -> "Checked":
        return cls(values, measure_chains(values, names))


def passes(groups: Mapping[str, Checked], limits: Limits) -> bool:
    """A NaN passes no test."""
    tested = [own for name, own in groups.items() if name in limits.groups]
    return all(_group_passes(own, limits, sum(len(other.measured) for other in tested)) for own in tested)


def _group_passes(group: Checked, limits: Limits, n_tested: int) -> bool:
    r_hat, ess = group.measured["R-hat"].to_numpy(), group.measured[list(limits.kinds)].to_numpy().min(axis=1)
    if not (r_hat.mean() <= limits.r_hat and np.median(ess) >= limits.ess):
        return False
    if not (is_suspect := (r_hat > limits.r_hat) | ~(ess >= limits.ess)).any():
        return True
    suspects = group.values[:, :, is_suspect]
    within = measure_chains(suspects - np.median(suspects, axis=1, keepdims=True))
    # For independent chains, R-hat^2 - 1 is about chi-squared on the split chains' degrees of freedom, over the ESS.
    # R-hat is the worse of two statistics, for the middle and for the spread.
    n_halves = 2 * len(suspects)
    by_chance = special.chdtri(n_halves - 1, _FALSE_ALARMS / (2 * n_tested)) * n_halves / (n_halves - 1)
    # Picking the worst R-hat picks chains whose slow moves went into their medians, so its ESS is capped at the usual.
    speed = np.clip(within[["bulk ESS", "tail ESS"]].min(axis=1), limits.ess, np.median(ess))
    allowed = np.maximum(limits.r_hat**2 - 1, by_chance / speed)
    moves = within[list(limits.kinds)].to_numpy().min(axis=1) >= _WORST_ESS_SHARE * limits.ess
    return bool((moves & (r_hat[is_suspect] ** 2 - 1 <= allowed)).all())


def check_predictions(watched: Watched) -> dict[str, Checked]:
    groups = {"predictions": Checked.of(watched.prediction, list(watched.rows))}
    if watched.sigma is not None:
        sigma = np.atleast_3d(watched.sigma)
        names = ["noise"] if watched.sigma.ndim == 2 else [f"noise {number + 1}" for number in range(sigma.shape[2])]
        groups["noise"] = Checked.of(sigma, [*names])
    return groups


def check_parameters(posterior: Posterior, parameters: Mapping[str, np.ndarray]) -> dict[str, Checked]:
    """The log density, and an even spread of the parameters."""
    sizes = [values[0, 0].size for values in parameters.values()]
    chosen, start = evenly_spaced(sum(sizes), _MOST_WEIGHTS if posterior.kind == "exact" else _MOST_BIASED_WEIGHTS), 0
    columns: list[np.ndarray] = []
    names: list[object] = []
    for (name, values), size in zip(parameters.items(), sizes):
        for place in chosen[(chosen >= start) & (chosen < start + size)] - start:
            index = np.unravel_index(place, values.shape[2:])
            if np.ptp(column := values[:, :, *index]) > 0 or len(posterior.flat) == 1:  # some are fixed by design
                columns.append(column)
                names.append(f"{name}[{', '.join(map(str, index))}]" if index else name)
        start += size
    groups = (
        {}
        if posterior.log_density is None
        else {"log density": Checked.of(posterior.log_density[..., None], ["log density"])}
    )
    return groups | ({"weights": Checked.of(np.stack(columns, axis=2), names)} if columns else {})


def has_diverged(problem: Problem, posterior: Posterior) -> bool:
    """Whether divergences stand in the way of the verdict that `has_mixed` waits for."""
    assert posterior.divergent is not None
    return bool(posterior.divergent.mean() > (0 if problem.model.is_linear else MOST_DIVERGENT))


def has_mixed(problem: Problem, posterior: Posterior) -> bool:
    """Whether NUTS may stop: when its predictions agree or, where there is one mode, when everything does."""
    fitted = FittedModel(problem.model, posterior)
    groups = check_predictions(watch(fitted, problem.data.features, np.arange(problem.n_rows)))
    if problem.model.is_linear:
        return passes(groups | check_parameters(posterior, fitted.parameters()), STRICT)
    return passes(groups, LOOSE)

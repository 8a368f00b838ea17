"""The verdict in plain words, and the next thing to try: never something that is already in force."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bnnbench.diagnostics.mixing import LOOSE, MOST_DIVERGENT, STRICT, Checked, passes
from bnnbench.diagnostics.settling import SETTLED_ERROR
from bnnbench.model.posterior import Posterior

CONVERGED, PREDICTIONS_AGREE = "converged", "predictions agree"
NOT_CONVERGED, APPROXIMATE = "not converged", "approximate"
_SURE_ACCEPT = 0.998  # past this, a smaller step is no cure
_MOSTLY_CAPPED = 0.5  # the share of draws at the depth cap from which a deeper tree helps

THRESHOLDS = (
    f"'{CONVERGED}' needs R-hat <= {STRICT.r_hat} and ESS >= {STRICT.ess} for everything, and no divergence. "
    f"'{PREDICTIONS_AGREE}' needs R-hat <= {LOOSE.r_hat} and bulk ESS >= {LOOSE.ess} for the predictions and the "
    f"noise, and at most {MOST_DIVERGENT:.0%} divergent draws. A few of many may miss by as much as chance explains."
)
_HELD_OUT = "Check the model against held-out rows."


@dataclass(frozen=True)
class Settings:
    """What is in force."""

    options: Mapping[str, object] = field(default_factory=dict)  # the method's
    prior: str = "standard"
    is_own_program: bool = False
    suits_stan: bool = True  # whether NUTS would end in reasonable time


@dataclass(frozen=True)
class Verdict:
    name: str
    meaning: str
    advice: str
    settled: bool = False


def without_chains(posterior: Posterior, settings: Settings) -> Verdict:
    if posterior.kind == "point":
        meaning = (
            "A point estimate. Its intervals hold the noise and leave out the uncertainty about the function, "
            "so they do not widen away from the data."
        )
    else:
        meaning = (
            "These draws come from an approximation, which has no chains to judge "
            "and is usually too narrow about the function."
        )
    if posterior.cut_short:
        return Verdict(APPROXIMATE, meaning, "Fit with `time_limit=None`, or with a longer one.")
    better = "nuts" if settings.is_own_program else "auto"
    return Verdict(APPROXIMATE, meaning, f"Fit with `method={better!r}` for chains that measure that uncertainty.")


def with_few_draws(posterior: Posterior, settings: Settings) -> Verdict:
    name = NOT_CONVERGED if posterior.kind == "exact" else APPROXIMATE
    return Verdict(name, "There are too few draws to judge.", _longer(posterior, settings, always_extend=True))


def for_biased(posterior: Posterior, error: float, settings: Settings) -> Verdict:
    measured = f"Its Monte Carlo error is {error:.2g} predictive sds"
    caveat = "This sampler is biased by its step size, so R-hat cannot vouch for it."
    if error <= SETTLED_ERROR and not posterior.is_improving:
        meaning = f"The fit has settled. {measured}, so more steps would barely change the predictions. {caveat}"
        check = " `extend(method='nuts')` has Stan carry on, and measures the bias." if settings.suits_stan else ""
        return Verdict(APPROXIMATE, meaning, _HELD_OUT + check, settled=True)
    if posterior.is_improving:
        state = f"It was still fitting the training rows better, so more steps should sharpen it. {measured}."
    else:
        state = (
            f"{measured}, against {SETTLED_ERROR} for a settled fit: the chains differ, and act as an ensemble. "
            f"Twice the steps, or twice the chains, could cut that to about {error / 2**0.5:.2g}."
        )
    return Verdict(APPROXIMATE, f"The fit has not settled. {state} {caveat}", _longer(posterior, settings))


def for_exact(
    posterior: Posterior, groups: Mapping[str, Checked], within: np.ndarray, error: float, settings: Settings
) -> Verdict:
    """`within` has the predictions' R-hat between the halves of each chain."""
    divergent = 0.0 if posterior.divergent is None else posterior.divergent.mean()
    if len(posterior.draws) == 1:
        return Verdict(
            NOT_CONVERGED, "One chain cannot show that it found the whole posterior.", _refit(posterior, chains=4)
        )
    if divergent > MOST_DIVERGENT:
        meaning = "Divergent draws mean that part of the posterior was out of the sampler's reach."
        return Verdict(NOT_CONVERGED, meaning, _smaller_steps(posterior, settings))
    if passes(groups, LOOSE):
        settled = not error > SETTLED_ERROR
        if not passes(groups, STRICT):
            meaning = (
                "The chains agree on the predictions, but not everything passes the strict test. That is normal "
                "for a network, where many sets of weights give one function."
            )
            return Verdict(
                PREDICTIONS_AGREE, meaning, f"Use the predictions, and not single weights. {_HELD_OUT}", settled
            )
        if divergent:
            meaning = "The chains agree on everything, but a few draws diverged."
            return Verdict(PREDICTIONS_AGREE, meaning, _smaller_steps(posterior, settings), settled)
        return Verdict(CONVERGED, "The chains agree on everything that was checked.", _HELD_OUT, settled)
    ensemble = "Until then, treat the fit as an ensemble, and check it on held-out rows."
    if np.median(within) <= LOOSE.r_hat and groups["predictions"].measured["R-hat"].median() > 2 * LOOSE.r_hat - 1:
        meaning = "The chains are steady, but they sit in different modes and predict differently."
        advice = f"More chains will help more than longer ones. {_refit(posterior, chains=2 * len(posterior.draws))}"
        return Verdict(NOT_CONVERGED, meaning, f"{advice} {ensemble}")
    meaning = "The chains have not mixed enough to agree on the predictions."
    return Verdict(NOT_CONVERGED, meaning, f"{_longer(posterior, settings)} {ensemble}")


def _longer(posterior: Posterior, settings: Settings, always_extend: bool = False) -> str:
    n_chains, n_draws = posterior.draws.shape[:2]
    if not settings.is_own_program and (always_extend or not posterior.extensions):
        return "Call `extend()` for as many steps again."
    if posterior.kind == "biased":
        return _refit(posterior, chains=2 * n_chains, steps=2 * max(posterior.steps, 1000))
    depth, depths = settings.options.get("max_depth"), posterior.statistics.get("tree_depth")
    if isinstance(depth, int) and depths is not None and (depths >= depth).mean() > _MOSTLY_CAPPED:
        return _refit(posterior, draws=2 * n_draws, max_depth=depth + 1)
    return _refit(posterior, draws=2 * n_draws)


def _smaller_steps(posterior: Posterior, settings: Settings) -> str:
    accept = settings.options.get("target_accept")
    if not isinstance(accept, float) or accept < _SURE_ACCEPT:
        higher = 0.95 if not isinstance(accept, float) else round(1 - (1 - accept) / 5, 4)
        return f"Take smaller steps. {_refit(posterior, target_accept=higher)}"
    if settings.prior != "standard":
        return "Smaller steps have not helped. Fit with `prior='standard'`, which has no funnel of learned scales."
    if settings.is_own_program:
        return "Smaller steps have not helped, so the program needs another parameterisation."
    return "Smaller steps have not helped. Fit with `method='mclmc'`, and check that on held-out rows."


def _refit(posterior: Posterior, **options: float) -> str:
    listed = ", ".join(f"{name}={value}" for name, value in options.items())
    return f"Fit with `method={posterior.method.upper()}({listed})`, keeping your other options."

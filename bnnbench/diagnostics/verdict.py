"""The thresholds, and the verdict in plain words with the next thing to try."""

import pandas as pd

from bnnbench.model.posterior import Posterior

CONVERGED, PREDICTIONS_AGREE = "converged", "predictions agree"
NOT_CONVERGED, APPROXIMATE = "not converged", "approximate"

STRICT_R_HAT, STRICT_ESS = 1.01, 400
LOOSE_R_HAT, LOOSE_ESS, LOOSE_DIVERGENT = 1.05, 100, 0.01

THRESHOLDS = (
    f"'{CONVERGED}' needs R-hat <= {STRICT_R_HAT} and ESS >= {STRICT_ESS} for everything, and no divergence. "
    f"'{PREDICTIONS_AGREE}' needs R-hat <= {LOOSE_R_HAT} and bulk ESS >= {LOOSE_ESS} for the predictions and the "
    f"noise, and at most {LOOSE_DIVERGENT:.0%} divergent draws."
)
_SMALLER_STEPS = "Raise NUTS's target_accept towards 1, or use prior='standard'."
WITHOUT_CHAINS = {
    "point": (
        "A point estimate. Its intervals hold the noise and leave out the uncertainty about the function, "
        "so they do not widen away from the data.",
        "Use method='mclmc' or 'nuts' for that uncertainty.",
    ),
    "approximation": (
        "These draws come from an approximation, which has no chains to judge and is usually too narrow.",
        "Check coverage on held-out rows, or compare it with method='nuts'.",
    ),
}


def judge(posterior: Posterior, table: pd.DataFrame, within: pd.Series, divergences: int) -> tuple[str, str, str]:
    """The verdict, what it means, and what to try next. A NaN passes no test."""
    chains, draws = posterior.draws.shape[:2]
    visible = table[table.index.isin(["predictions", "noise"])]
    agree = (visible["max R-hat"] <= LOOSE_R_HAT).all() and (visible["min bulk ESS"] >= LOOSE_ESS).all()
    if posterior.kind == "biased":
        state = (
            "agree on the predictions" if agree and chains > 1 else "act as an ensemble, not as one well-mixed sample"
        )
        meaning = f"This sampler is biased by its step size, so R-hat cannot vouch for it. Its chains {state}."
        return APPROXIMATE, meaning, "Check coverage on held-out rows; for exact draws, use method='nuts'."
    if chains == 1:
        return NOT_CONVERGED, "One chain cannot show that it found the whole posterior.", "Run four chains."
    if divergences > LOOSE_DIVERGENT * chains * draws:
        meaning = "Divergent draws mean that part of the posterior was out of the sampler's reach."
        return NOT_CONVERGED, meaning, _SMALLER_STEPS
    is_strict = (table["max R-hat"] <= STRICT_R_HAT) & (table[["min bulk ESS", "min tail ESS"]] >= STRICT_ESS).all(
        axis=1
    )
    if is_strict.all() and not divergences:
        return (
            CONVERGED,
            "The chains agree on everything that was checked.",
            "Check the model against held-out rows.",
        )
    if is_strict.all():
        return PREDICTIONS_AGREE, "The chains agree on everything, but a few draws diverged.", _SMALLER_STEPS
    if agree:
        meaning = (
            "The chains agree on the predictions, but not everything passes the strict test. That is normal "
            "for a network, where many sets of weights give one function."
        )
        return (
            PREDICTIONS_AGREE,
            meaning,
            "Use the predictions; take more draws before reading single weights.",
        )
    check = "Use the fit as an ensemble, and check its calibration on held-out rows."
    if within.median() <= LOOSE_R_HAT and table.loc["predictions", "median R-hat"] > 2 * LOOSE_R_HAT - 1:
        meaning = "The chains are steady, but they sit in different modes and predict differently."
        return NOT_CONVERGED, meaning, f"{check} More chains will help more than longer ones."
    meaning = "The chains have not mixed enough to agree on the predictions."
    return (
        NOT_CONVERGED,
        meaning,
        f"{check} More draws, a larger max_depth or a smaller network may converge.",
    )

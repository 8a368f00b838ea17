"""R-hat and effective sample sizes through ArviZ, and the verdict that follows from them."""

import textwrap
import warnings
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.watched import Watched, evenly_spaced
from bnnbench.model.posterior import Posterior

CONVERGED, PREDICTIONS_AGREE = "converged", "predictions agree"
NOT_CONVERGED, APPROXIMATE = "not converged", "approximate"

STRICT_R_HAT, STRICT_ESS = 1.01, 400
LOOSE_R_HAT, LOOSE_ESS, LOOSE_DIVERGENT = 1.05, 100, 0.01
TAIL = (0.05, 0.95)
MOST_WEIGHTS = 1000  # R-hat and ESS cost milliseconds each
_FEWEST_DRAWS = 8

THRESHOLDS = (
    f"'{CONVERGED}' needs R-hat <= {STRICT_R_HAT} and ESS >= {STRICT_ESS} for everything, and no divergence. "
    f"'{PREDICTIONS_AGREE}' needs R-hat <= {LOOSE_R_HAT} and bulk ESS >= {LOOSE_ESS} for the predictions and the "
    f"noise, and at most {LOOSE_DIVERGENT:.0%} divergent draws."
)
_COLUMNS = ["checked", "max R-hat", "median R-hat", "min bulk ESS", "min tail ESS"]


@dataclass(frozen=True, repr=False)
class Convergence:
    """How far to trust a fit. Print it for the report.

    `table` has a row each for predictions, noise, log density and weights, and `quantities` has one
    for each number checked. `within_chains` is the predictions' split R-hat in each chain alone.
    All three are empty for a method without chains.
    """

    verdict: str
    meaning: str
    advice: str
    method: str
    notes: tuple[str, ...] = ()
    divergences: int | None = None
    checked: str = ""
    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    quantities: pd.DataFrame = field(default_factory=pd.DataFrame)
    within_chains: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))

    @property
    def worst_rows(self) -> pd.DataFrame:
        """The five training rows, counted from 0, on which the chains disagree most."""
        if self.quantities.empty:
            return self.quantities
        rows = self.quantities.loc["predictions"].rename_axis("row")
        return rows.sort_values("R-hat", ascending=False).head(5)

    @property
    def details(self) -> list[str]:
        if self.table.empty:
            return []
        lines = [] if self.divergences is None else [f"Divergent draws: {self.divergences}."]
        within = ", ".join(f"{value:.2f}" for value in self.within_chains)
        worst = ", ".join(f"{row} ({value:.2f})" for row, value in self.worst_rows["R-hat"].items())
        return [
            *lines,
            f"R-hat of the predictions within each chain (median over rows): {within}.",
            f"Chains disagree most on these training rows, counted from 0: {worst}.",
            self.checked,
            THRESHOLDS,
        ]

    def to_dict(self) -> dict[str, Any]:
        facts = ("verdict", "meaning", "advice", "method", "notes", "divergences")
        return {name: getattr(self, name) for name in facts} | {"table": self.table.to_dict("index")}

    def __repr__(self) -> str:
        head = [f"Verdict: {self.verdict} ({self.method})", self.meaning, *self.notes, f"Next: {self.advice}"]
        blocks = ["\n".join(textwrap.fill(line, 100) for line in lines) for lines in (head, self.details)]
        if not self.table.empty:
            rounded = self.table.round(dict.fromkeys(_COLUMNS[1:3], 3) | dict.fromkeys(_COLUMNS[3:], 0))
            blocks.insert(1, rounded.to_string(float_format="{:g}".format))
        return "\n\n".join(filter(None, blocks))

    def _repr_html_(self) -> str:
        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{escape(line)}</p>" for line in lines)

        table = "" if self.table.empty else self.table.to_html(float_format="{:.4g}".format)
        head = paragraphs([self.meaning, *self.notes, f"Next: {self.advice}"])
        return f"<h4>{escape(self.verdict)} ({escape(self.method)})</h4>{head}{table}{paragraphs(self.details)}"


def assess(posterior: Posterior, parameters: dict[str, np.ndarray], watched: Watched) -> Convergence:
    chains, draws = posterior.draws.shape[:2]
    if not posterior.has_chains:
        meaning, advice = _WITHOUT_CHAINS[posterior.kind]
        method = f"{posterior.method}, {draws:,} draw{'s' * (draws > 1)}"
        return Convergence(APPROXIMATE, meaning, advice, method, posterior.remarks)
    method = f"{posterior.method}, {chains} chain{'s' * (chains > 1)} x {draws:,} draws"
    divergences = None if posterior.divergent is None else int(posterior.divergent.sum())
    if draws < _FEWEST_DRAWS:
        verdict = NOT_CONVERGED if posterior.kind == "exact" else APPROXIMATE
        return Convergence(
            verdict, "There are too few draws to judge.", "Take more.", method, posterior.remarks, divergences
        )

    weights, names, n_weights = _some_weights(parameters)
    groups = {"predictions": (watched.prediction, list(watched.rows))}
    for group, values in (("noise", watched.sigma), ("log density", posterior.log_density)):
        if values is not None:
            groups[group] = (values[..., None], [group])
    groups["weights"] = (weights, names)
    quantities = pd.concat({group: measure_chains(*pair) for group, pair in groups.items()})
    table = pd.DataFrame(
        {
            group: [
                len(own),
                own["R-hat"].max(),
                own["R-hat"].median(),
                own["bulk ESS"].min(),
                own["tail ESS"].min(),
            ]
            for group, own in quantities.groupby(level=0, sort=False)
        },
        index=_COLUMNS,
    ).T.astype({"checked": int})
    within = pd.Series([np.median(_r_hat(chain[None])) for chain in watched.prediction], name="R-hat")
    checked = (
        f"Checked: predictions for {len(watched.rows)} evenly spaced training rows, and "
        f"{len(names):,} of the {n_weights:,} parameters."
    )
    verdict, meaning, advice = _judge(posterior, table, within, divergences or 0)
    return Convergence(
        verdict, meaning, advice, method, posterior.remarks, divergences, checked, table, quantities, within
    )


_SMALLER_STEPS = "Raise NUTS's target_accept towards 1, or use prior='standard'."
_WITHOUT_CHAINS = {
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


def _judge(posterior: Posterior, table: pd.DataFrame, within: pd.Series, divergences: int) -> tuple[str, str, str]:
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
    is_strict = (table["max R-hat"] <= STRICT_R_HAT) & (table[_COLUMNS[3:]] >= STRICT_ESS).all(axis=1)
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


def _some_weights(parameters: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str], int]:
    """An even spread of the parameters, their names, and how many there are in all."""
    sizes = [values[0, 0].size for values in parameters.values()]
    chosen, start = evenly_spaced(sum(sizes), MOST_WEIGHTS), 0
    columns, names = [], []
    for (name, values), size in zip(parameters.items(), sizes):
        for place in chosen[(chosen >= start) & (chosen < start + size)] - start:
            index = np.unravel_index(place, values.shape[2:])
            columns.append(values[:, :, *index])
            names.append(f"{name}[{', '.join(map(str, index))}]" if index else name)
        start += size
    return np.stack(columns, axis=2), names, sum(sizes)


def measure_chains(values: np.ndarray, names: list[Any] | None = None) -> pd.DataFrame:
    """R-hat and effective sample sizes of (chain, draw, quantity) values."""
    from arviz_stats.base import array_stats

    values, axes = values.astype(float), {"chain_axis": 0, "draw_axis": 1}
    with warnings.catch_warnings(action="ignore"):
        bulk = array_stats.ess(values, method="bulk", **axes)
        tail = array_stats.ess(values, method="tail", prob=TAIL, **axes)
    return pd.DataFrame({"R-hat": _r_hat(values), "bulk ESS": bulk, "tail ESS": tail}, index=names)


def _r_hat(values: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat of (chain, draw, quantity) values. Stuck chains count as infinite."""
    from arviz_stats.base import array_stats

    if len(values) == 1:  # ArviZ wants two chains, so give it the halves
        values = values[:, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    with warnings.catch_warnings(action="ignore"):
        r_hat = array_stats.rhat(values.astype(float), chain_axis=0, draw_axis=1, method="rank")
    return np.where(np.isnan(r_hat), np.inf, r_hat)

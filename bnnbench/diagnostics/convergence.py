"""A fit's convergence report: what is checked, and how it is shown."""

import textwrap
from dataclasses import asdict, dataclass, field, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics import verdict as verdicts
from bnnbench.diagnostics.chains import split_r_hat
from bnnbench.diagnostics.mixing import check_parameters, check_predictions
from bnnbench.diagnostics.verdict import THRESHOLDS, Settings, Verdict
from bnnbench.diagnostics.watched import Watched
from bnnbench.model.posterior import Posterior

_FEWEST_DRAWS = 8
_COLUMNS = ["checked", "max R-hat", "median R-hat", "min bulk ESS", "min tail ESS"]


@dataclass(frozen=True)
class AgainstStan:
    """How a fast fit compared with NUTS carrying on from it, as medians over some training rows."""

    method: str
    gap: float  # between the predictions, in NUTS's sds of them
    spread: float  # the fast fit's sd of a prediction, over NUTS's

    def __str__(self) -> str:
        return (
            f"Stan carried on from a fit by {self.method}. That fit's predictions were {self.gap:.2f} of Stan's "
            f"posterior sds from these, and their spread was {self.spread:.0%} of these ones' (medians over rows)."
        )


@dataclass(frozen=True, repr=False)
class Convergence:
    """How far to trust a fit. Print it for the report.

    `settled` is whether more steps would no longer change the predictions much, and `monte_carlo_error`
    is the standard error of a prediction, in predictive sds. Without chains they are False and NaN.
    After `extend(method="nuts")`, `against_stan` says how far the earlier fit was from this one.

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
    settled: bool = False
    monte_carlo_error: float = np.nan
    against_stan: AgainstStan | None = None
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
        facts = ("verdict", "meaning", "advice", "method", "notes", "divergences", "settled", "monte_carlo_error")
        more = {"against_stan": self.against_stan and asdict(self.against_stan), "table": self.table.to_dict("index")}
        return {name: getattr(self, name) for name in facts} | more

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


def assess(
    posterior: Posterior,
    parameters: dict[str, np.ndarray],
    watched: Watched,
    settings: Settings,
    against_stan: AgainstStan | None = None,
) -> Convergence:
    (chains, draws), error = posterior.draws.shape[:2], watched.monte_carlo_error
    size = f"{chains} chain{'s' * (chains > 1)} x " * posterior.has_chains + f"{draws:,} draw{'s' * (draws > 1)}"

    def report(verdict: Verdict) -> Convergence:
        notes = (*posterior.remarks, *([] if against_stan is None else [str(against_stan)]))
        divergences = None if posterior.divergent is None else int(posterior.divergent.sum())
        words = verdict.name, verdict.meaning, verdict.advice, f"{posterior.method}, {size}"
        return Convergence(*words, notes, divergences, verdict.settled, error, against_stan)

    if not posterior.has_chains:
        return report(verdicts.without_chains(posterior, settings))
    if draws < _FEWEST_DRAWS:
        return report(verdicts.with_few_draws(posterior, settings))
    groups = check_predictions(watched) | check_parameters(posterior, parameters)
    within = pd.Series([np.median(split_r_hat(chain[None])) for chain in watched.prediction], name="R-hat")
    if posterior.kind == "biased":
        verdict = verdicts.for_biased(posterior, error, settings)
    else:
        verdict = verdicts.for_exact(posterior, groups, within.to_numpy(), error, settings)
    measured = {name: group.measured for name, group in groups.items()}
    summaries = {
        name: [len(own), own["R-hat"].max(), own["R-hat"].median(), own["bulk ESS"].min(), own["tail ESS"].min()]
        for name, own in measured.items()
    }
    return replace(
        report(verdict),
        checked=(
            f"Checked: predictions for {len(watched.rows)} evenly spaced training rows, and "
            f"{len(measured.get('weights', ())):,} of the "
            f"{sum(own[0, 0].size for own in parameters.values()):,} parameters."
        ),
        table=pd.DataFrame(summaries, index=_COLUMNS).T.astype({"checked": int}),
        quantities=pd.concat(measured),
        within_chains=within,
    )

"""A fit's convergence report: what is checked, and how it is shown."""

import textwrap
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.chains import measure_chains, split_r_hat
from bnnbench.diagnostics.verdict import APPROXIMATE, NOT_CONVERGED, THRESHOLDS, WITHOUT_CHAINS, judge
from bnnbench.diagnostics.watched import Watched, evenly_spaced
from bnnbench.model.posterior import Posterior

MOST_WEIGHTS = 1000  # R-hat and ESS cost milliseconds each
_FEWEST_DRAWS = 8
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
        meaning, advice = WITHOUT_CHAINS[posterior.kind]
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
    within = pd.Series([np.median(split_r_hat(chain[None])) for chain in watched.prediction], name="R-hat")
    checked = (
        f"Checked: predictions for {len(watched.rows)} evenly spaced training rows, and "
        f"{len(names):,} of the {n_weights:,} parameters."
    )
    verdict, meaning, advice = judge(posterior, table, within, divergences or 0)
    return Convergence(
        verdict, meaning, advice, method, posterior.remarks, divergences, checked, table, quantities, within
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

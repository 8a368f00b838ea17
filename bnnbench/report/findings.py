"""What is known about one fit, as plain tables."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bnnbench.diagnostics.convergence import Convergence
from bnnbench.report import fit_figures
from bnnbench.report.style import draw_on
from bnnbench.runtime.errors import check_choice

# Each figure's function, its table, and the column by which `plot` takes one part of that table.
_FIGURES = {
    "r_hat": (fit_figures.r_hat, "r_hat", None),
    "trace": (fit_figures.trace, "draws", "quantity"),
    "ranks": (fit_figures.ranks, "draws", "quantity"),
    "posterior_check": (fit_figures.predictive_check, "posterior_check", None),
    "prior_check": (fit_figures.predictive_check, "prior_check", None),
    "calibration": (fit_figures.calibration, "calibration", None),
    "predictions": (fit_figures.predictions, "predictions", None),
    "confusion": (fit_figures.confusion, "confusion", None),
    "importance": (fit_figures.importance, "importance", None),
    "dependence": (fit_figures.dependence, "dependence", "column"),
    "uncertainty": (fit_figures.uncertainty, "uncertainty", None),
}


@dataclass(frozen=True, repr=False)
class Findings:
    """`findings[name]` is a DataFrame, for each name in `tables`; `plot` draws each name in `figures`."""

    target: str
    facts: dict[str, str]
    convergence: Convergence
    tables: dict[str, pd.DataFrame]
    rows: str  # which rows the tables describe
    in_sample: bool

    def __getitem__(self, name: str) -> pd.DataFrame:
        check_choice("table", name, self.tables)
        return self.tables[name]

    @property
    def figures(self) -> list[str]:
        return [name for name, (_, table, _) in _FIGURES.items() if table in self.tables]

    def parts(self, name: str) -> list[Any]:
        """What `plot(name, of=...)` can show: quantities for "trace" and "ranks", columns for "dependence"."""
        _, table, key = _FIGURES[name]
        return [None] if key is None else list(self.tables[table][key].unique())

    def plot(self, name: str, of: str | None = None, ax: Any = None) -> Any:
        """Draw a figure, on `ax` if given, and return its matplotlib axes."""
        check_choice("figure", name, self.figures)
        draw, table_name, key = _FIGURES[name]
        table = self.tables[table_name]
        if key is not None:
            check_choice(key, of := self.parts(name)[0] if of is None else of, self.parts(name))
            table = table[table[key] == of]
        return draw_on(ax, lambda ax: draw(table, ax, self.target))

    def __repr__(self) -> str:
        return f"Findings on {self.rows}\n  tables: {', '.join(self.tables)}\n  figures: {', '.join(self.figures)}"

    def _repr_html_(self) -> str:
        return self.convergence._repr_html_() + self["scores"].to_html(float_format="{:.4g}".format)

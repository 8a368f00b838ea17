"""What is known about one fit, as plain tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bnnbench.diagnostics.convergence import Convergence
from bnnbench.report import fit_figures, summary
from bnnbench.report.style import draw_on
from bnnbench.runtime.errors import check_choice, suggest

# Each figure's function, its table, and the column by which `plot` takes one part of that table.
_FIGURES = {
    "r_hat": (fit_figures.r_hat, "r_hat", None),
    "trace": (fit_figures.trace, "draws", "quantity"),
    "ranks": (fit_figures.ranks, "draws", "quantity"),
    "posterior_check": (fit_figures.predictive_check, "posterior_check", None),
    "prior_check": (fit_figures.predictive_check, "prior_check", None),
    "calibration": (fit_figures.calibration, "calibration", None),
    "risk": (fit_figures.risk, "risk", None),
    "predictions": (fit_figures.predictions, "predictions", None),
    "survival": (fit_figures.survival, "survival", None),
    "coefficients": (fit_figures.coefficients, "coefficients", None),
    "confusion": (fit_figures.confusion, "confusion", None),
    "importance": (fit_figures.importance, "importance", None),
    "dependence": (fit_figures.dependence, "dependence", "column"),
    "uncertainty": (fit_figures.uncertainty, "uncertainty", None),
}


class UnknownTable(KeyError, ValueError):
    """A mapping's error, and bad input too."""


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Mapping[str, pd.DataFrame]):
    """A mapping of names to DataFrames. `plot` draws each name in `figures`, and `answers` has the gist in words."""

    target: str
    facts: dict[str, str]
    convergence: Convergence
    tables: dict[str, pd.DataFrame]
    rows: str  # which rows the tables describe
    in_sample: bool
    n_training_rows: int
    cautions: tuple[str, ...] = ()  # about the table
    held_out_how: str = ""  # if the tables of quality are a first fit's: how the rows that it left out were chosen
    last_event: float | None = None

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise UnknownTable(f"Unknown table {name!r}. {suggest(name, self.tables)}")
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    @property
    def answers(self) -> list[summary.Answer]:
        return summary.answers(self.target, self.tables, self.n_training_rows)

    @property
    def attention(self) -> list[str]:
        """Whatever a reader should know before relying on the fit."""
        return summary.attention(self.answers, self.convergence, self.cautions, self.last_event)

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

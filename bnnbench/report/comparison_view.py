"""A comparison in words, in readable tables and in figures."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.scores import coverage_by_quintile, reliability
from bnnbench.report.style import BLUE, GREY, PALETTE, draw_on, short

_SCORES = (
    "rmse",
    "log_likelihood",
    "crps",
    "coverage",
    "width",
    "accuracy",
    "log_loss",
    "brier",
    "calibration_error",
    "rps",
    "energy_score",
)
_HEADINGS = {
    "rmse": "RMSE",
    "log_likelihood": "log-likelihood",
    "crps": "CRPS",
    "coverage": "95% coverage",
    "width": "95% width",
    "brier": "Brier score",
    "rps": "ranked probability score",
    "fit_seconds": "fit (s)",
    "compile_seconds": "compile (s)",
    "peak_mb": "peak memory (MB)",
    "gap_to_nuts": "gap to NUTS",
    "spread_vs_nuts": "spread / NUTS's",
}


def heading(name: object) -> str:
    return _HEADINGS.get(str(name), str(name).replace("_", " "))


def with_error(value: float, error: float) -> str:
    """A value and its standard error, to the error's second digit."""
    if pd.isna(value):
        return ""
    if not error > 0:
        return f"{value:.3g}"
    digits = 1 - math.floor(math.log10(error))
    return (
        f"{value:.{max(digits, 0)}f} ({error:.{max(digits, 0)}f})" if -5 < digits < 8 else f"{value:.4g} ({error:.2g})"
    )


@dataclass(frozen=True)
class ComparisonView:
    table: pd.DataFrame
    folds: pd.DataFrame
    by_row: dict[Any, pd.DataFrame]
    environment: dict[str, Any]
    setting: str
    merit: str  # the score that ranks the models

    @property
    def scored(self) -> pd.DataFrame:
        return self.table[self.table["error"] == ""]

    @property
    def ranked(self) -> pd.DataFrame:
        """The models with a log score, best first."""
        return (
            self.table.reindex(columns=[*self.table.columns.union(["behind_best"])])
            .dropna(subset="behind_best")
            .sort_values("behind_best")
        )

    @property
    def remarks(self) -> list[str]:
        """Failures, and each model's first caution."""
        failures = [f"{name} failed: {error}" for name, error in self.table["error"].items() if error]
        noted = self.folds[self.folds["notes"] != ""].groupby("model", sort=False)["notes"]
        return failures + [f"{name}, on {len(notes)} split(s): {notes.iloc[0]}" for name, notes in noted]

    def conclusion(self) -> str:
        if (ranked := self.ranked).empty:
            return "No model gave a score to rank by."
        best, ties = ranked.index[0], ranked.index[ranked["standing"] == "tie"]
        text = f"{best} has the best held-out {heading(self.merit)}"
        if not len(ties):
            return text + (", by more than two standard errors." if len(ranked) > 1 else ".")
        quickest = ranked.loc[ranked["standing"] != "worse", "fit_seconds"].idxmin()
        rivals = ", ".join(map(str, ties))
        return f"{text}, but these rows cannot tell it from {rivals}. The quickest of them is {quickest}."

    def quality(self) -> pd.DataFrame:
        table = self.scored
        names = [name for name in (*_SCORES, "behind_best") if name in table]
        shown = {heading(name): list(map(with_error, table[name], table[f"{name}_se"])) for name in names}
        return pd.DataFrame(shown, index=table.index).join(table.filter(["standing"]).fillna(""))

    def cost(self) -> pd.DataFrame:
        digits = {"fit_seconds": 2, "compile_seconds": 0, "peak_mb": 0, "gap_to_nuts": 2, "spread_vs_nuts": 2}
        table = self.scored
        shown = {
            heading(name): table[name].map(f"{{:.{places}f}}".format, na_action="ignore").fillna("")
            for name, places in digits.items()
            if name in table
        }
        return pd.DataFrame(shown, index=table.index).join(table.filter(["verdict"]))

    def quintiles(self) -> pd.DataFrame:
        """Each model's interval coverage by quintile of its own prediction."""
        shown = {
            name: coverage_by_quintile(rows["prediction"].to_numpy(), rows["coverage"].to_numpy())["coverage"]
            for name, rows in self.by_row.items()
            if "coverage" in rows and "prediction" in rows
        }
        return pd.DataFrame(shown).T.rename_axis(index="model", columns=None)

    def text(self) -> str:
        blocks = [f"{self.setting}. Standard errors are in brackets."]
        if not self.scored.empty:
            blocks += [table.rename_axis(None).to_string() for table in (self.quality(), self.cost())]
        return "\n\n".join(
            [*blocks, "\n".join(textwrap.fill(line, 100) for line in (self.conclusion(), *self.remarks))]
        )

    def plot(self, name: str, ax: Any = None) -> Any:
        return draw_on(ax, getattr(self, f"_draw_{name}"))

    def _draw_quality(self, ax: Any) -> None:
        from matplotlib.ticker import FormatStrFormatter, NullFormatter

        for number, (name, row) in enumerate(self.ranked.iterrows()):
            marker = "osD^"[number // len(PALETTE) % 4]
            ax.errorbar(
                row["fit_seconds"],
                row[self.merit],
                row[f"{self.merit}_se"],
                fmt=marker,
                label=f" {short(name, 20)}",
            )
        better = "higher" if self.merit == "log_likelihood" else "lower"
        ax.set(
            xscale="log",
            xlabel="Seconds per fit",
            ylabel=f"{heading(self.merit).capitalize()} ({better} is better)",
        )
        ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        low, high = ax.get_xlim()
        ax.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))

    def _draw_differences(self, ax: Any) -> None:
        ranked = self.ranked.iloc[::-1]
        ax.axvline(0, color=GREY, linestyle=":")
        ax.errorbar(ranked["behind_best"], range(len(ranked)), xerr=2 * ranked["behind_best_se"], fmt="o", color=BLUE)
        ax.set_yticks(range(len(ranked)), [short(name) for name in ranked.index])
        ax.set(
            xlabel=f"{heading(self.merit).capitalize()} behind the best, per row",
            ylim=(-0.6, len(ranked) - 0.4),
        )

    def _draw_reliability(self, ax: Any) -> None:
        ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
        for name in self.ranked.index:
            bins = reliability(self.by_row[name]).query("rows >= 5")
            ax.plot(
                bins["confidence"],
                bins["accuracy"],
                "o-",
                markersize=4,
                linewidth=1,
                label=f" {short(name, 20)}",
            )
        ax.set(
            xlabel="Probability given to the likeliest class",
            ylabel="Share that were right",
            xlim=(0, 1.02),
            ylim=(0, 1.04),
        )
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))

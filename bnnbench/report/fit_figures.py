"""The figures of one fit. Each draws one of its tables on the axes that it is given."""

from typing import Any

import numpy as np
import pandas as pd

from bnnbench.diagnostics.mixing import STRICT
from bnnbench.report.style import BLUE, GREY, ORANGE, short

_SKEWED = 20  # a target whose largest value is this many times its upper quartile gets a logarithmic axis
_FEW_VALUES = 3  # a number with so few is drawn as a category is, since it has none in between


def r_hat(table: pd.DataFrame, ax: Any, target: str) -> None:
    for group, colour in (("predictions", BLUE), ("weights", ORANGE)):
        values = np.sort(table.loc[group, "R-hat"].clip(upper=10))
        ax.step(values, np.arange(1, len(values) + 1) / len(values), where="post", color=colour, label=group)
    ax.axvline(STRICT.r_hat, color=GREY, linestyle=":", label=f"R-hat = {STRICT.r_hat}")
    ax.set(xlabel="R-hat", ylabel="Share at or below", ylim=(0, 1.02))
    ax.legend(loc="lower right")


def trace(table: pd.DataFrame, ax: Any, target: str) -> None:
    for chain, own in table.groupby("chain"):
        ax.plot(own["draw"], own["value"], linewidth=0.7, alpha=0.85, label=f"chain {chain}")
    ax.set(xlabel="Draw", ylabel=table["quantity"].iloc[0])
    _legend_above(ax, columns=4)


def ranks(table: pd.DataFrame, ax: Any, target: str) -> None:
    share = table["value"].rank(pct=True)
    for chain, own in share.groupby(table["chain"]):
        ax.hist(own, bins=np.linspace(0, 1, 11), density=True, histtype="step", label=f"chain {chain}")
    ax.axhline(1, color=GREY, linestyle=":")
    ax.set(xlabel=f"Rank of {table['quantity'].iloc[0]} among all draws", ylabel="Density")
    _legend_above(ax, columns=4)


def predictive_check(table: pd.DataFrame, ax: Any, target: str) -> None:
    """`table` has the observed values, and a column per simulated data set."""
    observed, simulated = table["observed"], table.drop(columns="observed")
    if table.index.name == "class":
        places = np.arange(len(table))
        ax.bar(places, observed, color=GREY, alpha=0.45, label="observed")
        jitter = np.linspace(-0.25, 0.25, simulated.shape[1])
        ax.plot(
            (places[:, None] + jitter).ravel(),
            simulated.to_numpy().ravel(),
            ".",
            ms=3,
            color=BLUE,
            label="simulated",
        )
        _class_ticks(ax, table.index, "x")
        ax.set(xlabel=short(target, 60), ylabel="Share of rows")
    else:
        lines = ax.plot(simulated.to_numpy(), table.index, color=BLUE, alpha=0.25, linewidth=0.7)
        lines[0].set_label("simulated")
        ax.plot(observed, table.index, color="black", label="observed")
        # A prior's tails would squash everything else.
        width = observed.max() - observed.min()
        low, high = np.nanquantile(table.to_numpy(), [0.002, 0.998])
        ends = (
            max(min(low, observed.min()), observed.min() - 1.5 * width),
            min(max(high, observed.max()), observed.max() + 1.5 * width),
        )
        ax.set(xlabel=short(target, 60), ylabel="Share of rows at or below", xlim=ends)
        _spread_if_skewed(ax, "x", observed)
    _legend_above(ax)


def calibration(table: pd.DataFrame, ax: Any, target: str) -> None:
    stated, observed = table.iloc[:, 0], table.iloc[:, 1]
    error = 2 * np.sqrt(stated * (1 - stated) / table["rows"])
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    ax.errorbar(stated, observed, error, fmt="o-", color=BLUE, markersize=4, linewidth=1, elinewidth=0.7)
    if "accuracy" in table:
        ax.set(xlabel="Probability given to the likeliest class", ylabel="Share that were right")
    else:
        ax.set(xlabel="Probability of the interval", ylabel="Share of rows inside it")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.04))


def risk(table: pd.DataFrame, ax: Any, target: str) -> None:
    stated, observed = table["predicted"], table["observed"]
    error = 2 * np.sqrt(stated * (1 - stated) / table["rows"])
    top = min(1.02, 1.1 * max(stated.max(), (observed + error).max()))
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    ax.errorbar(stated, observed, error, fmt="o", color=BLUE, markersize=4, elinewidth=0.7)
    name = short(table.index.name, 24)
    ax.set(xlabel=f"Predicted chance of {name}", ylabel=f"Share that were {name}", xlim=(0, top), ylim=(0, top))


def predictions(table: pd.DataFrame, ax: Any, target: str) -> None:
    shown = table.head(500)
    ax.vlines(
        shown["predicted"],
        shown["lower"],
        shown["upper"],
        color=BLUE,
        alpha=0.15,
        linewidth=1,
        label="95% interval",
    )
    sides = shown.get("censored", 0 * shown["observed"])
    for side, marker, colour, label in (
        (0, ".", "black", "row"),
        (1, "^", ORANGE, "at least"),
        (-1, "v", ORANGE, "at most"),
    ):
        if len(own := shown[sides == side]):
            ax.plot(own["predicted"], own["observed"], marker, color=colour, markersize=3 - abs(side) / 2, label=label)
    exact = np.linspace(shown["predicted"].min(), shown["predicted"].max(), 200)
    ax.plot(exact, exact, color=GREY, linestyle=":")
    _spread_if_skewed(ax, "y", table["observed"])
    ax.set(xlabel=f"Predicted {short(target, 40)}", ylabel=f"Observed {short(target, 30)}")
    _legend_above(ax, columns=4)


def survival(table: pd.DataFrame, ax: Any, target: str) -> None:
    low, high = (table["observed"] + sign * 2 * table["error"] for sign in (-1, 1))
    ax.fill_between(table.index, low, high, color=GREY, alpha=0.25, linewidth=0)
    ax.plot(table["observed"], color="black", linewidth=1, label="observed")
    ax.plot(table["predicted"], color=BLUE, label="predicted")
    ax.set(xlabel=short(target, 60), ylabel="Share that lasts longer")
    _legend_above(ax)


def odds_ratios(coefficients: pd.DataFrame, most: int = 24) -> pd.DataFrame:
    """The terms to show, by readable names: if there are too many, each column's clearest, in turns."""
    table = coefficients[coefficients.index.get_level_values("term") != "intercept"]
    clearness = (table["estimate"].abs() / (table["upper"] - table["lower"])).to_numpy()
    columns = table.index.get_level_values("term").str.split("=").str[0].to_numpy()
    turn = pd.Series(-clearness).groupby(columns).rank(method="first")
    table = table.iloc[np.sort(np.lexsort([-clearness, turn])[:most])]
    terms = (": ".join(map(str, term)) if isinstance(term, tuple) else term for term in table.index)
    names = [
        f"{term} (against {reference})" if reference else term for term, reference in zip(terms, table["reference"])
    ]
    shown = table[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]].set_axis(
        ["odds ratio", "lower", "upper"], axis=1
    )
    return shown.set_axis(pd.Index(names, name="term"))


def coefficients(table: pd.DataFrame, ax: Any, target: str) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator

    shown = odds_ratios(table, 15).iloc[::-1].clip(1e-6, 1e6)
    places = np.arange(len(shown))
    ax.axvline(1, color=GREY, linestyle=":")
    ax.hlines(places, shown["lower"], shown["upper"], color=BLUE)
    ax.plot(shown["odds ratio"], places, "o", color=BLUE, markersize=4)
    ax.set_yticks(places, [short(name, 34) for name in shown.index])
    ax.set(xlabel="Odds ratio", xscale="log", ylim=(-0.6, len(shown) - 0.4))
    low, high = ax.get_xlim()
    if high < 1000 * low:  # otherwise the powers of ten are enough
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()


def confusion(table: pd.DataFrame, ax: Any, target: str) -> None:
    counts = table.to_numpy()
    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    for (row, column), count in np.ndenumerate(counts if len(table) <= 15 else counts[:0]):
        colour = "white" if count > 0.65 * counts.max() else "black"
        ax.text(column, row, count, ha="center", va="center", color=colour, fontsize=8)
    _class_ticks(ax, table.columns, "x")
    _class_ticks(ax, table.index, "y")
    ax.set(xlabel="Predicted", ylabel="Observed")


def importance(table: pd.DataFrame, ax: Any, target: str) -> None:
    shown = table.head(15).iloc[::-1]
    places = np.arange(len(shown))
    ax.hlines(places, shown["lower"], shown["upper"], color=BLUE)
    ax.plot(shown["importance"], places, "o", color=BLUE, markersize=4)
    ax.set_yticks(places, [short(name) for name in shown.index])
    ax.set(xlabel="Change in the prediction when shuffled (RMS)", xlim=(0, None), ylim=(-0.6, len(shown) - 0.4))


def dependence(table: pd.DataFrame, ax: Any, target: str) -> None:
    """`table` holds one column's rows."""
    curves = table.groupby("output", sort=False)
    is_category = isinstance(table["value"].iloc[0], str) or table["value"].nunique() <= _FEW_VALUES
    for number, (output, own) in enumerate(curves):
        if is_category:
            places = np.arange(len(own)) + 0.15 * (number - (len(curves) - 1) / 2)
            (dots,) = ax.plot(places, own["mean"], "o", markersize=4)
            ax.vlines(places, own["lower"], own["upper"], color=dots.get_color())
            _class_ticks(ax, [f"{value:g}" if isinstance(value, float) else value for value in own["value"]], "x")
            ax.set_xlim(-0.5, len(own) - 0.5)
        else:
            values = own["value"].infer_objects()
            (dots,) = ax.plot(values, own["mean"])
            ax.fill_between(values, own["lower"], own["upper"], color=dots.get_color(), alpha=0.2, linewidth=0)
            if values.dtype.kind == "M":
                ax.tick_params(axis="x", labelrotation=30)
        dots.set_label(" " + short(output, 18))  # a label that starts with _ would be left out
    first = table["output"].iloc[0]
    what = "Probability" if len(curves) > 1 else f"Mean {target}" if first == "" else f"Probability of {first}"
    ax.set(xlabel=short(table["column"].iloc[0], 60), ylabel=short(what, 36))
    if len(curves) > 1:
        _legend_above(ax, columns=2 if table["output"].astype(str).str.len().max() > 10 else 3)


def uncertainty(table: pd.DataFrame, ax: Any, target: str) -> None:
    for part, colour, label in (("noise", ORANGE, "noise"), ("model", BLUE, "model uncertainty")):
        ax.plot(
            table.iloc[:500, 0],
            table[part].head(500),
            ".",
            color=colour,
            markersize=3.5,
            alpha=0.7,
            label=label,
        )
    if "confidence" in table:
        ax.set(xlabel="Probability given to the likeliest class", ylabel="Entropy (nats)")
    else:
        ax.set(xlabel=f"Predicted {short(target, 40)}", ylabel="Standard deviation")
    ax.set_ylim(bottom=0)
    _legend_above(ax)


def _spread_if_skewed(ax: Any, axis: str, observed: pd.Series) -> None:
    """Straight near zero and logarithmic beyond, so that a few large values do not squash the rest."""
    if observed.min() >= 0 and observed.max() > _SKEWED * observed.quantile(0.75):
        straight = 10 ** np.floor(np.log10(observed[observed > 0].median()))
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=straight)
        getattr(ax, f"set_{axis}lim")(-straight / 10, None)
        getattr(ax, f"{axis}axis").set_major_formatter("{x:,.12g}")


def _class_ticks(ax: Any, labels: Any, axis: str) -> None:
    step = -(-len(labels) // 20)
    shown = [short(label, 16) for label in labels][::step]
    slant = {"rotation": 30, "ha": "right"} if axis == "x" and sum(map(len, shown)) > 40 else {}
    getattr(ax, f"set_{axis}ticks")(range(0, len(labels), step), shown, **slant)


def _legend_above(ax: Any, columns: int = 2) -> None:
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2, columnspacing=1.2)

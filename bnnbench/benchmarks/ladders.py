"""Fair races: every side climbs a ladder of budgets, and is timed to a quality that both sides reach."""

from typing import Any

import numpy as np
import pandas as pd

CLOCKS = {"seconds": "whole process", "fit_seconds": "fit alone"}
US = "bnnbench"
_WORST_MSE, _WORST_ACCURACY = 2.0, 0.03  # past this factor or gap from the best side's, a side is not working


def time_to(rungs: pd.DataFrame, quality: str, wanted: float, clock: str) -> float:
    """Interpolated between two rungs, in log time. If the first rung is good enough, it gives the time."""
    rungs = rungs.sort_values("rung")
    reached = rungs[quality].fillna(-np.inf).to_numpy()
    first = int(np.argmax(reached >= wanted))
    if first == 0 or not np.isfinite(reached[first - 1]):
        return float(rungs[clock].iloc[first])
    pair = slice(first - 1, first + 1)
    return float(np.exp(np.interp(wanted, reached[pair], np.log(rungs[clock].to_numpy()[pair]))))


def ratios(means: pd.DataFrame, quality: str, slack: float) -> pd.DataFrame:
    """For each table and peer, its time over ours to within `slack` of the lower of the two sides' best."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for (table, peer), theirs in means[means["contestant"] != US].groupby(["table", "contestant"], sort=False):
        ours = means[(means["table"] == table) & (means["contestant"] == US)]
        best = {"our best": ours[quality].max(), "their best": theirs[quality].max()}
        rows[peer, table] = best | {"timed to": (wanted := min(best.values()) - slack)}
        for clock, name in CLOCKS.items():
            our_time, their_time = (time_to(side, quality, wanted, clock) for side in (ours, theirs))
            rows[peer, table] |= {f"our seconds, {name}": our_time, f"ratio, {name}": their_time / our_time}
    result = pd.DataFrame(rows).T.rename_axis(["peer", "table"]).sort_index(level=0, sort_remaining=False)
    for peer, own in np.log(result.filter(like="ratio")).groupby("peer"):
        result.loc[(peer, "geometric mean"), own.columns] = np.exp(own.mean())
    return result


def not_working(means: pd.DataFrame) -> list[str]:
    """The sides whose best point predictions are far from the best side's, which a good density can hide."""
    scores = means.reindex(columns=["table", "contestant", "mse", "accuracy"])
    best = scores.groupby(["table", "contestant"]).agg({"mse": "min", "accuracy": "max"})
    by_table = best.groupby("table")
    is_far = best["mse"] > _WORST_MSE * by_table["mse"].transform("min")
    is_far |= best["accuracy"] < by_table["accuracy"].transform("max") - _WORST_ACCURACY
    return [f"{side} on {table}" for table, side in best.index[is_far]]


def draw(ax: Any, means: pd.DataFrame, quality: str) -> None:
    """One table's ladders."""
    for place, (side, rungs) in enumerate(means.groupby("contestant", sort=False)):
        for (clock, name), style in zip(CLOCKS.items(), (":", "-")):
            ax.plot(rungs[clock], rungs[quality], f"C{place}o{style}", markersize=3, label=f"{side}, {name}")
    ax.set(xscale="log", xlabel="Seconds", ylabel=quality.replace("_", " "), title=means["table"].iloc[0])
    ax.xaxis.get_major_locator().set_params(subs=(1, 3))  # a race may span less than a power of ten
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    if not ax.figure.legends:  # every panel has the same sides
        ax.figure.legend(loc="outside lower center", ncols=len(ax.lines) // len(CLOCKS))

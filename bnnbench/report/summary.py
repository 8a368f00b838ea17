"""A fit's findings in plain words, for someone who has not heard of R-hat."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.diagnostics import survival
from bnnbench.diagnostics.convergence import Convergence
from bnnbench.diagnostics.verdict import NOT_CONVERGED

Tables = Mapping[str, pd.DataFrame]

RISK_GROUPS = 10
_SURE = 2.5  # standard errors, before a gap is more than chance
_MATTERS = 0.02  # a gap in a share that is worth a reader's attention
_SHORTFALL = 0.05  # the same for a total
_TIE = 0.01  # errors this close are the same
_LEAST_GAIN = 0.02  # on the error of a guess that ignores the columns
_NAMED_CLASSES = 5
_LEADERS, _LEAST_LEAD = 3, 0.1  # columns to name; and how important each must be, against the first


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    is_fine: bool = True


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def answers(target: str, tables: Tables, n_rows: int) -> list[Answer]:
    is_classes = "confusion" in tables
    used = int((~tables["columns"]["use"].str.startswith("left out")).sum())
    checks = [_accuracy, _sureness, _class_totals] if is_classes else [_error, _coverage, _totals]
    return [
        Answer(
            "What is predicted?",
            f"{target} ({_kind(tables)}), from {used} column{'s' * (used > 1)}. "
            f"The model learned from {n_rows:,} rows.",
        ),
        *(check(tables) for check in checks),
        _leaders(tables["importance"]),
    ]


def _kind(tables: Tables) -> str:
    if "confusion" in tables:
        classes = list(map(str, tables["confusion"].index))
        is_few = len(classes) <= _NAMED_CLASSES
        return f"{', '.join(classes[:-1])} or {classes[-1]}" if is_few else f"one of {len(classes)} classes"
    return (
        "a number, known in some rows only to lie past a limit" if "censored" in tables["predictions"] else "a number"
    )


def attention(
    found: list[Answer], convergence: Convergence, cautions: tuple[str, ...], last_event: float | None
) -> list[str]:
    points = [*cautions, *(f"{answer.question} {answer.text}" for answer in found if not answer.is_fine)]
    if convergence.table.empty:
        points.append("This is a quick approximation, which can misjudge how sure to be.")
    elif convergence.verdict == NOT_CONVERGED or not convergence.settled:
        points.append(
            f"The computation had not settled, so a longer one could change the predictions. {convergence.advice}"
        )
    if last_event is not None:
        points.append(
            f"No event was seen after {number(last_event)}. What the model says of later times is extrapolation."
        )
    return [*points, *(note for note in convergence.notes if note != str(convergence.against_stan))]


def _error(tables: Tables) -> Answer:
    question, scores, rows = "How far off is it?", tables["scores"], tables["predictions"]
    if "rmse" not in scores:
        if "survival" not in tables:
            return Answer(
                question, "Some values are known only to lie past a limit, so there is no typical error to give."
            )
        ordered = survival.concordance(
            rows["observed"].to_numpy(), rows["censored"].to_numpy() == 0, rows["predicted"].to_numpy()
        )
        if np.isnan(ordered):
            return Answer(question, "Too few of these rows have an event to tell.")
        text = f"Of two rows, it picks the one that lasts longer {ordered:.0%} of the time. A coin would get 50%."
        return Answer(question, text)
    (ours, *linear), guessed = scores["rmse"], rows["observed"].std(ddof=0)
    within = (rows["observed"] - rows["predicted"]).abs().median()
    text = f"Half of the predictions are within {number(within)}. The root mean square error is {number(ours)}"
    for theirs in linear:
        gap = ours / theirs - 1
        verdict = "about the same as" if abs(gap) < _TIE else f"{abs(gap):.0%} {'less' if gap < 0 else 'more'} than"
        text += f", {verdict} a linear model's {number(theirs)}"
    gains = ours < (1 - _LEAST_GAIN) * guessed
    text += f". Always guessing the average gives {number(guessed)}"
    text += "." if gains else ", so the model says little about any one row."
    return Answer(question, text, gains and all(ours < (1 + _SHORTFALL) * theirs for theirs in linear))


def _accuracy(tables: Tables) -> Answer:
    scores, counts = tables["scores"], tables["totals"]["observed"]
    ours, *linear = scores["accuracy"]
    text = f"It picks the right class for {ours:.1%} of rows, "
    text += f"against {counts.max() / counts.sum():.1%} for always picking the commonest"
    text += f" and {linear[0]:.1%} for a linear model." if linear else "."
    if (risk := tables.get("risk")) is not None and len(risk) == RISK_GROUPS:
        text += f" In the tenth of rows that it puts highest, {risk['observed'].iloc[-1]:.0%} were {risk.index.name}"
        text += f"; in the lowest, {risk['observed'].iloc[0]:.0%}."
    if not linear:
        return Answer("How often is it right?", text)
    loss, linear_loss = scores["log_loss"]
    text += f" Its probabilities score {loss:.3f} to the linear model's {linear_loss:.3f} (log loss; lower is better)."
    return Answer("How often is it right?", text, loss < (1 + 2 * _SHORTFALL) * linear_loss + _TIE)


def _coverage(tables: Tables) -> Answer:
    stated, covered, n_rows = tables["calibration"].iloc[-1]
    margin = max(_MATTERS, _SURE * np.sqrt(max(stated * (1 - stated), 0.01) / n_rows))
    text = f"The 95% intervals held {covered:.1%} of the values"
    if "censored" in tables["predictions"]:
        text += " (the model's own estimate stands in for those that were not seen)"
    if stated > 0.96:
        text += f", where {stated:.0%} was due: many values are the same, and an interval takes all of those or none"
    verdict = "No" if covered < stated - margin else "Yes, with room to spare" if covered > stated + margin else "Yes"
    return Answer("Did the intervals hold?", f"{verdict}. {text}.", verdict != "No")


def _sureness(tables: Tables) -> Answer:
    bins = tables["calibration"]
    stated, right = (np.average(bins[name], weights=bins["rows"]) for name in ("confidence", "accuracy"))
    margin = max(_MATTERS, _SURE * np.sqrt(stated * (1 - stated) / bins["rows"].sum()))
    verdict = (
        "No, it is too sure" if right < stated - margin else "It is too cautious" if right > stated + margin else "Yes"
    )
    text = f"{verdict}. It expected to be right for {stated:.1%} of rows, and was for {right:.1%}."
    return Answer("Did the probabilities hold?", text, right >= stated - margin)


def _totals(tables: Tables) -> Answer:
    question, rows = "Do the totals add up?", tables["predictions"]
    if "survival" in tables:
        curve = tables["survival"].iloc[: max(1, int(0.9 * len(tables["survival"])))]  # its end rests on few rows
        time = (gaps := (curve["predicted"] - curve["observed"]).abs()).idxmax()
        is_fine = (gaps <= np.maximum(_MATTERS, (_SURE + 0.5) * curve["error"])).all()
        text = (
            f"At worst, it expected {curve['predicted'][time]:.0%} of rows to last past {number(time)}, "
            f"and {curve['observed'][time]:.0%} did."
        )
    elif "censored" in rows:
        return Answer(question, "A total cannot be taken of values that are known only to lie past a limit.")
    else:
        observed, predicted, error = tables["totals"].iloc[0] / len(rows)
        is_fine = not abs(observed - predicted) > max(_SHORTFALL * rows["observed"].abs().mean(), _SURE * error)
        text = f"The predictions average {number(predicted)}, and the observed values {number(observed)}."
    return Answer(question, f"{'Yes, as near as these rows can tell' if is_fine else 'No'}. {text}", bool(is_fine))


def _class_totals(tables: Tables) -> Answer:
    totals = tables["totals"].tail(1) if len(tables["totals"]) == 2 else tables["totals"]
    gaps = (totals["observed"] - totals["predicted"]).abs()
    place = int((gaps / (totals["error"] + 1)).to_numpy().argmax())
    is_fine = (gaps <= np.maximum(_SHORTFALL * totals["observed"], (_SURE + 0.5) * totals["error"] + 1)).all()
    text = f"It expected {number(totals['predicted'].iloc[place])} rows of class {totals.index[place]}, "
    text += f"and there were {totals['observed'].iloc[place]:,}"
    text += "; no class is further off." if len(totals) > 1 else "."
    return Answer(
        "Do the totals add up?", f"{'Yes, as near as these rows can tell' if is_fine else 'No'}. {text}", bool(is_fine)
    )


def _leaders(importance: pd.DataFrame) -> Answer:
    sizes = importance["importance"].head(_LEADERS)
    first, *others = map(str, sizes.index[sizes >= _LEAST_LEAD * sizes.iloc[0]])
    then = f", then {' and '.join(others)}" if others else ""
    return Answer("What matters most?", f"{first}{then}. That describes the model, and not what causes what.")

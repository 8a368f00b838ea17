"""A logistic regression's coefficients in the user's units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnbench.estimators.fit import Fit
from bnnbench.features.plain import Plain
from bnnbench.model.fitted import FittedModel
from bnnbench.model.predictive import equal_tails
from bnnbench.tables.columns import Column
from bnnbench.tables.roles import CATEGORY

INTERCEPT = "intercept"


@dataclass(frozen=True)
class _Part:
    """One column's part of the logits: `constant` plus each term times its value. All are (draw, ..., output)."""

    column: Column
    names: list[str]
    terms: np.ndarray
    constant: np.ndarray
    counts: np.ndarray | None = None  # for a category, whose terms are all its levels: how common each is


def _parts(fit: Fit) -> tuple[list[_Part], np.ndarray]:
    """Each used column's, and the model's own intercept."""
    fitted, encoding = fit.fitted, fit.encoding
    if not isinstance(fitted, FittedModel):
        raise AttributeError("A fit of your own Stan program has no coefficients; see to_datatree().")
    weights, *levels = fitted.matrices()
    owners, parts = encoding.owners, []
    for place, (column, coder) in enumerate(encoding.pairs):
        own = weights[:, :-1][:, owners.x == place]
        if column.role != CATEGORY:
            assert isinstance(coder, Plain)
            terms = own / coder.scale[:, None]
            parts.append(_Part(column, coder.names(column), terms, -np.einsum("f,dfo->do", coder.centre, terms)))
            continue
        coded = coder.code(column, np.arange(len(column.categories), dtype=float))
        features = np.transpose(coded.x) if coder.lookup is None else coder.lookup[:-1]
        effects = features @ own
        if coder.levels is not None:
            effects = effects + levels[0][:, np.repeat(owners.level, [count for count, _ in encoding.factors]) == place]
        # Plain features know only the mean of each indicator, and one indicator serves two levels.
        counts = (
            coder.counts  # type: ignore[attr-defined]
            if not isinstance(coder, Plain)
            else np.append(1 - coder.centre.sum(), coder.centre)[-len(effects[0]) :]
        )
        constant = (
            -np.einsum("f,dfo->do", coder.centre / coder.scale, own) if isinstance(coder, Plain) else 0 * effects[:, 0]
        )
        names = [f"{column.name}={level}" for level in column.categories]
        parts.append(_Part(column, names, effects - constant[:, None], constant, counts))
    return parts, weights[:, -1]


def lined_up(fit: Fit) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names and (output, term) posterior means behind `coef_`, and the intercepts that go with them.

    There is one term for each input column, as scikit-learn's selectors need: 0 if the column is left out, a
    number's slope, and a category's largest.
    """
    parts, intercept = _parts(fit)
    by_name, intercept = {part.column.name: part for part in parts}, intercept.mean(axis=0)
    chosen = []
    for column in fit.encoding.schema.columns:
        if (part := by_name.get(column.name)) is None:
            chosen.append((column.name, 0 * intercept))
            continue
        names, terms, intercept = part.names, part.terms.mean(axis=0), intercept + part.constant.mean(axis=0)
        if part.counts is not None and len(names) == 2:
            names, terms, intercept = names[1:], terms[1:] - terms[0], intercept + terms[0]
        first = 0 if part.counts is None else int(np.abs(terms).sum(axis=1).argmax())
        chosen.append((names[first], terms[first]))
    return [name for name, _ in chosen], np.transpose([term for _, term in chosen]), intercept


def coefficient_draws(fit: Fit) -> tuple[pd.DataFrame, np.ndarray]:
    """The terms, with what each is measured against, and their (draw, term) log odds.

    With more than two classes, each has its terms against the first.
    """
    parts, intercept = _parts(fit)
    names, references, draws = [], [], []
    for part in parts:
        terms, intercept, reference = part.terms, intercept + part.constant, ""
        kept = np.ones(len(part.names), bool)
        if part.counts is not None:
            commonest = int(part.counts.round(9).argmax())
            terms, intercept = terms - terms[:, commonest, None], intercept + terms[:, commonest]
            kept[commonest], reference = False, part.column.categories[commonest]
        names += [name for name, is_kept in zip(part.names, kept) if is_kept]
        references += [reference] * kept.sum()
        draws.append(terms[:, kept])
    by_output = np.concatenate([*draws, intercept[:, None]], axis=1)
    names = [f"{name} (column)" if name == INTERCEPT else name for name in names]
    terms_table = pd.DataFrame({"reference": [*references, ""]}, pd.Index([*names, INTERCEPT], name="term"))
    if by_output.shape[2] == 1:
        return terms_table, by_output[..., 0]
    assert fit.labels is not None
    against_first = (by_output[..., 1:] - by_output[..., :1]).mT.reshape(len(by_output), -1)
    return pd.concat(dict.fromkeys(fit.labels.classes[1:], terms_table), names=["class"]), against_first


def coefficients(fit: Fit, prob: float) -> pd.DataFrame:
    terms, draws = coefficient_draws(fit)
    table = pd.DataFrame(
        np.column_stack([draws.mean(axis=0), equal_tails(draws, prob)]), terms.index, ["estimate", "lower", "upper"]
    )
    with np.errstate(over="ignore"):
        odds = np.exp(table).set_axis(["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"], axis=1)
    return pd.concat([table, odds, terms], axis=1)

"""A model's quality on held-out rows, beside a trivial baseline's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from bnnbench.comparison.baselines import Baseline, named_baseline
from bnnbench.comparison.splits import deal, duplicate_groups
from bnnbench.diagnostics.scores import summarise
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.fitting import draw_seed
from bnnbench.runtime.progress import notify

_FEWEST_ROWS = 20


def score_holdout(model: BayesianEstimator, X: Any, y: Any, share: float) -> pd.DataFrame | None:
    """A row of scores each, from a fit on the other rows. None if there are too few rows to spare."""
    rows, classifies = model._read_rows(X, y), is_classifier(model)
    model._learn_target(rows, None)  # so that a bad target is named by its place in the whole table
    rank = deal(
        rows.y, duplicate_groups(rows.frame, rows.y, model._overrules()), classifies, draw_seed(model.random_state)
    )
    is_test = np.floor((rank + 1) * share) > np.floor(rank * share)
    if len(rank) < _FEWEST_ROWS or not is_test.any() or rows.y[~is_test].nunique() < 2:
        notify("Too few rows to hold some out, so the fit is not scored")
        return None
    train, test = rows.take(np.flatnonzero(~is_test)), rows.take(np.flatnonzero(is_test))
    constant = Baseline(named_baseline("constant", classifies), model._overrules())
    constant.fit(train.frame, train.y)
    with warnings.catch_warnings(action="ignore"):  # the final fit gives the same ones
        first = clone(model).set_params(output_dir=None).fit(train.frame, train.y)
    scores = {
        "model": first.scores(test.frame, test.y),
        "baseline (class shares)" if classifies else "baseline (mean)": summarise(
            constant.row_scores(test.frame, test.y)
        ),
    }
    table = pd.DataFrame.from_dict(scores, orient="index")
    table.attrs["rows"] = len(test.y)
    return table

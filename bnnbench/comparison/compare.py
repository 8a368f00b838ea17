"""Cross-validating several models on the same splits."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from bnnbench.comparison.baselines import named_baseline
from bnnbench.comparison.evaluation import evaluate
from bnnbench.comparison.runner import Job, Record, run_jobs
from bnnbench.comparison.splits import duplicate_groups, make_splits
from bnnbench.comparison.table import Comparison, tabulate
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.classifier import BNNClassifier
from bnnbench.estimators.regressor import BNNRegressor
from bnnbench.runtime.errors import check_count
from bnnbench.tables.frames import as_column, as_frame, check_aligned
from bnnbench.tables.schema import Overrules
from bnnbench.tables.targets import infer_task

_OF_THE_MODEL = ("hidden", "activation", "prior", "noise", "target_transform", "stan_file", "drop")


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    groups: Any = None,
    random_state: int = 0,
    out: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Score each model on the same splits, and return a DataFrame with a row each.

    A model is a bnnbench estimator, any scikit-learn estimator, "linear" or "constant". `cv` is a
    number of folds (shuffled and stratified, with duplicate rows kept together, or `groups` if you
    give them), a scikit-learn splitter, or a list of (train, test) positions. `random_state` seeds
    the folds, and any model that has no seed of its own. Results kept in the folder `out` are reused
    by a later call with the same data and settings. `scheduler` is a Dask cluster's address.
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict of names and estimators, such as {"net": BNNRegressor()}.')
    check_count("random_state", random_state, least=0)
    check_aligned(X, y, "y")
    check_aligned(X, groups, "groups")
    X = as_frame(X)
    y = as_column(y, len(X))
    classifies = _classifies(models, y)
    models = {name: _seeded(model, classifies, random_state) for name, model in models.items()}
    ours = [model for model in models.values() if isinstance(model, BayesianEstimator)]
    overrules = ours[0]._overrules() if ours else Overrules()
    rows = (BNNClassifier if classifies else BNNRegressor)()._read_rows(X, y)
    has_target = rows.y.index.to_numpy()

    if groups is None:
        clusters = duplicate_groups(rows.frame, rows.y, overrules)
    else:
        clusters = pd.factorize(as_column(groups, len(X), "groups"), use_na_sentinel=False)[0][has_target]
    if hasattr(cv, "__iter__"):  # positions in X, some of which may have no target
        cv = [[np.flatnonzero(np.isin(has_target, np.arange(len(X))[part])) for part in split] for split in cv]
    elif hasattr(cv, "random_state") and cv.random_state is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = random_state  # or a stopped run could not resume
    splits = make_splits(cv, rows.frame, rows.y, clusters, groups is not None, classifies, random_state)

    jobs = [
        Job(
            {"model": name, "fold": fold, "description": " ".join(repr(model).split())},
            evaluate,
            (model, rows.frame, rows.y, split, overrules),
        )
        for name, model in models.items()
        for fold, split in enumerate(splits)
    ]
    records = run_jobs(jobs, out, scheduler)
    tested = np.concatenate([test for _, test in splits])
    setting = f"Predicting '{y.name if y.name is not None else 'y'}': {len(has_target):,} rows, {len(splits)} splits"
    return tabulate(records, clusters[tested], _nuts_twins(models, records), setting)


def _classifies(models: Mapping[str, Any], y: pd.Series) -> bool:
    kinds = {is_classifier(model) for model in models.values() if not isinstance(model, str)}
    if len(kinds) > 1:
        raise ValueError("The models mix classifiers and regressors, whose scores cannot be compared.")
    return kinds.pop() if kinds else infer_task(y)[0] == "classification"


def _seeded(model: Any, classifies: bool, seed: int) -> Any:
    model = named_baseline(model, classifies) if isinstance(model, str) else clone(model)
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def _nuts_twins(models: Mapping[str, Any], records: list[Record]) -> dict[str, str]:
    """For each of our models, the first one that is the same model fitted by NUTS."""

    def identity(name: str) -> str:
        return repr([type(models[name]), *(getattr(models[name], option, None) for option in _OF_THE_MODEL)])

    by_nuts = {identity(r["model"]): r["model"] for r in reversed(records) if r.get("method") == "nuts"}
    return {name: by_nuts[identity(name)] for name in models if identity(name) in by_nuts}

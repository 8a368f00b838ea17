"""Cross-validating several models on the same splits."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from bnnbench.comparison.evaluation import evaluate
from bnnbench.comparison.pinning import pinned
from bnnbench.comparison.runner import Job, Record, run_jobs
from bnnbench.comparison.splits import duplicate_groups, make_splits
from bnnbench.comparison.table import Comparison, tabulate
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.baselines import Baseline, named_baseline, settled_roles
from bnnbench.estimators.rows import Rows, read_rows
from bnnbench.features.encoding import Encoding
from bnnbench.runtime.errors import ToolchainError, check_count
from bnnbench.tables.frames import as_column, as_frame, check_aligned
from bnnbench.tables.schema import Overrules
from bnnbench.tables.targets import infer_task

_OF_THE_MODEL = (
    "hidden",
    "activation",
    "prior",
    "noise",
    "target_transform",
    "stan_file",
    "drop",
    "scaling",
    "exposure",
    "order",
)


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    groups: Any = None,
    censored: Any = None,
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
    `censored` is as for `BNNRegressor.fit`. Each model's column roles, layers and method are settled once,
    on all the rows.
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict of names and estimators, such as {"net": BNNRegressor()}.')
    check_count("random_state", random_state, least=0)
    check_aligned(X, groups, "groups")
    classifies = _classifies(models, y, n_rows := len(as_frame(X)))
    rows = read_rows(X, y, censored=censored, are_labels=classifies)
    models = {name: _seeded(model, classifies, random_state) for name, model in models.items()}
    ours = [model.spec() for model in models.values() if isinstance(model, BayesianEstimator)]
    encoding, cells = Encoding.learn(rows.frame, rows.weight, ours[0].overrules if ours else Overrules(), "regression")
    roles, has_target = settled_roles(encoding.schema), rows.positions
    order = next((own.order for own in ours if own.order is not None), None)
    ready = {
        name: _pinned(model, rows) if isinstance(model, BayesianEstimator) else Baseline(model, roles, order)
        for name, model in models.items()
    }

    if groups is None:
        clusters = duplicate_groups(cells, rows.y)
    else:
        clusters = pd.factorize(as_column(groups, n_rows, "groups"), use_na_sentinel=False)[0][has_target]
    if hasattr(cv, "__iter__"):  # positions in X, some of which may have no target
        cv = [[np.flatnonzero(np.isin(has_target, np.arange(n_rows)[part])) for part in split] for split in cv]
    elif hasattr(cv, "random_state") and cv.random_state is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = random_state  # or a stopped run could not resume
    splits = make_splits(cv, rows.frame, rows.first_y, clusters, groups is not None, classifies, random_state)

    jobs = [
        Job(
            {"model": name, "fold": fold, "description": " ".join(repr(model).split())},
            evaluate,
            (ready[name], rows, split),
        )
        for name, model in models.items()
        for fold, split in enumerate(splits)
    ]
    records = run_jobs(jobs, out, scheduler)
    tested = np.concatenate([test for _, test in splits])
    setting = f"Predicting {', '.join(map(repr, rows.y.columns))}: {len(has_target):,} rows, {len(splits)} splits"
    return tabulate(records, clusters[tested], _nuts_twins(models, records), setting)


def _pinned(model: BayesianEstimator, rows: Rows) -> BayesianEstimator:
    try:
        return pinned(model, model.spec().prepare(rows))
    except (ValueError, ToolchainError):  # its fits will fail in the same way, as rows of the table
        return model


def _classifies(models: Mapping[str, Any], y: Any, n_rows: int) -> bool:
    kinds = {is_classifier(model) for model in models.values() if not isinstance(model, str)}
    if len(kinds) > 1:
        raise ValueError("The models mix classifiers and regressors, whose scores cannot be compared.")
    is_one_column = np.ndim(y) == 1 or np.shape(y)[1:] == (1,)
    return kinds.pop() if kinds else is_one_column and infer_task(as_column(y, n_rows))[0] == "classification"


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

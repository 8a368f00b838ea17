"""What people would use instead, set up as a careful user would, on one core. None is a dependency.

Each gives (row, class) probabilities for the sorted training classes, or (row, 1 + level) means and quantiles.
"""

from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from scipy import special
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bnnbench.datasets.real import Table

# The CRPS is taken over the first forty. The last two bound a 95% interval.
LEVELS = np.append((np.arange(40) + 0.5) / 40, [0.025, 0.975])
_FOLDS = 5
_SMOOTHING = 0.005  # of a forest's votes, since one probability of zero would ruin its log loss

Rival = Callable[[Table, pd.DataFrame], np.ndarray]


def catboost(train: Table, X_test: pd.DataFrame) -> np.ndarray:
    """The mean of five early-stopped folds. Their held-out errors, scaled row by row, give a number's spread."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(train.X.select_dtypes(exclude=["number", "bool"]))
    X, X_new = (
        rows.fillna(dict.fromkeys(text, "blank")).astype(dict.fromkeys(text, str)) for rows in (train.X, X_test)
    )
    y, is_number = train.y, train.task == "numbers"
    held_out, predictions = np.zeros(len(y)), []
    for fitted, watched in KFold(_FOLDS, shuffle=True, random_state=0).split(X):
        model = (CatBoostRegressor if is_number else CatBoostClassifier)(
            iterations=3000,
            learning_rate=0.06,
            early_stopping_rounds=60,
            border_count=128,
            cat_features=text,
            one_hot_max_size=12,
            max_ctr_complexity=1,
            thread_count=1,
            logging_level="Silent",
            allow_writing_files=False,
        )
        watched = watched if is_number else watched[np.isin(y[watched], y[fitted])]
        model.fit(X.iloc[fitted], y[fitted], eval_set=(X.iloc[watched], y[watched]))
        if is_number:
            held_out[watched] = model.predict(X.iloc[watched])
            predictions.append(model.predict(X_new))
        else:
            predictions.append(model.predict_proba(X_new) @ (model.classes_[:, None] == np.unique(y)))
    mean = np.mean(predictions, axis=0)
    if not is_number:
        return mean
    (Z, Z_new), errors = _as_numbers(train, X_test), y - held_out
    sizes = ExtraTreesRegressor(
        60, min_samples_leaf=20, max_features=0.5, bootstrap=True, oob_score=True, random_state=0
    )
    sizes.fit(np.column_stack([Z, held_out]), np.abs(errors))
    least = np.abs(errors).mean() / 20
    scale = least + sizes.predict(np.column_stack([Z_new, mean]))
    return _shifted(mean, np.outer(scale, np.quantile(errors / (least + sizes.oob_prediction_), LEVELS)))


def ngboost(train: Table, X_test: pd.DataFrame) -> np.ndarray:
    """Normal and early-stopped; for numbers only."""
    from ngboost import NGBRegressor

    Z, Z_new = _as_numbers(train, X_test)
    stopping = {"early_stopping_rounds": 25, "validation_fraction": 0.15}
    model = NGBRegressor(n_estimators=800, learning_rate=0.03, verbose=False, random_state=0, **stopping)
    with redirect_stdout(None):  # it announces its validation rows, however quiet it is told to be
        model.fit(Z, train.y)
    normal = model.pred_dist(Z_new, max_iter=max(model.best_val_loss_itr, 1)).params
    return _shifted(normal["loc"], np.outer(normal["scale"], special.ndtri(LEVELS)))


def forest(train: Table, X_test: pd.DataFrame) -> np.ndarray:
    """For a number, Meinshausen's quantile forest: draws from the training rows that share a leaf."""
    Z, Z_new = _as_numbers(train, X_test)
    if train.task == "classes":
        votes = RandomForestClassifier(200, min_samples_leaf=2, random_state=0).fit(Z, train.y).predict_proba(Z_new)
        return (1 - _SMOOTHING) * votes + _SMOOTHING / votes.shape[1]
    model = RandomForestRegressor(150, min_samples_leaf=5, max_features=0.4, random_state=0).fit(Z, train.y)
    random, draws = np.random.default_rng(0), []
    for tree in model.estimators_:
        leaves, new_leaves = tree.apply(Z), tree.apply(Z_new)
        sizes = np.bincount(leaves)
        places = (sizes.cumsum() - sizes)[new_leaves] + random.integers(sizes[new_leaves], size=(10, len(Z_new)))
        draws.append(train.y[leaves.argsort()[places]])
    return np.column_stack([model.predict(Z_new), np.quantile(np.vstack(draws), LEVELS, axis=0).T])


def linear(train: Table, X_test: pd.DataFrame) -> np.ndarray:
    """The penalty is cross-validated, and a number's spread is that of the held-out errors."""
    Z, Z_new = _as_numbers(train, X_test)
    if train.task == "classes":
        model = LogisticRegressionCV(Cs=6, cv=3, scoring="neg_log_loss", max_iter=300)
        return model.fit(Z, train.y).predict_proba(Z_new)
    model = RidgeCV(np.logspace(-2, 4, 13))
    errors = train.y - cross_val_predict(model, Z, train.y, cv=_FOLDS)
    return _shifted(model.fit(Z, train.y).predict(Z_new), np.quantile(errors, LEVELS))


RIVALS: dict[str, Rival] = {"CatBoost": catboost, "NGBoost": ngboost, "forest": forest, "linear": linear}


def _as_numbers(train: Table, X_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    numbers = make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True))
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=levels)
    return encoder.fit_transform(train.X), encoder.transform(X_test)


def _shifted(mean: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.column_stack([mean, mean[:, None] + errors])

"""Counts, grades, censored times, several targets and a wide table, against the usual model for each.

The real tables are the development tables in BNNBENCH_DATA, by five-fold cross-validation. The regressions that they
are compared with come from statsmodels, and are left out if it is not installed.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special, stats
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from bnnbench import MCLMC, BNNClassifier, BNNRegressor
from bnnbench.benchmarks.bench import Bench
from bnnbench.comparison.runner import Record
from bnnbench.datasets.real import development_index, development_rows
from bnnbench.diagnostics.scores import crps, energy_score, ranked_probability_score
from bnnbench.diagnostics.survival import integrated_brier, kaplan_meier
from bnnbench.runtime.errors import check_choice

FOLDS = 5
MOST_ROWS = 8000  # a longer table is sampled
DRAWS = 1000
SHARES = "simulated shares"
COUNTS = (
    "singapore_auto",
    "aer_nmes1988",
    "aer_recreationdemand",
    "pscl_biochemists",
    "count_medpar",
    "lme4_grouseticks",
)
GRADES = ("cardata_wvs", "modeldata_hpc_data", "ordinal_soup", "pmlb_1029_lev", "pmlb_wine_quality_white")
TIMES = ("survival_gbsg", "survival_flchain", "survival_nwtco", "survival_nafld1")
SEVERAL = ("modeldata_meats", "jura", "enb", SHARES)
_SKEWED = 2  # the skewness past which an analyst would try a column's logarithm
_FLAT = 1e-3  # the steepest slope of the log likelihood, for each row, at a maximum
_RARE = 0.01  # levels with a smaller share of the rows are pooled: a regression with no penalty cannot estimate them


@dataclass(frozen=True)
class Fold:
    train: pd.DataFrame
    test: pd.DataFrame
    whole: pd.DataFrame
    about: pd.Series  # the table's row of the index
    number: int

    @property
    def targets(self) -> list[str]:
        return self.about["target"].split()

    def X(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=self.targets + self.about["event"].split())

    def y(self, rows: pd.DataFrame) -> np.ndarray:
        return rows[self.targets].squeeze(axis=1).to_numpy()


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name == SHARES:
        random = np.random.default_rng(0)
        X = random.normal(size=(1000, 4))
        shares = special.softmax(np.sin(X[:, :3]) + 0.5 * X[:, 1:] + random.normal(0, 0.4, (1000, 3)), axis=1)
        about = pd.Series({"target": "a b c", "event": ""})
        return pd.DataFrame(np.hstack([X, shares]), columns=["x1", "x2", "x3", "x4", "a", "b", "c"]), about
    about = development_index().loc[name]
    table = development_rows(name).astype(dict.fromkeys(f"{about['group']} {about['categorical']}".split(), "category"))
    return table.sample(min(len(table), MOST_ROWS), random_state=0, ignore_index=True), about


def fold_of(name: str, number: int) -> Fold:
    """Where copies of rows are an accident of the table, they stay in one fold."""
    table, about = load(name)
    copies = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    is_test = (copies if "duplicate" in about.get("note", "") else np.arange(len(table))) % FOLDS == number
    return Fold(table[~is_test], table[is_test], table, about, number)


def design(fold: Fold, y: np.ndarray, logs: bool) -> tuple[np.ndarray, np.ndarray]:
    """Training and test features of full rank, with no constant.

    A group becomes its cross-fitted, shrunken mean. Test rows are clipped to the training range, since one remote row
    could otherwise decide a log-linear model's score.
    """
    X = fold.X(fold.whole).drop(columns=fold.about["exposure"].split())
    numbers, groups = X.select_dtypes("number"), fold.about["group"].split()
    seen = numbers.loc[fold.train.index]
    if logs:
        X = X.assign(**np.log1p(numbers.loc[:, (seen.skew() > _SKEWED) & (seen.min() >= 0)]))
    encoder = make_column_transformer(
        (SimpleImputer(add_indicator=True), list(numbers)),
        (TargetEncoder(target_type="continuous", cv=KFold(FOLDS)), groups),
        remainder=OneHotEncoder(min_frequency=_RARE, handle_unknown="infrequent_if_exist", sparse_output=False),
    )
    scaler = StandardScaler()
    train = scaler.fit_transform(encoder.fit_transform(X.loc[fold.train.index], y))
    test = scaler.transform(encoder.transform(X.loc[fold.test.index]))
    independent = linalg.qr(train, mode="r", pivoting=True)[1][: np.linalg.matrix_rank(train)]
    return train[:, independent], test.clip(train.min(axis=0), train.max(axis=0))[:, independent]


def regression(fold: Fold, y: np.ndarray, model_of: Callable[[np.ndarray], Any]) -> tuple[Any, np.ndarray]:
    """The likelier fit, with or without logarithms of the skewed columns, and its test features."""
    designs = (design(fold, y, logs) for logs in (False, True))
    # Newton's method, the default, overshoots on a long-tailed column.
    fits = [(model_of(train).fit(method="bfgs", maxiter=2000, disp=0), test) for train, test in designs]
    result, test = max(fits, key=lambda pair: np.nan_to_num(pair[0].llf, nan=-np.inf))
    if not np.abs(result.model.score(result.params)).max() <= _FLAT * len(y):
        raise RuntimeError("statsmodels did not converge.")
    return result, test


def timed(fit: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return fit(), time.process_time() - start


def count_fit(table: str, model: str, number: int) -> Record:
    fold = fold_of(table, number)
    y, y_test, exposure = fold.y(fold.train), fold.y(fold.test), fold.about["exposure"] or None
    if model in ("auto", "negative_binomial"):
        ours = BNNRegressor(noise=model, exposure=exposure, random_state=number).fit(fold.X(fold.train), y)
        mean, density = ours.predict(X := fold.X(fold.test)), ours.log_density(X, y_test)
        doubled = ours.predict(X.assign(**{exposure: 2 * X[exposure]})) if exposure else np.nan
        return {"density": density, "total": mean.sum(), "observed": y_test.sum(), "doubled": np.mean(doubled / mean)}
    discrete = import_module("statsmodels.discrete.discrete_model")
    family = discrete.Poisson if model == "Poisson regression" else discrete.NegativeBinomial
    at_risk, at_risk_test = (rows[exposure].to_numpy() if exposure else None for rows in (fold.train, fold.test))

    result, X = regression(fold, y, lambda X: family(y, np.insert(X, 0, 1, axis=1), exposure=at_risk))
    held_out = family(y_test, np.insert(X, 0, 1, axis=1), exposure=at_risk_test, check_rank=False)
    mean = held_out.predict(result.params)
    size = 1 / result.params[-1]
    law = stats.poisson(mean) if family is discrete.Poisson else stats.nbinom(size, size / (size + mean))
    return {"density": law.logpmf(y_test), "total": mean.sum(), "observed": y_test.sum(), "doubled": np.nan}


def grade_fit(table: str, model: str, number: int) -> Record:
    fold = fold_of(table, number)
    order = fold.about["note"].split(" < ") if " < " in fold.about["note"] else np.unique(fold.y(fold.whole)).tolist()
    y, y_test = (pd.Index(order).get_indexer(fold.y(rows)) for rows in (fold.train, fold.test))
    probabilities = np.zeros((len(y_test), len(order)))
    if model == "ours":
        ours = BNNClassifier(order=order, random_state=number).fit(fold.X(fold.train), fold.y(fold.train))
        probabilities = ours.predict_proba(fold.X(fold.test))
    elif model == "constant":
        probabilities += np.bincount(y, minlength=len(order)) / len(y)
    else:
        ordered = partial(import_module("statsmodels.miscmodels.ordinal_model").OrderedModel, y, distr="logit")
        result, X = regression(fold, y, ordered)
        probabilities[:, np.unique(y)] = result.predict(X)
    return {"rps": ranked_probability_score(y_test[:, None] == np.arange(len(order)), probabilities)}


def time_fit(table: str, model: str, number: int) -> Record:
    fold = fold_of(table, number)
    y, is_event = fold.y(fold.train), fold.train[fold.about["event"]].to_numpy(bool)
    times = horizon(fold.whole, fold.about)
    if model == "ours":
        ours = BNNRegressor(random_state=number).fit(fold.X(fold.train), y, censored=~is_event)
        lasting = 1 - ours.predict_cdf(fold.X(fold.test), list(times))
    elif model == "Kaplan-Meier":
        lasting = np.tile(kaplan_meier(y, is_event, times)[0], (len(fold.test), 1))
    else:
        cox = partial(import_module("statsmodels.duration.hazard_regression").PHReg, y, status=is_event)
        result, X = regression(fold, y, cox)
        # Breslow's estimate of the baseline hazard
        at_risk = (y >= y[is_event, None]) @ np.exp(result.model.exog @ result.params)
        lasting = np.exp(-np.exp(X @ result.params)[:, None] * ((y[is_event] <= times[:, None]) @ (1 / at_risk)))
    brier = integrated_brier(fold.y(fold.test), fold.test[fold.about["event"]].to_numpy(bool), times, lasting)
    return {"brier": brier, "curve": lasting.mean(axis=0)}


def horizon(table: pd.DataFrame, about: pd.Series) -> np.ndarray:
    """Fifty times that span the middle 90% of the events."""
    first, last = np.quantile(table.loc[table[about["event"]] == 1, about["target"]], [0.05, 0.95])
    return np.linspace(first, last, 50)


def several_fit(table: str, model: str, number: int) -> Record:
    """Scores are in each target's sds, so that none counts for more by its units."""
    fold = fold_of(table, number)
    X, Y, Y_test = fold.X(fold.train), fold.y(fold.train), fold.y(fold.test)
    parts = [Y] if model == "joint" else list(Y.T)
    BNNRegressor(method=MCLMC(steps=20, warm_start=5)).fit(X, parts[0])  # so as to time no compiling
    fits, seconds = timed(lambda: [BNNRegressor(random_state=number).fit(X, part) for part in parts])
    draws = np.dstack([fit.sample_predictive(fold.X(fold.test), seed, draws=DRAWS) for seed, fit in enumerate(fits)])
    sd = Y.std(axis=0)
    return {
        "crps": np.mean([crps(own, y) for own, y in zip(np.moveaxis(draws / sd, 2, 0), (Y_test / sd).T)]),
        "energy_score": energy_score(draws / sd, Y_test / sd).mean(),
        "cpu_seconds": seconds,
        "sum_sd_ratio": np.mean(draws.sum(axis=2).std(axis=0) / np.sqrt(draws.var(axis=0).sum(axis=1))),
    }


def wide_fit(model: str, seed: int) -> Record:
    """200 training rows of 1,000 columns, of which three matter, and noise of sd 1."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(1200, 1000))
    y = X[:, random.choice(1000, 3, replace=False)] @ [2, -1.5, 1] + random.normal(size=len(X))
    estimator = LassoCV() if model == "lasso" else BNNRegressor(prior=model, random_state=seed)
    _, seconds = timed(lambda: estimator.fit(X[:200], y[:200]))
    return {"rmse": np.sqrt(np.mean((estimator.predict(X[200:]) - y[200:]) ** 2)), "cpu_seconds": seconds}


def with_peers(bench: Bench, models: list[str], *peers: str) -> list[str]:
    if find_spec("statsmodels") is None:
        bench.say(f"Without statsmodels there is no {' or '.join(peers)}.")
        return models
    return [*models, *peers]


def paired(results: pd.DataFrame, score: str, name: str, peers: Sequence[str], sign: int) -> pd.DataFrame:
    """Each model's mean of a score by row, and its lead over the best of `peers`, with the paired standard error."""
    rows = {}
    for table, own in results.groupby("table", sort=False):
        by_model = own.groupby("model", sort=False)[score]
        by_row = {model: np.concatenate(list(folds)) for model, folds in by_model if len(folds) == FOLDS}
        best = max((by_row[peer] for peer in peers if peer in by_row), key=lambda of: sign * of.mean(), default=None)
        for model, values in by_row.items():
            lead = sign * (values - (np.nan if best is None else best))
            rows[table, model] = {name: values.mean(), "lead": lead.mean(), "lead_se": stats.sem(lead)}
    return pd.DataFrame(rows).T.rename_axis(["table", "model"])


def counts(bench: Bench) -> None:
    peers = ("Poisson regression", "negative binomial regression")
    models = with_peers(bench, ["auto", "negative_binomial"], *peers)
    results = bench.grid(count_fit, table=COUNTS, model=models, fold=range(FOLDS))
    groups = results.astype({"doubled": float}).groupby(["table", "model"])
    table = paired(results, "density", "log_likelihood", peers, 1).assign(
        total_over_observed=groups["total"].sum() / groups["observed"].sum(), doubled_exposure=groups["doubled"].mean()
    )
    bench.show("counts", table, "the lead is over the better regression")


def grades(bench: Bench) -> None:
    models = with_peers(bench, ["ours", "constant"], "ordered logit")
    results = bench.grid(grade_fit, table=GRADES, model=models, fold=range(FOLDS))
    bench.show("grades", paired(results, "rps", "rps", ["ordered logit"], -1), "the lead is over the ordered logit")


def censored(bench: Bench) -> None:
    models = with_peers(bench, ["ours", "Kaplan-Meier"], "Cox regression")
    rows = {}
    results = bench.grid(time_fit, table=TIMES, model=models, fold=range(FOLDS))
    for (name, model), own in results.groupby(["table", "model"], sort=False):
        table, about = load(name)
        y, is_event = table[about["target"]].to_numpy(), table[about["event"]].to_numpy(bool)
        gap = np.mean(list(own["curve"]), axis=0) - kaplan_meier(y, is_event, horizon(table, about))[0]
        rows[name, model] = {"integrated_brier": own["brier"].mean(), "gap_to_kaplan_meier": np.abs(gap).max()}
    caption = "the gap is the widest between the mean held-out curve and the table's Kaplan-Meier curve"
    bench.show("censored", pd.DataFrame(rows).T.rename_axis(["table", "model"]), caption)


def several(bench: Bench) -> None:
    results = bench.grid(several_fit, table=SEVERAL, model=["joint", "separate"], fold=range(FOLDS))
    table = results.groupby(["table", "model"], sort=False)[["crps", "energy_score", "cpu_seconds", "sum_sd_ratio"]]
    bench.show("several", table.mean(), "the last is the sd of the draws' sum, over that of independent draws")


def wide(bench: Bench) -> None:
    results = bench.grid(wide_fit, model=["horseshoe", "hierarchical", "lasso"], seed=range(FOLDS))
    table = results.groupby("model", sort=False).agg(
        rmse=("rmse", "mean"), worst_rmse=("rmse", "max"), cpu_seconds=("cpu_seconds", "median")
    )
    bench.show("wide", table, f"on 1,000 new rows of each of {FOLDS} simulated tables")


PARTS = {part.__name__: part for part in (counts, grades, censored, several, wide)}


def run(bench: Bench, only: Sequence[str] = tuple(PARTS)) -> None:
    for name in only:
        check_choice("part", name, PARTS)
    for name in only:
        PARTS[name](bench)


if __name__ == "__main__":
    run(Bench("targets"))

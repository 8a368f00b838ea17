"""Each feature as a task: its smaller size, and what makes its action from a size and a scratch folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

import bnnbench
from bnnbench import MCLMC, NUTS, BayesianLogisticRegression, BNNClassifier, BNNRegressor, compare, load
from bnnbench.stan.output import read_outputs
from bnnbench.stan.run import write_json
from bnnbench.tables.reading import read_table

Action = Callable[[], object] | list[object]  # a call, or a Python interpreter's arguments


@dataclass(frozen=True)
class Task:
    size: int
    make: Callable[[int, Path], Action]
    grows: bool = True


def table(rows: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Eight numbers, one with blanks, and a category; and a skewed, positive target."""
    X, y = make_friedman1(rows, 8, noise=1, random_state=rows + seed)
    frame = pd.DataFrame(X.round(5), columns=list("abcdefgh")).assign(kind=np.resize(["red", "green", "blue"], rows))
    frame.loc[5::20, "h"] = np.nan
    return frame, pd.Series(np.exp(y / 8).round(4), name="y")


def grades(y: pd.Series) -> np.ndarray:
    return np.digitize(y, [4, 8])


# A network and a run of one size, so that growth is the cost of the rows. The defaults give more rows more of both.
_FIXED: dict[str, Any] = {"hidden": (16, 16), "method": MCLMC(steps=500, warm_start=50), "random_state": 0}
_FIXED_FLAGS = "--hidden 16,16 --method mclmc --method-option steps=500 --method-option warm_start=50".split()
_SHORT_NUTS = NUTS(chains=2, warmup=6, draws=20, max_depth=6, burn_in=200)
_METHODS = {
    "sghmc": bnnbench.SGHMC(steps=500, warm_start=200),
    "svgd": bnnbench.SVGD(steps=500),
    "nuts": _SHORT_NUTS,
    "advi": bnnbench.ADVI(iterations=500),
    "pathfinder": bnnbench.Pathfinder(iterations=100),
    "lbfgs": bnnbench.LBFGS(iterations=100),
}


def regressor(**options: Any) -> BNNRegressor:
    return BNNRegressor(**_FIXED | options)


@cache
def fitted(kind: str = "numbers", rows: int = 2000) -> Any:
    X, y = table(rows)
    if kind == "numbers":
        return regressor().fit(X, y)
    model = BNNClassifier(**_FIXED) if kind == "classes" else BayesianLogisticRegression(random_state=0)
    return model.fit(X, grades(y))


def fit(rows: int, call: Callable[[pd.DataFrame, pd.Series], object]) -> Task:
    return Task(rows, lambda n, at: partial(call, *table(n)))


def use(rows: int, call: Callable[[Any, pd.DataFrame, pd.Series], object], kind: str = "numbers") -> Task:
    """One fit, on so many new rows."""
    return Task(rows, lambda n, at: partial(call, fitted(kind), *table(n, seed=1)))


def inspect(rows: int, call: Callable[[Any, Path], object], kind: str = "numbers") -> Task:
    """A fit to so many rows."""
    return Task(rows, lambda n, at: partial(call, fitted(kind, n), at))


def command(rows: int, words: str, ending: str = "csv", trains: bool = True) -> Task:
    """TABLE stands for a file of so many rows, MODEL for a fit (to those, if it `trains`), and OUT for a folder."""

    def make(n: int, at: Path) -> Action:
        files = {"TABLE": written(n, at, ending, seed=int(not trains)), "MODEL": at / "model.bnn"}
        if "MODEL" in words:
            (fitted("numbers", n) if trains else fitted()).save(files["MODEL"])
        return ["-m", "bnnbench", *(files.get(word, word.replace("OUT", str(at))) for word in words.split())]

    return Task(rows, make)


def written(rows: int, folder: Path, ending: str = "csv", seed: int = 0) -> Path:
    frame, path = pd.concat(table(rows, seed), axis=1), folder / f"table.{ending}"
    getattr(frame, {"xlsx": "to_excel"}.get(ending, f"to_{ending}"))(path, index=False)
    return path


def _read_and_encode(rows: int, folder: Path) -> Action:
    path, spec = written(rows, folder), BNNRegressor().spec()
    return lambda: spec.prepare(spec.read((frame := read_table(path).values).drop(columns="y"), frame["y"]))


def _write_for_stan(rows: int, folder: Path) -> Action:
    return partial(write_json, folder / "data.json", BNNRegressor().stan_data(*table(rows)))


def _read_draws(draws: int, folder: Path) -> Action:
    header = ",".join(f"weights.{number + 1}" for number in range(1000))
    values = np.random.default_rng(0).normal(size=(draws, 1000))
    np.savetxt(folder / "out.csv", values, "%.8g", ",", header=header, comments="")
    return partial(read_outputs, folder)


def _wide(columns: int, folder: Path) -> Action:
    X = np.random.default_rng(0).normal(size=(200, columns))
    return partial(regressor(prior="horseshoe").fit, X, X[:, :3].sum(axis=1) + X[::-1, -1])


def _with_levels(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(shop=[f"shop {row // 10}" for row in range(len(X))])


_FIT = f"TABLE --target y {' '.join(_FIXED_FLAGS)}"
TASKS: dict[str, Task] = {
    "import an estimator": Task(1, lambda n, at: ["-c", "from bnnbench import BNNRegressor"], grows=False),
    "bnnbench --help": Task(1, lambda n, at: ["-m", "bnnbench", "--help"], grows=False),
    "predict one row": Task(1, lambda n, at: partial(fitted().predict, table(1)[0], return_interval=0.95), False),
    "fit by default": fit(500, BNNRegressor(random_state=0).fit),
    "fit classes by default": fit(500, lambda X, y: BNNClassifier(random_state=0).fit(X, grades(y))),
    "fit logistic by default": fit(500, lambda X, y: BayesianLogisticRegression(random_state=0).fit(X, y > 6)),
    "fit": fit(5000, regressor().fit),
    "fit classes": fit(5000, lambda X, y: BNNClassifier(**_FIXED).fit(X, grades(y))),
    "fit grades": fit(5000, lambda X, y: BNNClassifier(order=[0, 1, 2], **_FIXED).fit(X, grades(y))),
    "fit counts": fit(5000, lambda X, y: regressor(exposure="g").fit(X.assign(g=X["g"] + 1), y.round())),
    "fit censored": fit(5000, lambda X, y: regressor().fit(X, y.clip(upper=12), censored=y > 12)),
    "fit two targets": fit(2000, lambda X, y: regressor().fit(X, np.column_stack([y, np.log(y) + X["f"]]))),
    "fit a level to ten rows": fit(5000, lambda X, y: regressor().fit(_with_levels(X), y)),
    "fit columns by horseshoe": Task(200, _wide),
    **{f"fit by {name}": fit(500, regressor(method=own).fit) for name, own in _METHODS.items()},
    "fit by laplace": fit(500, lambda X, y: BayesianLogisticRegression(method="laplace").fit(X, y > 6)),
    "fit your own program": fit(
        500, lambda X, y: regressor(stan_file="poisson_network", method=_SHORT_NUTS).fit(X, y.round())
    ),
    "fit and extend": fit(2000, lambda X, y: regressor().fit(X, y).extend()),
    "fit and extend by Stan": fit(500, lambda X, y: regressor().fit(X, y).extend(method=_SHORT_NUTS)),
    "compare": fit(1000, lambda X, y: compare({"network": regressor(), "linear": "linear"}, X, y)),
    "sample_prior": fit(2000, regressor().sample_prior),
    "read and encode a CSV": Task(100_000, _read_and_encode),
    "write Stan's input": Task(20_000, _write_for_stan),
    "read Stan's draws": Task(400, _read_draws),
    "predict": use(10_000, lambda model, X, y: model.predict(X)),
    "predict with sds": use(10_000, lambda model, X, y: model.predict(X, return_std=True)),
    "predict_interval": use(10_000, lambda model, X, y: model.predict_interval(X)),
    "predict_quantiles": use(5000, lambda model, X, y: model.predict_quantiles(X, [0.1, 0.5, 0.9])),
    "predict_cdf": use(10_000, lambda model, X, y: model.predict_cdf(X, [2, 5, 10])),
    "predict_proba": use(10_000, lambda model, X, y: model.predict_proba(X), "classes"),
    "predict_set": use(10_000, lambda model, X, y: model.predict_set(X), "classes"),
    "predict_proba by logistic": use(5000, lambda model, X, y: model.predict_proba(X), "logistic"),
    "sample_predictive": use(10_000, lambda model, X, y: model.sample_predictive(X, 0)),
    "log_density": use(10_000, lambda model, X, y: model.log_density(X, y)),
    "scores": use(2000, lambda model, X, y: model.scores(X, y)),
    "calibrate": use(10_000, lambda model, X, y: BNNRegressor().adopt(model.fit_).calibrate(X, y)),
    "outside_training": use(50_000, lambda model, X, y: model.outside_training(X)),
    "effect": use(5000, lambda model, X, y: model.effect(X, "a", 0.2, 0.8)),
    "contributions": use(1000, lambda model, X, y: model.contributions(X)),
    "coefficients": inspect(200, lambda model, at: model.coefficients(), "logistic"),
    "convergence": inspect(2000, lambda model, at: model.convergence()),
    "to_datatree": inspect(2000, lambda model, at: model.to_datatree()),
    "loo": inspect(2000, lambda model, at: model.loo()),
    "explain": inspect(200, lambda model, at: model.explain()),
    "report": inspect(200, lambda model, at: model.report(at / "fit.html")),
    "save and load": inspect(2000, lambda model, at: (model.save(at / "fit.bnn"), load(at / "fit.bnn"))),
    "bnnbench fit by default": command(500, "fit TABLE --target y --out OUT/fit.bnn"),
    "bnnbench fit": command(5000, f"fit {_FIT} --out OUT/fit.bnn"),
    "bnnbench fit --report": command(500, f"fit {_FIT} --out OUT/fit.bnn --report OUT/fit.html"),
    "bnnbench compare": command(1000, "compare TABLE --target y --methods lbfgs --hidden 4"),
    "bnnbench predict": command(50_000, "predict MODEL TABLE --out OUT/new.csv", trains=False),
    "bnnbench predict Parquet": command(10_000, "predict MODEL TABLE --out OUT/new.parquet", "parquet", False),
    "bnnbench predict Excel": command(5000, "predict MODEL TABLE --out OUT/new.xlsx", "xlsx", False),
    "bnnbench predict --explain": command(1000, "predict MODEL TABLE --explain --out OUT/new.csv", trains=False),
    "bnnbench diagnose": command(2000, "diagnose MODEL"),
    "bnnbench diagnose --check": command(30, "diagnose MODEL --check TABLE"),
}

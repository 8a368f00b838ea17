"""What the estimators share. Each is a thin scikit-learn wrapper round a `Fit`."""

import os
import time
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bnnbench.diagnostics.convergence import Convergence
from bnnbench.diagnostics.datatree import LeaveOneOut
from bnnbench.diagnostics.scores import LEAST_LOG_DENSITY, summarise
from bnnbench.estimators import for_arviz, predictions, what_if
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.fitting import extend_fit, make_fit
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.saved_file import write_model
from bnnbench.estimators.spec import Spec
from bnnbench.inference.choose import METHODS, check_device
from bnnbench.inference.protocol import Method, Run
from bnnbench.inference.tempering import tempered
from bnnbench.model.data import Data, Target
from bnnbench.model.families.several import Several
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import log_mean_exp
from bnnbench.runtime.errors import FitWarning, check_choice, check_count, check_positive, warn
from bnnbench.runtime.workers import count_jobs
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.run import open_fit
from bnnbench.tables.frames import as_frame
from bnnbench.tables.schema import ColumnKeys, Overrules

if TYPE_CHECKING:
    from xarray import DataTree

    from bnnbench.report.findings import Findings

RandomState = int | np.random.RandomState | np.random.Generator | None
PathLike = str | os.PathLike[str]


def draw_seed(random_state: RandomState) -> int:
    """None follows NumPy's global seed, as it does in scikit-learn."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    check_count("random_state", random_state, least=0)
    return int(random_state)


class BayesianEstimator(BaseEstimator):
    _TASK: ClassVar[Literal["numbers", "classes", "logistic"]]

    method: str | Method
    drop: ColumnKeys | None
    categorical: ColumnKeys | None
    keep: ColumnKeys | None
    random_state: RandomState
    n_jobs: int | None
    verbose: bool | None
    time_limit: float | None
    device: str
    scheduler: str | None
    output_dir: PathLike | None

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def spec(self) -> Spec:
        """The options that describe the model."""
        options = {own.name: getattr(self, own.name) for own in fields(Spec) if hasattr(self, own.name)}
        return Spec(self._TASK, overrules=Overrules(self.drop, self.categorical, self.keep), **options)

    def _run(self, seed: int) -> Run:
        if self.time_limit is not None:
            check_positive("time_limit", self.time_limit)
        check_device(self.device)
        deadline = self.time_limit and time.time() + self.time_limit
        folder = Path(self.output_dir) if self.output_dir else None
        return Run(seed, count_jobs(self.n_jobs), self.verbose, deadline, self.device, folder, self.scheduler)

    def adopt(self, fit: Fit, *cautions: str) -> Self:
        """Make `fit` this estimator's, and warn of anything that comes with it."""
        self._fit = fit
        for message in cautions:
            warn(message, FitWarning)
        return self

    def fit_rows(self, rows: Rows) -> Self:
        """`fit`, for rows that `spec().read` has checked."""
        fit, cautions = make_fit(self.spec(), rows, self.method, self._run(draw_seed(self.random_state)))
        return self.adopt(fit, *cautions)

    def extend(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        method: str | Method | None = None,
        censored: Any = None,
    ) -> Self:
        """Take as many steps again, from where the chains stopped. After `load`, pass the training rows.

        With `method="nuts"`, Stan carries on from a fast fit's chains, and `convergence()` then says how far
        that fit was from Stan's. Either way, any calibration is undone.
        """
        fit = self.fit_
        fit, cautions = extend_fit(fit, fit.training_rows(X, y, sample_weight, censored), method, self._run(fit.seed))
        return self.adopt(fit, *cautions)

    @property
    def fit_(self) -> Fit:
        """All that was learned, as one frozen value."""
        check_is_fitted(self)
        return replace(self._fit, n_jobs=count_jobs(self.n_jobs))

    @property
    def method_(self) -> Method:
        """The method, with every option as it was chosen."""
        return self.fit_.method

    @property
    def target_name_(self) -> str:
        return ", ".join(self.fit_.target_names)

    @property
    def posterior_(self) -> Posterior:
        """The draws, shaped (chain, draw, parameter), with the facts of the run."""
        return self.fit_.posterior

    @property
    def n_features_in_(self) -> int:
        return len(self.fit_.encoding.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not (schema := self.fit_.encoding.schema).by_name:
            raise AttributeError("The training table had no column names.")
        return np.array([column.name for column in schema.columns], dtype=object)

    @property
    def columns_(self) -> pd.DataFrame:
        """How the fit used each column of its table, or why it did not."""
        return self.fit_.encoding.describe()

    @property
    def stan_fit_(self) -> Any:
        """The cmdstanpy fit, if a CmdStan method ran with `output_dir` set."""
        if (folder := self.fit_.stan_folder) is None or not any(folder.glob("*.csv")):
            raise AttributeError("There is a stan_fit_ only after a CmdStan method has run with output_dir set.")
        return open_fit(folder)

    def log_density(self, X: Any, y: Any, *, censored: Any = None) -> np.ndarray:
        """Each row's log posterior predictive density in y's units. NaN where y is blank.

        It is a log probability for a class, a point mass or a censored value.
        """
        rows = (fit := self.fit_).read(X, y, censored=censored)
        known = predictions.log_likelihood(fit, rows, log_mean_exp, warn=True)
        density = np.full((len(rows) + rows.n_without_target, *known.shape[1:]), np.nan)
        density[rows.positions] = known
        return density

    def sample_predictive(
        self, X: Any, random_state: RandomState = None, *, kind: str = "observation", draws: int | None = None
    ) -> np.ndarray:
        """New observations as (draw, row), or with kind="mean" the functions behind them.

        Row s of the result comes from the same network in every call. A classifier's functions are
        probabilities, as (draw, row, class). `draws` defaults to the posterior's number; more than
        that use its networks again.
        """
        return predictions.sample(self.fit_, X, 0 if kind == "mean" else draw_seed(random_state), kind, draws)

    def sample_prior(
        self,
        X: Any,
        y: Any,
        random_state: RandomState = None,
        *,
        kind: str = "observation",
        draws: int = 200,
        censored: Any = None,
    ) -> np.ndarray:
        """What the model expects before any fit, shaped as `sample_predictive` gives it.

        The prior is set on the scale of y, so y is needed: for its centre, spread and bounds, or for its classes.
        """
        check_count("draws", draws)
        spec, seed = self.spec(), draw_seed(self.random_state if random_state is None else random_state)
        prior = predictions.prior_fit(spec, spec.read(X, y, censored=censored), draws, seed)
        return predictions.sample(prior, X, seed, kind, draws, warn=False)

    def outside_training(self, X: Any) -> pd.Series:
        """For each row, the columns in which it is far outside the training data, or "".

        That means past the training range by half its width, a new category, or a blank where
        there were none. Predictions for such rows are extrapolation.
        """
        encoding, frame = self.fit_.encoding, as_frame(X)
        flags = np.full(len(frame), "", dtype=object)
        for start, cells in self.fit_.chunks(frame, warn=False) if len(frame) else ():
            for column, is_odd in zip(encoding.schema.used, encoding.is_odd(cells).T):
                odd = start + np.flatnonzero(is_odd)
                flags[odd] = np.where(flags[odd] == "", column.name, flags[odd] + "; " + column.name)
        return pd.Series(flags, index=X.index if isinstance(X, pd.DataFrame) else None, name="outside_training")

    def scores(self, X: Any, y: Any, *, censored: Any = None) -> dict[str, float]:
        """Quality on these rows: RMSE, log-likelihood, CRPS, and the 95% intervals' coverage and
        width; or accuracy, log loss, Brier score and calibration error, and for grades the ranked
        probability score. With censored rows there is no RMSE or CRPS."""
        return summarise(predictions.row_scores(fit := self.fit_, fit.read(X, y, censored=censored), warn=True))

    def calibrate(self, X: Any, y: Any, *, censored: Any = None) -> Self:
        """Make intervals and class sets conformal, using rows that the fit has not seen.

        From then on they cover at least the asked-for share of new rows like these, on average,
        whether or not the model is right. Fitting again undoes it. Censored rows are refused.
        """
        return self.adopt(predictions.calibrated(fit := self.fit_, fit.read(X, y, censored=censored)))

    def effect(
        self, X: Any, column: str | int, before: Any, after: Any, prob: float = 0.95
    ) -> pd.Series | pd.DataFrame:
        """The mean change in the prediction over these rows when `column` goes from `before` to `after`.

        It gives the `estimate`, an interval from `lower` to `upper`, and the `probability_positive`. For two
        classes the prediction is the second one's probability; more classes or targets get a row each.
        This describes the model. It is a causal effect only if the data allow that reading.
        """
        predictions.check_interval(self.fit_, prob, "mean")
        return what_if.effect(self.fit_, X, column, before, after, prob)

    def contributions(self, X: Any, of: Any = None) -> pd.DataFrame:
        """Why each row got its prediction: a Shapley value for each column, and the "baseline". They sum to it.

        The baseline is the mean prediction for rows whose columns are drawn, each by itself, from the training
        values. For classes the prediction is a probability: of the class `of`, or else of the second of two,
        or of each row's likeliest. For several targets, `of` picks one. This describes the model, not causes.
        """
        return what_if.contributions(self.fit_, X, of)

    def trace(self, X: Any, y: Any) -> pd.DataFrame:
        """`scores` at each of the `checkpoints` that SVGD was asked to keep."""
        if not (fit := self.fit_).posterior.checkpoints:
            raise ValueError("This fit kept no checkpoints. Fit with method=SVGD(checkpoints=(0, 1000, ...)).")
        rows, by_step = fit.read(X, y), fit.posterior.checkpoints.items()
        scores = {step: summarise(predictions.row_scores(fit.with_draws(draws), rows)) for step, draws in by_step}
        return pd.DataFrame.from_dict(scores, orient="index").rename_axis("step")

    def convergence(self) -> Convergence:
        """The verdict on this fit: whether it has settled, with R-hat and effective sample sizes if it has chains."""
        return self.fit_.convergence()

    def to_datatree(self, X: Any = None, y: Any = None, *, censored: Any = None) -> "DataTree":
        """The fit for ArviZ: its draws and the prior's on the standardised scale, and the sampler's statistics.

        With the training rows at hand (after `load`, pass them) it has the observed data, the log likelihood
        and predictive draws too, in the target's units and as far as their size allows.
        """
        fit = self.fit_
        return for_arviz.to_datatree(fit, fit.rows if X is None else fit.read(X, y, censored=censored))

    def loo(self, X: Any = None, y: Any = None, *, censored: Any = None) -> LeaveOneOut:
        """PSIS leave-one-out, for NUTS and MCLMC fits. After `load`, pass the training rows."""
        return for_arviz.leave_one_out(fit := self.fit_, fit.training_rows(X, y, censored=censored))

    def explain(self, X: Any = None, y: Any = None, *, censored: Any = None, of: str | None = None) -> "Findings":
        """The numbers behind the report, as a mapping of DataFrames; `.plot(name)` draws each.

        They come from the training rows unless you pass others, as you must after `load`. Of several
        targets they describe `of`, or the first.
        """
        from bnnbench.estimators.explaining import explain

        return explain(fit := self.fit_, fit.training_rows(X, y, censored=censored), of=of)

    def report(self, path: PathLike, X: Any = None, y: Any = None, *, censored: Any = None) -> Path:
        """Write one self-contained HTML page about this fit. Pass held-out X and y if you have them."""
        from bnnbench.estimators.explaining import write_report

        return write_report(fit := self.fit_, fit.training_rows(X, y, censored=censored), path)

    def save(self, path: PathLike) -> None:
        """Write the fit to one file, atomically. It holds no pickle, and training rows only with a `stan_file`."""
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__.startswith("bnnbench."))
        write_model(path, kind, self.get_params(deep=False), self.fit_)

    def stan_data(
        self, X: Any, y: Any, X_test: Any = None, sample_weight: Any = None, *, censored: Any = None
    ) -> dict[str, Any]:
        """The data for this estimator's Stan program, encoded by the rows of X. Needs no fit."""
        spec = self.spec()
        prepared = spec.prepare(spec.read(X, y, sample_weight, censored))
        problem, encoding, test = prepared.problem, prepared.encoding, None
        if isinstance(problem.model.family, Several):  # their likelihood's power comes from a pilot fit
            problem = tempered(problem, self._run(draw_seed(self.random_state)))
        coordinates = Coordinates(problem.model, ordered=problem.model.ordered_biases)
        if X_test is not None:
            features = encoding.features(encoding.read(as_frame(X_test)), mark_unknown=True)
            # Only a program of your own reads these targets, to score rows whose targets it is given.
            test = Data(
                features, Target(np.resize(problem.data.target.values[:1], len(features))), np.ones(len(features))
            )
        if spec.program is not None:
            return spec.program.data(problem, coordinates, test)
        return coordinates.data(problem, test, encoding.stand_ins(predictions.STAND_INS))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options. With `deep`, a method's own follow as `method__steps` and so on."""
        options = super().get_params(deep)
        of_method = vars(self.method) if deep and isinstance(self.method, Method) else {}
        return options | {f"method__{name}": value for name, value in of_method.items()}

    def set_params(self, **options: Any) -> Self:
        """Set options. `method__steps` and the like set the method's; under "auto", those of its usual choice."""
        of_method = {
            name.removeprefix("method__"): options.pop(name) for name in list(options) if name.startswith("method__")
        }
        super().set_params(**options)
        if of_method:
            if not isinstance(method := self.method, Method):
                check_choice("method", method, ["auto", *METHODS])
                method = METHODS[method if method != "auto" else "nuts" if self._TASK == "logistic" else "mclmc"]()
            self.method = method.with_options(**of_method)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, scikit-learn's diagram and then the verdict."""
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__() and "text/html" in bundle:
            bundle["text/html"] += self.convergence()._repr_html_()
        return bundle


def log_likelihood_scorer(estimator: Any, X: Any, y: Any) -> float:
    """The mean log predictive density of these rows, for `scoring=` in scikit-learn. It sees through a Pipeline."""
    while hasattr(estimator, "best_estimator_") or hasattr(estimator, "steps"):
        if hasattr(estimator, "steps"):
            X = estimator[:-1].transform(X) if len(estimator.steps) > 1 else X
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator.best_estimator_
    fit = estimator.fit_
    if fit.had_censoring:
        raise ValueError(predictions.NO_CENSORING)
    if fit.labels is not None:  # a class that training lacked costs much, and is no error
        return -float(predictions.row_scores(fit, fit.read(X, y))["log_loss"].mean())
    density = np.maximum(predictions.log_likelihood(fit, fit.read(X, y), log_mean_exp), LEAST_LOG_DENSITY)
    return float(np.nansum(density) / len(density))

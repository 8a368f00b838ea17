"""The base of every estimator: the ways to inspect a fit, and to keep it."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bnnbench.diagnostics import datatree
from bnnbench.diagnostics.convergence import Convergence, assess
from bnnbench.estimators.fitting import PathLike, Rows
from bnnbench.estimators.predicting import Predicting
from bnnbench.stan.run import open_fit

if TYPE_CHECKING:
    from xarray import DataTree

    from bnnbench.report.findings import Findings


class BayesianEstimator(Predicting):
    @property
    def stan_fit_(self) -> Any:
        """The cmdstanpy fit, if a CmdStan method ran with `output_dir` set."""
        folder = getattr(self, "_stan_folder", None)
        if folder is None or not any(folder.glob("*.csv")):
            raise AttributeError("There is a stan_fit_ only after a CmdStan method has run with output_dir set.")
        return open_fit(folder)

    def trace(self, X: Any, y: Any) -> pd.DataFrame:
        """`scores` at each of the `checkpoints` that SVGD was asked to keep."""
        if not self.posterior_.checkpoints:
            raise ValueError("This fit kept no checkpoints. Fit with method=SVGD(checkpoints=(0, 1000, ...)).")
        by_step = {step: self._with_draws(draws).scores(X, y) for step, draws in self.posterior_.checkpoints.items()}
        return pd.DataFrame.from_dict(by_step, orient="index").rename_axis("step")

    def convergence(self) -> Convergence:
        """The verdict on this fit, with R-hat and effective sample sizes if it has chains."""
        return assess(self.posterior_, self._fitted.parameters(), self._watched)

    def to_datatree(self, X: Any = None, y: Any = None) -> "DataTree":
        """The fit for ArviZ, on the standardised scale.

        It has a log_likelihood group when the training rows are at hand (after `load`, pass them)
        and draws times rows is at most 100 million.
        """
        posterior = self.posterior_
        rows = self._rows if X is None else self._read_rows(X, y)
        fits = rows is not None and len(rows.y) * len(posterior.flat) <= datatree.MOST_LOG_LIKELIHOODS
        by_draw = self._log_likelihood(rows, np.transpose).T if rows is not None and fits else None
        features = self._encoding.feature_names
        return datatree.make_datatree(posterior, self._fitted.parameters(), self._watched, features, by_draw)

    def loo(self, X: Any = None, y: Any = None) -> datatree.LeaveOneOut:
        """PSIS leave-one-out, for NUTS and MCLMC fits. After `load`, pass the training rows."""
        rows = self._training_rows(X, y)
        if reason := datatree.why_not_leave_one_out(self.posterior_, rows.weight):
            raise ValueError(f"Leave-one-out does not apply: {reason}. Cross-validate with compare() instead.")
        if len(rows.y) != self.posterior_.facts["rows"]:
            raise ValueError(
                f"Leave-one-out needs the {self.posterior_.facts['rows']:,} training rows, not {len(rows.y):,}."
            )
        return datatree.leave_one_out(self.to_datatree(X, y), rows.y.index.to_numpy())

    def explain(self, X: Any = None, y: Any = None) -> "Findings":
        """The numbers behind the report, as DataFrames; `.plot(name)` draws each.

        They come from the training rows unless you pass others, as you must after `load`.
        """
        from bnnbench.estimators.explaining import explain

        return explain(self, self._training_rows(X, y), X is None)

    def report(self, path: PathLike, X: Any = None, y: Any = None) -> Path:
        """Write one self-contained HTML page about this fit. X and y are as for `explain`."""
        from bnnbench.report.pages import write_fit_page

        return write_fit_page(self.explain(X, y), path)

    def save(self, path: PathLike) -> None:
        """Write the fit to one file, atomically. It holds no training rows and no pickle."""
        from bnnbench.estimators.saving import save

        check_is_fitted(self)
        save(self, path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, scikit-learn's diagram and then the verdict."""
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__() and "text/html" in bundle:
            bundle["text/html"] += self.convergence()._repr_html_()
        return bundle

    def _training_rows(self, X: Any, y: Any) -> Rows:
        check_is_fitted(self)
        if X is not None:
            return self._read_rows(X, y)
        if self._rows is None:
            raise ValueError("A saved or pickled model holds no training rows. Pass them as X and y.")
        return self._rows

    def _with_draws(self, draws: np.ndarray) -> Self:
        other = copy.copy(self)
        fitted: Any = self._fitted
        other._fitted, other._conformity = (
            replace(fitted, posterior=replace(fitted.posterior, draws=draws)),
            np.empty(0),
        )
        return other

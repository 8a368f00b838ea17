"""The part of every estimator that learns: from a table to a posterior."""

import os
import tempfile
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from bnnbench.diagnostics.watched import evenly_spaced, watch
from bnnbench.inference.choose import choose_method, fit_posterior
from bnnbench.inference.own_program import Program, fit_program, program_data
from bnnbench.inference.protocol import Method, Run
from bnnbench.model.arrays import arrays_on
from bnnbench.model.fitted import Fitted, FittedNetwork
from bnnbench.model.network import Network, Problem
from bnnbench.runtime.errors import FitWarning, check_count, check_positive
from bnnbench.runtime.workers import count_jobs
from bnnbench.stan.coordinates import Coordinates
from bnnbench.tables.encoding import Encoding
from bnnbench.tables.frames import as_column, as_frame, check_aligned
from bnnbench.tables.roles import FREE_TEXT, IDENTIFIER
from bnnbench.tables.schema import ColumnKeys, Overrules
from bnnbench.tables.targets import read_weights

RandomState = int | np.random.RandomState | np.random.Generator | None
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Rows:
    """The rows that count: those with a target and some weight. The index is their position in X."""

    frame: pd.DataFrame
    y: pd.Series
    weight: np.ndarray
    n_without_target: int

    def take(self, chosen: np.ndarray) -> "Rows":
        return replace(self, frame=self.frame.iloc[chosen], y=self.y.iloc[chosen], weight=self.weight[chosen])


def draw_seed(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_count("random_state", random_state, least=0)
    return int(random_state)


class Fitting(BaseEstimator):
    hidden: Any
    activation: str
    prior: str
    ordered_biases: bool
    method: str | Method
    drop: ColumnKeys | None
    categorical: ColumnKeys | None
    keep: ColumnKeys | None
    scaling: str
    random_state: RandomState
    n_jobs: int | None
    verbose: bool | None
    time_limit: float | None
    device: str
    stan_file: PathLike | None
    output_dir: PathLike | None

    _fitted: Fitted
    _rows: Rows | None
    _target: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table X (a DataFrame or an array) and its target y.

        `sample_weight` is each row's repeat count. Rows with no target are dropped. If the fit
        fails, the estimator stays as it was.
        """
        began = time.time()
        if self.time_limit is not None:
            check_positive("time_limit", self.time_limit)
        arrays_on(self.device)  # so that a bad device fails now
        run = Run(
            draw_seed(self.random_state),
            count_jobs(self.n_jobs),
            self.verbose,
            self.time_limit and began + self.time_limit,
            self.device,
        )
        rows = self._read_rows(X, y, sample_weight)
        program = None if self.stan_file is None else Program.read(self.stan_file)
        encoding, target, problem = self._prepare(rows, program)
        method = choose_method(self.method, problem, own_program=program is not None)
        if self.output_dir is not None:
            Path(self.output_dir).mkdir(parents=True, exist_ok=True)
            run = replace(
                run,
                output_dir=Path(tempfile.mkdtemp(prefix=f"{method.name}-", dir=self.output_dir)).resolve(),
            )

        fitted: Any
        if program is None:
            fitted = FittedNetwork(problem.network, fit_posterior(method, problem, run))
        else:
            fitted = fit_program(program, method, problem, run)
        cautions = self._cautions(fitted, problem)
        facts = {
            **fitted.posterior.facts,
            "rows": problem.n_rows,
            "rows without a target": rows.n_without_target,
        }
        facts["seconds"] = time.time() - began - facts.get("compile seconds", 0)
        notes = (*fitted.posterior.notes, *cautions)
        fitted = replace(fitted, posterior=replace(fitted.posterior, notes=notes, facts=facts))

        self._watched = watch(fitted, problem.x, rows.y.index.to_numpy())
        self._fitted, self._encoding, self._target, self._rows = fitted, encoding, target, rows
        self._stan_folder, self._conformity = run.output_dir, np.empty(0)
        self.method_, self.target_name_ = method, str("y" if rows.y.name is None else rows.y.name)
        for message in (
            *_set_aside(encoding, rows),
            *fitted.posterior.remarks[: fitted.posterior.cut_short],
            *cautions,
        ):
            warnings.warn(message, FitWarning, stacklevel=2)
        return self

    def stan_data(self, X: Any, y: Any, X_test: Any = None, sample_weight: Any = None) -> dict[str, Any]:
        """The data for this estimator's Stan program, standardised by the rows of X. Needs no fit."""
        program = None if self.stan_file is None else Program.read(self.stan_file)
        encoding, _, problem = self._prepare(self._read_rows(X, y, sample_weight), program)
        x_test = problem.x[:0] if X_test is None else encoding.encode(as_frame(X_test))[0]
        coordinates = Coordinates(problem.network, ordered=problem.network.ordered_biases)
        if program is None:
            return coordinates.data(problem, x_test)
        return program_data(program, problem, coordinates, x_test, np.zeros(len(x_test)))

    def _read_rows(self, X: Any, y: Any, sample_weight: Any = None, least: int = 2) -> Rows:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        check_aligned(X, y, "y")
        check_aligned(X, sample_weight, "sample_weight")
        frame = as_frame(X)
        column, weight = as_column(y, len(frame)), read_weights(sample_weight, len(frame))
        if getattr(y, "ndim", 1) == 2:
            message = "A column-vector y was passed when a 1d array was expected. It was flattened."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        column, has_target = self._read_target(column)
        counts = has_target & (weight > 0)
        if counts.sum() < least:
            raise ValueError(f"This needs at least {least} rows with a target, but found {counts.sum()} sample(s).")
        # Copies, so that later changes to the user's arrays do not reach the model.
        return Rows(frame[counts].copy(), column[counts].copy(), weight[counts], int((~has_target).sum()))

    def _prepare(self, rows: Rows, program: Program | None) -> tuple[Encoding, Any, Problem]:
        target = self._learn_target(rows, program)
        encoding = Encoding.learn(rows.frame, rows.weight, self._overrules(), self.scaling)
        x, y = encoding.encode(rows.frame)[0], target.encode(rows.y)
        return encoding, target, Problem(self._make_network(x, y, target), x, y, rows.weight)

    def _overrules(self) -> Overrules:
        return Overrules(self.drop, self.categorical, self.keep)

    def _cautions(self, fitted: Fitted, problem: Problem) -> tuple[str, ...]:
        if self._share_explained(fitted, problem.rows(evenly_spaced(problem.n_rows, 1000))) >= 0.02:
            return ()
        return (
            "The fit is no better than a constant, even on its training rows. The columns may say nothing about "
            "the target; otherwise try prior='hierarchical', fewer layers or another method.",
        )

    def _read_target(self, y: pd.Series) -> tuple[pd.Series, np.ndarray]:
        """The target's values, and which rows have one."""
        raise NotImplementedError

    def _learn_target(self, rows: Rows, program: Program | None) -> Any:
        raise NotImplementedError

    def _make_network(self, x: np.ndarray, y: np.ndarray, target: Any) -> Network:
        raise NotImplementedError

    def _share_explained(self, fitted: Fitted, problem: Problem) -> float:
        """How much of the best constant's loss the fit removes on these rows."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved file, a pickle holds no training rows, unless the user's program needs them."""
        state = super().__getstate__()
        return {**state, "_rows": None} if isinstance(state.get("_fitted"), FittedNetwork) else state


def _set_aside(encoding: Encoding, rows: Rows) -> list[str]:
    messages = []
    if left := [f"{c.name!r} ({c.role})" for c in encoding.schema.columns if c.role in (IDENTIFIER, FREE_TEXT)]:
        messages.append(f"Left out: {', '.join(left)}. To use one, name it in keep or categorical.")
    if rows.n_without_target:
        messages.append(f"Dropped {rows.n_without_target:,} row(s) with no target.")
    return messages

"""A finished fit: all that an estimator learned, as one frozen value, and its predictive distribution for any table."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bnnbench.diagnostics.convergence import AgainstStan, Convergence, assess
from bnnbench.diagnostics.verdict import Settings
from bnnbench.diagnostics.watched import Watched
from bnnbench.estimators.fingerprint import Fingerprint, row_hashes
from bnnbench.estimators.rows import Rows, read_rows
from bnnbench.estimators.spec import number_target
from bnnbench.features.encoding import Encoding
from bnnbench.inference.protocol import Method
from bnnbench.model.data import Target
from bnnbench.model.families.family import NumberFamily
from bnnbench.model.families.grades import Grades
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.families.several import Several
from bnnbench.model.fitted import Fitted, FittedModel
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import Mixture
from bnnbench.runtime import errors
from bnnbench.tables.frames import as_frame
from bnnbench.tables.targets import ClassTarget

M = TypeVar("M", bound=Mixture)

_CHUNK_CELLS = 2_000_000  # read and encoded at once
_NAMED_COLUMNS = 5


@dataclass(frozen=True)
class Fit:
    encoding: Encoding
    labels: ClassTarget | None  # for a classifier
    target_names: tuple[str, ...]
    fitted: Fitted
    method: Method  # as it ran
    watched: Watched
    training: Fingerprint
    seed: int = 0
    suits_stan: bool = True
    last_event: float | None = None  # if some rows were censored on the right: the greatest value that was observed
    had_censoring: bool = False  # on either side
    against_stan: AgainstStan | None = None
    conformity: np.ndarray = field(default_factory=lambda: np.empty(0))  # `calibrate`'s scores, sorted
    # These three belong to the process, and are not saved.
    rows: Rows | None = None
    stan_folder: Path | None = None
    n_jobs: int = 1

    @property
    def posterior(self) -> Posterior:
        return self.fitted.posterior

    @property
    def scales(self) -> list[TargetScale]:
        """Each numeric target's."""
        family = self.fitted.model.family
        parts = family.parts if isinstance(family, Several) else [family]
        return [part.scale for part in parts if isinstance(part, NumberFamily)]

    @property
    def order(self) -> list[Any] | None:
        """The classes, if they are grades."""
        return list(self.labels.classes) if self.labels and isinstance(self.fitted.model.family, Grades) else None

    def with_draws(self, draws: np.ndarray) -> "Fit":
        fitted = replace(self.fitted, posterior=replace(self.posterior, draws=draws))  # type: ignore[type-var]
        return replace(self, fitted=fitted, conformity=np.empty(0))

    def convergence(self) -> Convergence:
        is_own = not isinstance(self.fitted, FittedModel)
        settings = Settings(vars(self.method), self.fitted.model.prior_name, is_own, self.suits_stan)
        return assess(self.posterior, self.fitted.parameters(), self.watched, settings, self.against_stan)

    def in_training_order(self, y: Any) -> Any:
        """Several targets are matched by name, if they have the training targets' names."""
        names = list(self.target_names)
        has_names = isinstance(y, pd.DataFrame) and len(names) > 1 and set(names) <= set(map(str, y.columns))
        return y.rename(columns=str)[names] if has_names else y

    def read(self, X: Any, y: Any, sample_weight: Any = None, censored: Any = None) -> Rows:
        """Rows to score."""
        rows = read_rows(
            X, self.in_training_order(y), sample_weight, censored, are_labels=self.labels is not None, least=1
        )
        if rows.y.shape[1] != len(self.target_names):
            raise ValueError(f"The model has {len(self.target_names)} target(s), but y has {rows.y.shape[1]}.")
        return rows

    def training_rows(self, X: Any, y: Any, sample_weight: Any = None, censored: Any = None) -> Rows:
        """Those given, or else those that the fit still has."""
        if X is not None:
            return self.read(X, y, sample_weight, censored)
        if self.rows is None:
            raise ValueError("A saved or pickled model holds no training rows. Pass them as X and y.")
        return self.rows

    def target_of(self, rows: Rows) -> Target:
        if self.labels is not None:
            return Target(self.labels.encode(rows.first_y))
        family = self.fitted.model.family
        noise = family.parts[0] if isinstance(family, Several) else family
        assert isinstance(noise, NumberFamily)
        if rows.censored is not None and not noise.takes_censoring and isinstance(self.fitted, FittedModel):
            raise ValueError(f"noise={noise.name!r} cannot score censored rows.")
        return number_target(rows, type(noise), noise.scale.transform)

    def hashes(self, rows: Rows) -> np.ndarray:
        return row_hashes(self.encoding.read(rows.frame), self.target_of(rows))

    def chunks(self, X: Any, warn: bool = True) -> Iterator[tuple[int, np.ndarray]]:
        """The first row and the cells of each piece of X."""
        frame = as_frame(X)
        if frame.empty:
            raise ValueError("X has no rows (0 sample(s)), so there is nothing to predict.")
        size, odd = max(1, _CHUNK_CELLS // self.encoding.width), Counter[str]()
        for start in range(0, len(frame), size):
            cells = self.encoding.read(frame.iloc[start : start + size])
            counts = self.encoding.is_odd(cells).sum(axis=0) if warn else ()
            odd.update({column.name: int(count) for column, count in zip(self.encoding.schema.used, counts) if count})
            yield start, cells
        if odd:
            listed = ", ".join(f"{name!r} ({count:,})" for name, count in list(odd.items())[:_NAMED_COLUMNS])
            message = f"Rows lie far outside the training data in {listed}{', ...' * (len(odd) > _NAMED_COLUMNS)}."
            errors.warn(f"{message} outside_training(X) marks them.", errors.ExtrapolationWarning)

    def by_row(
        self, X: Any, use: Callable[[M, slice], np.ndarray], warn: bool = True, as_trained: bool = False
    ) -> np.ndarray:
        """`use(mixture, rows)` for each block of X, joined along the first axis.

        `as_trained` codes a blank as the likelihood did, and not as unknown.
        """
        parts = []
        for start, cells in self.chunks(X, warn):
            parts += self.by_block(cells, use, start, as_trained)
        return np.concatenate(parts)

    def by_block(
        self, cells: np.ndarray, use: Callable[[M, slice], np.ndarray], start: int = 0, as_trained: bool = False
    ) -> list[np.ndarray]:
        def shifted(mixture: Any, rows: slice) -> np.ndarray:
            return use(mixture, slice(start + rows.start, start + rows.stop))

        return self.fitted.map_mixtures(
            self.encoding.features(cells, mark_unknown=not as_trained), shifted, self.n_jobs
        )

    def conformal_limit(self, prob: float) -> np.ndarray:
        """One for each target, if there are several. Their blanks' scores are NaN, and sort last."""
        counts = (~np.isnan(self.conformity)).sum(axis=0)
        ranks = np.ceil(np.round((counts + 1) * prob, 9)).astype(int)
        if (ranks > counts).any():
            needed = int(np.ceil(round(prob / (1 - prob), 9)))
            raise ValueError(f"prob={prob} needs {needed} calibration rows, and there were {counts.min()}.")
        return np.take_along_axis(self.conformity, np.asarray(ranks - 1)[None], axis=0)[0]

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved file, a pickle holds no training rows, unless the user's program needs them."""
        return {**vars(self), "rows": None} if isinstance(self.fitted, FittedModel) else vars(self)

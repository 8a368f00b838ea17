"""A whole table's features. Reading gives (row, column) cells as floats, and coding turns those into features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from bnnbench.features.categories import Category
from bnnbench.features.coder import Coded, Coder
from bnnbench.features.codes import MOST_LEVELS
from bnnbench.features.exposure import Exposure, read_exposure
from bnnbench.features.numbers import Number, Straight
from bnnbench.features.plain import Plain
from bnnbench.model.data import Features, Inputs, Lookups, Target
from bnnbench.model.shapley import Owners
from bnnbench.model.unknown import StandIns
from bnnbench.tables.columns import Column
from bnnbench.tables.roles import CATEGORY, NUMBER
from bnnbench.tables.schema import Overrules, Schema, find_columns

MOST_FEATURES, MOST_CELLS = 20_000, 1_000_000_000
PLAIN_LEVELS = 100  # in plain features, rarer ones share an indicator
# "columns" and "shared" are plain. "network" and "regression" are robust, and need a scale for each column.
PLAIN_STYLES = ("columns", "shared")
_MOST_KNOTTED = 120  # numeric columns. With more, knots cost more time than they repay.
_USUAL_ROWS, _USUAL_SAMPLE = 60, 6000
_UNLEARNED = Plain(*np.empty((3, 0)))


@dataclass(frozen=True)
class Encoding:
    schema: Schema
    coders: tuple[Coder, ...]  # one for each used column
    has_linear: bool = False  # whether there are features for a linear term
    # (row, column): each column's quantiles, in order. They stand for the training rows in `contributions`.
    usual: np.ndarray | None = None

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        weight: np.ndarray,
        overrules: Overrules,
        style: str = "columns",
        exposure: str | int | None = None,
        target: Target | None = None,
    ) -> tuple["Encoding", np.ndarray]:
        """The encoding, and the table's cells. A network's needs the `target`, to tell codes from measurements."""
        _check_size(*frame.shape)
        is_plain = style in PLAIN_STYLES
        schema, exposed = _learn_schema(frame, overrules, PLAIN_LEVELS if is_plain else MOST_LEVELS, exposure)
        if is_plain:
            _check_size(len(frame), sum(len(column.categories) or 1 for column in schema.used))
        # Reading needs only to know which column is the exposure.
        cells = cls(schema, tuple(Exposure() if own is exposed else _UNLEARNED for own in schema.used)).read(frame)
        numeric = [column for column in schema.used if column.role != CATEGORY and column is not exposed]
        n_knots = _count_knots(weight.sum()) if len(numeric) <= _MOST_KNOTTED else 0
        widest = max((column.high - column.low for column in numeric if column.role == NUMBER), default=0)
        response = np.empty(0) if target is None or style != "network" else target.response

        def coder(column: Column, own: np.ndarray) -> Coder:
            if column is exposed:
                return Exposure()
            if is_plain:
                plain = Plain.learn(column, own, weight)
                return plain.on_scale(widest) if style == "shared" and column.role == NUMBER and widest else plain
            if column.role == CATEGORY:
                return Category.learn(column, own, weight)
            return (
                Number.learn(column, own, weight, n_knots, response)
                if style == "network"
                else Straight.learn(column, own, weight)
            )

        coders = tuple(map(coder, schema.used, cells.T))
        return cls(schema, coders, style == "network", _quantiles(cells, weight)), cells

    @cached_property
    def pairs(self) -> list[tuple[Column, Coder]]:
        return list(zip(self.schema.used, self.coders, strict=True))

    @cached_property
    def feature_names(self) -> list[str]:
        """Of `Features.x`."""
        looked_up = [
            f"{column.name}={column.categories[place]}"
            if column.role == CATEGORY
            else f"{column.name} (bend {place + 1})"
            for column, coder in self.pairs
            if coder.lookup is not None
            for place in range(coder.lookup.shape[1])
        ]
        return [*looked_up, *(name for column, coder in self.pairs for name in coder.names(column))]

    @property
    def factors(self) -> list[tuple[int, float]]:
        """The number of levels, and their typical spread, of each column in `Features.level`."""
        return [coder.levels for coder in self.coders if coder.levels is not None]

    @cached_property
    def width(self) -> int:
        """About how many values a row takes as features."""
        return 3 * sum(len(coder.names(column)) + 1 for column, coder in self.pairs)

    @cached_property
    def owners(self) -> Owners:
        parts = self.code(self.usual_cells(1))
        places = np.arange(len(parts))
        looked_up = np.repeat(places, [0 if own.lookup is None else own.lookup.shape[1] for own in self.coders])
        x, x_linear = (np.repeat(places, [len(getattr(part, name)) for part in parts]) for name in ("x", "x_linear"))
        exposure = next((place for place, part in enumerate(parts) if part.exposure is not None), None)
        level = places[[part.level is not None for part in parts]]
        return Owners(len(parts), np.append(looked_up, x), np.append(looked_up, x_linear), level, exposure)

    def describe(self) -> pd.DataFrame:
        coders = {column.name: coder for column, coder in self.pairs}
        described = [
            (column.name, "exposure", "exposure")
            if isinstance(coder := coders.get(column.name), Exposure)
            else (column.name, column.role, "; ".join([column.describe(), *(coder.describe() if coder else ())]))
            for column in self.schema.columns
        ]
        return pd.DataFrame(described, columns=["column", "role", "use"]).set_index("column")

    def read(self, frame: pd.DataFrame) -> np.ndarray:
        _check_size(len(frame), len(self.coders))
        cells = np.empty((len(frame), len(self.coders)), order="F")
        for place, own in enumerate(self.schema.select(frame)):
            cells[:, place] = self.read_column(place, own)
        return cells

    def read_column(self, place: int, cells: pd.Series) -> np.ndarray:
        column, coder = self.pairs[place]
        if isinstance(coder, Exposure):
            return read_exposure(column, cells)
        return column.codes(cells) if column.role == CATEGORY else column.read(cells)

    def is_odd(self, cells: np.ndarray) -> np.ndarray:
        """Which cells are unlike the training data."""
        return np.column_stack([coder.is_odd(column, own) for (column, coder), own in zip(self.pairs, cells.T)])

    def usual_cells(self, count: int) -> np.ndarray:
        """Rows whose columns each follow the training rows', independently. A file in format 1 has only means."""
        random = np.random.default_rng(1)
        shares = [(random.permutation(count) + 0.5) / count for _ in self.coders]
        if self.usual is None:
            return _stacked([coder.stand_ins(column, own, random) for (column, coder), own in zip(self.pairs, shares)])
        return _stacked([own[(share * len(own)).astype(int)] for own, share in zip(self.usual.T, shares)])

    def features(self, cells: np.ndarray, *, mark_unknown: bool = False) -> Features:
        """To predict, mark the unknown cells: their features are NaN, and each draw has its `stand_ins` for them."""
        return self.assemble(self.code(cells, mark_unknown=mark_unknown))

    def code(self, cells: np.ndarray, *, mark_unknown: bool = False) -> list[Coded]:
        return [self.code_column(place, own, mark_unknown=mark_unknown) for place, own in enumerate(cells.T)]

    def code_column(self, place: int, cells: np.ndarray, *, mark_unknown: bool = False) -> Coded:
        column, coder = self.pairs[place]
        coded = coder.code(column, cells)
        if mark_unknown and (is_unknown := coder.is_unknown(column, cells)).any():
            _mark(coded, is_unknown)
        return coded

    def assemble(self, parts: list[Coded]) -> Features:
        lookups = None
        if positions := [part.position for part in parts if part.position is not None]:
            position = _stacked(positions)
            knot = np.nan_to_num(position).astype(np.int32)
            lookups = Lookups(tuple(own.lookup for own in self.coders if own.lookup is not None), knot, position - knot)
        level = None
        if levels := [part.level for part in parts if part.level is not None]:
            first_levels = np.cumsum([0, *(count for count, _ in self.factors)])[:-1]
            level = np.where((own_level := np.column_stack(levels)) < 0, -1, own_level + first_levels)
        x, x_linear = ([values for part in parts for values in getattr(part, name)] for name in ("x", "x_linear"))
        has_linear = self.has_linear and (x_linear or lookups)
        n_rows = len((x or positions)[0])
        return Features(
            Inputs(_stacked(x, n_rows), lookups),
            Inputs(_stacked(x_linear, n_rows), lookups) if has_linear else None,
            level,
            next((part.exposure for part in parts if part.exposure is not None), None),
        )

    def stand_ins(self, n_draws: int) -> StandIns:
        """The same in every call. Each column's are evenly spread over the draws, in an order of its own."""
        random = np.random.default_rng(0)
        shares = [(random.permutation(n_draws) + 0.5) / n_draws for _ in self.coders]
        cells = [coder.stand_ins(column, own, random) for (column, coder), own in zip(self.pairs, shares)]
        features = self.features(_stacked(cells))
        x, start = features.x.matrix, 0
        for coder, own in zip(self.coders, shares):
            if coder.lookup is not None:
                span = slice(start, start := start + coder.lookup.shape[1])
                x[:, span] = coder.lookup_stand_ins(x[:, span], own, random)
        x_linear = features.x_linear and np.hstack([x[:, :start], features.x_linear.values])
        scores = [special.ndtri(own) for coder, own in zip(self.coders, shares) if coder.levels is not None]
        return StandIns(x, x_linear, _stacked(scores, n_draws))  # type: ignore[arg-type]


def _count_knots(n_rows: float) -> int:
    """Pieces between a column's knots."""
    return int(np.clip(np.sqrt(n_rows) / 2, 4, 24))


def _learn_schema(
    frame: pd.DataFrame, overrules: Overrules, most_levels: int, exposure: str | int | None
) -> tuple[Schema, Column | None]:
    """The exposure is read as a number whatever it looks like, even if it is the same in every training row."""
    if exposure is None:
        return Schema.learn(frame, overrules, most_levels), None
    (name,), dropped = find_columns(frame, [exposure]), find_columns(frame, overrules.drop)
    if name in dropped | find_columns(frame, overrules.categorical):
        raise ValueError(f"Column {name!r} is the exposure, so it cannot be in drop or categorical.")
    schema = Schema.learn(frame, replace(overrules, drop=[*dropped, name]), most_levels)
    place = [column.name for column in schema.columns].index(name)
    values = read_exposure(Column(name, NUMBER), frame.iloc[:, place])
    schema.columns[place] = Column(name, NUMBER, float(values.min()), float(values.max()))
    return schema, schema.columns[place]


def _quantiles(cells: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each column's, with blanks last. They are real cells, so that a code or a level stays one."""
    some = np.searchsorted(weight.cumsum(), (np.arange(_USUAL_SAMPLE) + 0.5) / _USUAL_SAMPLE * weight.sum())
    return np.sort(cells[some], axis=0)[_USUAL_SAMPLE // _USUAL_ROWS // 2 :: _USUAL_SAMPLE // _USUAL_ROWS]


def _stacked(columns: list[np.ndarray], n_rows: int = 0) -> np.ndarray:
    """As (row, column). It copies whole columns, which is several times quicker than filling rows."""
    return np.array(columns, float).T if columns else np.empty((n_rows, 0))


def _mark(part: Coded, is_unknown: np.ndarray) -> None:
    part.x, part.x_linear = ([np.where(is_unknown, np.nan, own) for own in some] for some in (part.x, part.x_linear))
    if part.position is not None:
        part.position = np.where(is_unknown, np.nan, part.position)
    if part.level is not None:
        part.level = np.where(is_unknown, -1, part.level)


def _check_size(n_rows: int, n_features: int) -> None:
    if n_features > MOST_FEATURES or n_rows * n_features > MOST_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {n_features:,} features are past the limits of {MOST_FEATURES:,} features and "
            f"{MOST_CELLS:,} cells. Leave out some columns or rows."
        )

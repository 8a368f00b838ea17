"""What training decided about a table's columns, and finding them again in another table."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from bnnbench.runtime.errors import suggest
from bnnbench.tables.columns import Column
from bnnbench.tables.frames import has_names, is_array
from bnnbench.tables.names import match_name
from bnnbench.tables.roles import DROPPED, IDENTIFIER, role_of

ColumnKeys = Sequence[str | int]  # names, or positions from 0


def find_columns(frame: pd.DataFrame, keys: ColumnKeys | str | None) -> set[str]:
    names, found = list(map(str, frame.columns)), set()
    for key in [keys] if isinstance(keys, str) else () if keys is None else keys:
        name = str(tuple(key) if isinstance(key, list) else key)  # saving turns a two-level name into a list
        if name in names:
            found.add(name)
        elif isinstance(key, int | np.integer) and 0 <= key < len(names):
            found.add(names[key])
        else:
            raise ValueError(f"There is no column {key!r}. {suggest(key, names)}")
    return found


@dataclass(frozen=True)
class Overrules:
    """The user's word on some columns."""

    drop: ColumnKeys | None = None
    categorical: ColumnKeys | None = None
    keep: ColumnKeys | None = None


def decide_roles(frame: pd.DataFrame, overrules: Overrules) -> dict[str, str]:
    dropped, as_categories, kept = (find_columns(frame, keys) for keys in vars(overrules).values())
    roles, named = dict.fromkeys(dropped, DROPPED), has_names(frame)
    for key, cells in frame.items():
        # An array of numbers was built to be used, and so was a table's only column.
        is_meant = cells.dtype.kind in "iuf" and (not named or frame.shape[1] - len(dropped) == 1)
        if (name := str(key)) not in dropped:
            roles[name] = role_of(cells, name, categorical=name in as_categories, keep=name in kept or is_meant)
    return roles


@dataclass(frozen=True)
class Schema:
    columns: list[Column]
    by_name: bool  # whether the training table had column names to match

    @classmethod
    def learn(cls, frame: pd.DataFrame, overrules: Overrules, most_levels: int) -> "Schema":
        """A category's levels past the commonest `most_levels` are pooled."""
        roles = decide_roles(frame, overrules)
        columns = [Column.learn(cells, str(key), roles[str(key)], most_levels) for key, cells in frame.items()]
        if not any(column.is_used for column in columns):
            reasons = ", ".join(f"{column.name!r} ({column.role})" for column in columns[:8])
            hint = " To use an identifier, name it in keep." if IDENTIFIER in roles.values() else ""
            raise ValueError(f"No column can be learned from: {reasons}.{hint}")
        return cls(columns, has_names(frame))

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    def select(self, frame: pd.DataFrame) -> list[pd.Series]:
        """The cells of each used column: by name where both tables have names, else by position."""
        given = {str(key): cells for key, cells in frame.items()}
        if not is_array(frame) and self._goes_by_name(list(given), has_names(frame)):
            return [given[self._name_among(given, column.name)] for column in self.used]
        if frame.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {frame.shape[1]} features, but bnnbench is expecting {len(self.columns)} features as input."
            )
        return [cells for column, cells in zip(self.columns, given.values()) if column.is_used]

    def _goes_by_name(self, names: list[str], are_chosen: bool) -> bool:
        """0, 1, 2 may be names, or just pandas's numbering of an array."""
        own = {column.name for column in self.columns}
        if are_chosen:
            return self.by_name or not own.isdisjoint(names)
        if not self.by_name:
            return False
        return (own if len(names) == len(own) else {column.name for column in self.used}) <= set(names)

    def _name_among(self, names: Collection[str], wanted: str) -> str:
        name = wanted if wanted in names else match_name(wanted, self._unmatched(names))
        if name is None:
            nearest = get_close_matches(wanted, self._unmatched(names), n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise ValueError(f"The model needs column {wanted!r}, which is missing.{hint}")
        return name

    def _unmatched(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names) - {column.name for column in self.columns})

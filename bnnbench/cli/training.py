"""From a file and the command line's options to X, y and an estimator."""

import ast
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from bnnbench.cli.options import split_list
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.classifier import BayesianLogisticRegression, BNNClassifier
from bnnbench.estimators.regressor import BNNRegressor
from bnnbench.inference.choose import METHODS
from bnnbench.inference.protocol import Method
from bnnbench.runtime.errors import check_choice, suggest
from bnnbench.tables.names import match_name
from bnnbench.tables.reading import read_table
from bnnbench.tables.schema import Schema
from bnnbench.tables.targets import infer_task, read_labels, read_numbers


def schema_of(model: Any) -> Schema:
    return model._encoding.schema


def find_column(name: str, frame: pd.DataFrame) -> str:
    if (found := match_name(name, frame.columns)) is None:
        hint = suggest(name, frame.columns)
        if name.isdecimal() and (name == "0" or "1" not in frame.columns):
            hint = "Columns count from 1, with --no-header if the file's first row is data."
        raise ValueError(f"There is no column {name!r}. {hint}")
    return found


def find_listed(lists: tuple[str, ...], frame: pd.DataFrame) -> list[str]:
    """Columns given as COL,COL or by repeating the option. A name may itself hold a comma."""
    names = [name for text in lists for name in ([text] if match_name(text, frame.columns) else split_list(text))]
    return [find_column(name, frame) for name in names]


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    y: pd.Series
    task: str
    why: str  # that task
    options: dict[str, Any]  # for the estimator
    decimal_marks: dict[str, str]

    @classmethod
    def read(
        cls, table: Path, target: str, header: bool, sheet: str | None, task: str | None, **options: Any
    ) -> "Training":
        read = read_table(table, header=header, sheet=sheet, wanted=[target] if header else [])
        frame = read.values
        target = find_column(target, frame)
        if frame.columns.has_duplicates:
            raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
        for option in ("drop", "categorical", "keep"):
            options[option] = find_listed(options[option], frame) or None
            if target in (options[option] or ()):
                raise ValueError(f"{target!r} is the target, so it cannot be in --{option}. --task sets its type.")
        if task or options["model"] == "logistic":
            task, why = task or "classification", "as asked"
        else:
            task, why = infer_task(frame[target])
        y = pd.Series(read_numbers(frame[target]), name=target) if task == "regression" else read_labels(frame[target])
        return cls(frame.drop(columns=target), y, task, why, options, read.decimal_marks)

    def estimator(self, **more: Any) -> BayesianEstimator:
        options = {name: value for name, value in (self.options | more).items() if value is not None}
        is_logistic = options.pop("model") == "logistic"
        if is_logistic and self.task == "regression":
            raise ValueError("Logistic regression predicts classes, so it cannot take --task regression.")
        estimator = (
            BayesianLogisticRegression if is_logistic else BNNRegressor if self.task == "regression" else BNNClassifier
        )()
        for name in options.keys() - estimator.get_params().keys():
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {type(estimator).__name__}.")
        return estimator.set_params(**options)


def parse_method(name: str, settings: tuple[str, ...]) -> str | Method:
    """A method by name, with options given as NAME=VALUE."""
    check_choice("method", name, ["auto", *METHODS])
    if not settings:
        return name
    if name == "auto":
        raise ValueError("--method-option needs a --method, since each method has its own options.")
    options = {}
    for key, _, value in (setting.partition("=") for setting in settings):
        check_choice(
            f"option of {name}",
            key := key.replace("-", "_"),
            [option.name for option in fields(METHODS[name])],
        )
        try:
            options[key] = ast.literal_eval(value)
        except (ValueError, SyntaxError):
            options[key] = value
    return METHODS[name](**options)

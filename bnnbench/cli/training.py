"""From a file and the command line's options to X, y and an estimator."""

import ast
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from bnnbench.cli.options import parse_numbers, split_list
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.classifier import BayesianLogisticRegression, BNNClassifier
from bnnbench.estimators.regressor import BNNRegressor
from bnnbench.estimators.rows import Rows
from bnnbench.inference.choose import METHODS
from bnnbench.inference.protocol import Method
from bnnbench.runtime.errors import check_choice, suggest
from bnnbench.tables.cells import as_labels, as_numbers, first_of
from bnnbench.tables.names import match_name
from bnnbench.tables.reading import read_table
from bnnbench.tables.schema import Schema
from bnnbench.tables.targets import infer_task, read_labels, read_numbers

_IS_CENSORED = {"0": True, "false": True, "no": True, "1": False, "true": False, "yes": False}


def schema_of(model: Any) -> Schema:
    return model.fit_.encoding.schema


def was_numbered(model: Any) -> bool:
    """Whether its table had no header."""
    names = [*(column.name for column in schema_of(model).columns), *model.fit_.target_names]
    # A column that said which rows were censored is missing from among them.
    return set(names) <= {str(number + 1) for number in range(len(names) + model.fit_.had_censoring)}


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


def read_censoring(frame: pd.DataFrame, censored: str | None, event: str | None) -> tuple[str | None, pd.Series | None]:
    """The column that says which rows are censored, and that in the words that `fit` takes."""
    if censored and event:
        raise ValueError("Give --censored or --event, not both.")
    if not event:
        return censored and (name := find_column(censored, frame)), frame[name] if censored else None
    cells = frame[name := find_column(event, frame)]
    is_censored = as_labels(cells).str.lower().map(_IS_CENSORED)
    if (is_odd := (is_censored.isna() & as_labels(cells).notna()).to_numpy()).any():
        raise ValueError(
            f"--event takes 1 or true for an event, and 0 or false for none, "
            f"but {name!r} has {first_of(cells, is_odd)}."
        )
    return name, is_censored


def read_targets(frame: pd.DataFrame, names: list[str], are_labels: bool) -> pd.Series | pd.DataFrame:
    if are_labels:
        return read_labels(frame[names[0]])
    numbers = pd.DataFrame({name: read_numbers(frame[name]) for name in names})
    return numbers if len(names) > 1 else numbers[names[0]]


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    censored: pd.Series | None
    groups: pd.Series | None
    times: pd.Series | None
    task: str
    why: str  # that task
    options: dict[str, Any]  # for the estimator
    decimal_marks: dict[str, str]

    @classmethod
    def read(
        cls,
        table: Path,
        target: tuple[str, ...],
        censored: str | None,
        event: str | None,
        group: str | None,
        time: str | None,
        header: bool,
        sheet: str | None,
        task: str | None,
        **options: Any,
    ) -> "Training":
        if group and time:
            raise ValueError("Give --group or --time, not both.")
        read = read_table(table, header=header, sheet=sheet, wanted=target if header else [])
        frame = read.values
        targets = list(dict.fromkeys(find_column(name, frame) for name in target))
        if frame.columns.has_duplicates:
            raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
        beside_target = {"censored": censored, "event": event, "exposure": options["exposure"], "group": group}
        for option, given in beside_target.items():
            if given and find_column(given, frame) in targets:
                raise ValueError(f"{given!r} is the target, so it cannot be --{option} too.")
        flag, sides = read_censoring(frame, censored, event)
        for option in ("drop", "categorical", "keep"):
            options[option] = find_listed(options[option], frame) or None
            for name in {*targets, flag} & set(options[option] or ()):
                raise ValueError(
                    f"{name!r} is the target, or says where it is censored, so it cannot be in --{option}. "
                    "--task sets its type."
                )
        options["exposure"] = options["exposure"] and find_column(options["exposure"], frame)
        options["order"] = options["order"] and read_labels(pd.Series(split_list(options["order"]))).tolist()
        if priors := options.pop("column_prior"):
            options["prior"] = _own_priors(priors, options.get("prior"), options["model"])
        if group:
            options["drop"] = [*(options["drop"] or ()), group := find_column(group, frame)]
        task, why = _task(task, options, frame[targets[0]], len(targets) > 1 or flag is not None)
        return cls(
            frame.drop(columns=[*targets, *filter(None, [flag])]),
            read_targets(frame, targets, task == "classification"),
            sides,
            as_labels(frame[group]) if group else None,
            frame[find_column(time, frame)] if time else None,
            task,
            why,
            options,
            read.decimal_marks,
        )

    def rows_for(self, model: BayesianEstimator) -> Rows:
        return model.spec().read(self.X, self.y, censored=self.censored)

    def estimator(self, **more: Any) -> BayesianEstimator:
        options = {name: value for name, value in [*self.options.items(), *more.items()] if value is not None}
        is_logistic = options.pop("model") == "logistic"
        if is_logistic and self.task == "regression":
            raise ValueError("Logistic regression predicts classes, so it cannot take --task regression.")
        estimator = (
            BayesianLogisticRegression if is_logistic else BNNRegressor if self.task == "regression" else BNNClassifier
        )()
        for name in options.keys() - estimator.get_params().keys():
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {type(estimator).__name__}.")
        return estimator.set_params(**options)


def _task(asked: str | None, options: dict[str, Any], y: pd.Series, needs_numbers: bool) -> tuple[str, str]:
    if not asked and (options["model"] == "logistic" or options["order"]):
        asked = "classification"
    if needs_numbers and asked == "classification":
        raise ValueError("Censoring and several targets are for regression. Classes take one --target.")
    if not asked and (needs_numbers or ((options["exposure"] or options["noise"]) and not as_numbers(y)[1].any())):
        asked = "regression"
    return (asked, "as asked") if asked else infer_task(y)


def _own_priors(settings: tuple[str, ...], prior: str | None, model: str) -> dict[str, tuple[float, ...]]:
    if model != "logistic":
        raise ValueError("--column-prior sets a coefficient's prior, so it needs --model logistic.")
    if prior not in (None, "hierarchical"):
        raise ValueError("With --column-prior the other columns keep the default prior, so leave out --prior.")
    pairs = (setting.rpartition("=") for setting in settings)
    return {name: tuple(parse_numbers(numbers, "--column-prior COL=")) for name, _, numbers in pairs}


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

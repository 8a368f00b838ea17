"""bnnbench predict"""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bnnbench.cli import options as shared

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("model_file", metavar="MODEL", type=shared.EXISTING_FILE)
@click.argument("table", type=shared.EXISTING_FILE)
@click.option(
    "--out",
    type=shared.NEW_FILE,
    help="A .csv, .tsv, .xlsx or .parquet file. Default: CSV on standard output.",
)
@click.option("--prob", type=float, default=0.95, show_default=True, help="The interval's probability.")
@click.option(
    "--kind",
    type=click.Choice(["observation", "mean"]),
    default="observation",
    show_default=True,
    help="An interval for a new observation, or for the function (for classes, each probability).",
)
@click.option("--carry", multiple=True, metavar="COL,...", help="The columns to copy to the output. Default: all.")
@click.option("--header/--no-header", default=None, help="Default: as the model's own table had.")
@shared.sheet_option
@shared.n_jobs_option
@shared.json_option
def predict(
    model_file: Path,
    table: Path,
    out: Path | None,
    prob: float,
    kind: str,
    carry: tuple[str, ...],
    header: bool | None,
    sheet: str | None,
    n_jobs: int | None,
    as_json: bool,
) -> None:
    """Add a saved MODEL's predictions to the rows of TABLE."""
    import pandas as pd

    from bnnbench.cli.training import find_listed
    from bnnbench.estimators.saving import load
    from bnnbench.runtime.errors import ExtrapolationWarning
    from bnnbench.runtime.progress import notify
    from bnnbench.tables.reading import read_table
    from bnnbench.tables.writing import write_csv, write_table

    shared.check_outputs([out], [model_file, table])
    model = load(model_file).set_params(n_jobs=n_jobs)
    names = list(model.columns_.index)
    was_numbered = {*names, model.target_name_} == {str(number + 1) for number in range(len(names) + 1)}
    has_header = not was_numbered if header is None else header
    wanted = [column.name for column in model._encoding.schema.used] if has_header else []
    read = read_table(table, header=has_header, sheet=sheet, wanted=wanted[:5])
    X = read.values
    if not has_header and not (was_numbered and X.shape[1] == len(names) + 1):
        if X.shape[1] != len(names):
            raise ValueError(f"{table} has {X.shape[1]} columns, but with no header it needs the model's {len(names)}.")
        X = X.set_axis(names, axis=1)  # the training layout, less the target

    carried = read.cells[find_listed(carry, read.cells)] if carry else read.cells
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        added = _predictions(model, X, prob, kind)
    added["outside_training"] = flags = model.outside_training(X)
    if (flagged := flags[flags != ""]).size:
        columns = ", ".join(map(repr, flagged.str.split("; ").explode().unique()[:5]))
        notify(f"{len(flagged):,} row(s) lie far outside the training data, in {columns}: see outside_training")
    while added.columns.isin(carried.columns).any():
        added = added.add_suffix("_new")
    result = pd.concat([carried, added], axis=1)
    if out is not None:
        write_table(result, out)
    elif as_json:
        click.echo(result.to_json(orient="records", date_format="iso", double_precision=15))
    else:
        write_csv(result, sys.stdout)


def _predictions(model: Any, X: "pd.DataFrame", prob: float, kind: str) -> "pd.DataFrame":
    import pandas as pd

    if not hasattr(model, "classes_"):
        mean, (lower, upper) = model.predict(X), model.predict_interval(X, prob, kind).T
        return pd.DataFrame({"prediction": mean, "lower": lower, "upper": upper}).map(_rounded)
    probabilities = model.predict_proba(X)
    columns = {f"p_{label}": values for label, values in zip(model.classes_, probabilities.T)}
    if kind == "mean":
        for label, (lower, upper) in zip(model.classes_, model.predict_interval(X, prob).transpose(1, 2, 0)):
            columns |= {f"lower_{label}": lower, f"upper_{label}": upper}
    table = pd.DataFrame(columns).map(_rounded)
    table.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
    return table


def _rounded(value: float) -> float:
    """The last digits are rounding error, which depends on a row's place among the others."""
    return float(f"{value:.12g}")

"""bnnbench predict"""

import sys
from pathlib import Path

import click

from bnnbench.cli import options as shared


@click.command()
@click.argument("model_file", metavar="MODEL", type=shared.EXISTING_FILE)
@click.argument("table", type=shared.TABLE)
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
@click.option("--quantiles", default="", metavar="0.1,0.5,...", help="Add these quantiles of a new observation.")
@click.option("--above", default="", metavar="VALUE,...", help="Add the chance of passing each of these values.")
@click.option("--explain", is_flag=True, help="Add each column's contribution to the prediction.")
@shared.trust_option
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
    quantiles: str,
    above: str,
    explain: bool,
    trust: bool,
    carry: tuple[str, ...],
    header: bool | None,
    sheet: str | None,
    n_jobs: int | None,
    as_json: bool,
) -> None:
    """Add a saved MODEL's predictions to the rows of TABLE."""
    from bnnbench.cli.predictions import Predictions
    from bnnbench.estimators.saving import load
    from bnnbench.tables.writing import kind_for, write_blocks, write_csv, write_json

    out = None if str(out) == "-" else out
    shared.check_outputs([(out, kind_for(out))] if out else [], [model_file, table])
    asked = shared.parse_numbers(quantiles, "--quantiles"), shared.parse_numbers(above, "--above"), explain
    predictions = Predictions(load(model_file, trust=trust).set_params(n_jobs=n_jobs), prob, kind, carry, *asked)
    results = predictions.for_file(table, header, sheet)
    if out is not None:
        write_blocks(results, out)
    else:
        (write_json if as_json else write_csv)(results, sys.stdout.buffer)
        sys.stdout.flush()

"""bnnbench fit"""

import shutil
import textwrap
from pathlib import Path
from typing import Any

import click

from bnnbench.cli import options as shared
from bnnbench.runtime.files import MODEL, PAGE, kind_of, replacing

_DEFAULT_OUT, _PREVIOUS_OUT = Path("fit.bnn"), Path("fit.previous.bnn")
_FEW_COLUMNS, _MOST_NAMED = 30, 300


@click.command()
@shared.table_options
@click.option(
    "--out",
    type=shared.NEW_FILE,
    help="Where to save. Default: fit.bnn, keeping the last as fit.previous.bnn.",
)
@click.option("--report", type=shared.NEW_FILE, help="Also write an HTML report.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.5),
    default=0.2,
    show_default=True,
    help="The share of rows to score a first fit on; 0 skips that.",
)
@click.option("--method", default="auto", help="auto, nuts, mclmc, sghmc, svgd, advi, pathfinder, laplace or lbfgs.")
@click.option(
    "--method-option", multiple=True, metavar="NAME=VALUE", help="An option of the method, such as draws=500."
)
@click.option("--hidden", metavar="16,16", help="The hidden layers' widths. Default: by the number of rows.")
@click.option("--prior", help="hierarchical, standard or gamma.")
@click.option("--output-dir", type=shared.FOLDER, help="Keep CmdStan's output here.")
@shared.estimator_options
@shared.json_option
def fit(
    out: Path | None,
    report: Path | None,
    holdout: float,
    method: str,
    method_option: tuple[str, ...],
    hidden: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a model to TABLE and save it.

    Prints its quality on held-out rows, then refits on all rows and prints the convergence verdict.
    """
    from bnnbench.cli.training import Training, parse_method, schema_of
    from bnnbench.comparison.holdout import score_holdout
    from bnnbench.report.pages import write_fit_page

    def say(text: str) -> None:
        if not as_json:
            click.echo(text)

    # Whatever has the default name is kept under another, so it need not be a model.
    shared.check_outputs([(out, MODEL) if out else (_DEFAULT_OUT, None), (report, PAGE)], [options["table"]])
    chosen = {"method": parse_method(method, method_option), "hidden": hidden and shared.parse_hidden(hidden)}
    training = Training.read(**options)
    model, X, y = training.estimator(**chosen), training.X, training.y
    say(f"Task: {training.task} ({training.why}).")
    held_out = score_holdout(model, X, y, holdout) if holdout else None
    if held_out is not None:
        say(f"\nQuality on {held_out.attrs['rows']:,} held-out rows:")
        say(held_out.to_string(float_format="{:.4g}".format))

    model.fit(X, y)
    for column in schema_of(model).columns:
        column.decimal_marks = training.decimal_marks
    if out is None and _DEFAULT_OUT.is_file():
        with replacing(_PREVIOUS_OUT) as copy:
            shutil.copy(_DEFAULT_OUT, copy)
        if kind_of(_DEFAULT_OUT) != MODEL:
            _DEFAULT_OUT.unlink()
    model.save(out := out or _DEFAULT_OUT)
    facts, convergence, uses = model.posterior_.facts, model.convergence(), model.columns_["use"]
    say(f"\nFitted {facts['rows']:,} rows in {facts['seconds']:.1f} s by {model.method_}.")
    say(_describe_columns(uses.to_dict()))
    say(f"\n{convergence}\n\nSaved {out}.")
    if report is not None:
        write_fit_page(model.explain(), report, held_out)
        say(f"Wrote {report}.")
    if as_json:
        shared.echo_json(
            {
                "task": training.task,
                "model": str(out),
                "facts": facts,
                "columns": uses.to_dict(),
                "held_out": None if held_out is None else held_out.to_dict("index"),
                "convergence": convergence.to_dict(),
            }
        )


def _describe_columns(uses: dict[str, str]) -> str:
    """A line for each, except that many plain numbers share a paragraph, so as not to bury the others."""
    numbers = [name for name, use in uses.items() if use == "number" and len(uses) > _FEW_COLUMNS]
    listed = {name: use for name, use in uses.items() if use != "number" or not numbers}
    width = max(map(len, listed), default=0)
    lines = ["Columns:", *(f"  {name:{width}}  {use}" for name, use in listed.items())]
    if numbers:
        names = ", ".join(numbers) if len(numbers) <= _MOST_NAMED else "every column not listed above"
        paragraph = f"  {len(numbers):,} used as numbers: {names}"
        lines += textwrap.wrap(paragraph, 110, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(lines)

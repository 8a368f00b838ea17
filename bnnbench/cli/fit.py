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
@shared.split_options
@click.option("--method", default="auto", help="auto, nuts, mclmc, sghmc, svgd, advi, pathfinder, laplace or lbfgs.")
@click.option(
    "--method-option", multiple=True, metavar="NAME=VALUE", help="An option of the method, such as draws=500."
)
@click.option("--hidden", metavar="16,16", help="The hidden layers' widths. Default: by the number of rows.")
@click.option("--prior", help="hierarchical, horseshoe, standard or gamma.")
@click.option("--stan-file", type=shared.EXISTING_FILE, help="Fit your own Stan program.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the engine's chains over this Dask cluster.")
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
    from bnnbench.estimators.cautions import about_giveaways
    from bnnbench.estimators.coefficients import coefficients
    from bnnbench.estimators.explaining import write_report
    from bnnbench.report.pages import cell

    def say(text: str) -> None:
        if not as_json:
            click.echo(text)

    # Whatever has the default name is kept under another, so it need not be a model.
    shared.check_outputs([(out, MODEL) if out else (_DEFAULT_OUT, None), (report, PAGE)], [options["table"]])
    chosen = {"method": parse_method(method, method_option), "hidden": hidden and shared.parse_hidden(hidden)}
    training = Training.read(**options)
    model = training.estimator(**chosen)
    rows = training.rows_for(model)
    say(f"Task: {training.task} ({training.why}).")
    held_out = score_holdout(model, rows, holdout, training.groups, training.times) if holdout else None
    if held_out is not None:
        say(f"\nQuality on {len(held_out.rows):,} held-out rows ({held_out.how}):")
        say((held_out.scores.T if rows.y.shape[1] > 1 else held_out.scores).to_string(float_format=cell, na_rep=""))

    result = model.fit_rows(rows).fit_
    for column in schema_of(model).columns:
        column.decimal_marks = training.decimal_marks
    if out is None and _DEFAULT_OUT.is_file():
        with replacing(_PREVIOUS_OUT) as copy:
            shutil.copy(_DEFAULT_OUT, copy)
        if kind_of(_DEFAULT_OUT) != MODEL:
            _DEFAULT_OUT.unlink()
    model.save(out := out or _DEFAULT_OUT)
    convergence, uses = model.convergence(), model.columns_["use"]
    say(f"\nFitted {len(rows):,} rows in {result.posterior.seconds:.1f} s by {result.method}.")
    say(_describe_columns(uses.to_dict()))
    for caution in (
        giveaways := about_giveaways(result.encoding, result.encoding.read(rows.frame), result.target_of(rows))
    ):
        say(f"\n{textwrap.fill(caution, 110)}")
    terms = coefficients(result, 0.95) if options["model"] == "logistic" and options["stan_file"] is None else None
    if terms is not None and result.labels is not None:
        first, *others = map(str, result.labels.classes)
        say(f"\nLog odds and odds ratios of {' or '.join(others)} against {first}, with 95% intervals:")
        say(terms.to_string(float_format=cell, max_rows=200))
    say(f"\n{convergence}\n\nSaved {out}.")
    if report is not None:
        checked, scores = ((held_out.first, held_out.rows, held_out.how), held_out.scores) if held_out else (None, None)
        write_report(result, rows, report, checked, scores)
        say(f"Wrote {report}.")
    if as_json:
        shared.echo_json(
            {
                "task": training.task,
                "model": str(out),
                "facts": result.posterior.facts,
                "columns": uses.to_dict(),
                "cautions": giveaways,
                "held_out": held_out and held_out.scores.rename(str.strip).to_dict("index"),
                "coefficients": None if terms is None else terms.reset_index().to_dict("records"),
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

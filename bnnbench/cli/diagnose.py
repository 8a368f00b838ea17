"""bnnbench diagnose"""

from pathlib import Path

import click

from bnnbench.cli import options as shared
from bnnbench.runtime.files import MODEL, PAGE


@click.command()
@click.argument("model_file", metavar="MODEL", type=shared.EXISTING_FILE)
@click.option(
    "--check",
    "table",
    type=shared.TABLE,
    metavar="TABLE",
    help="The training table: Stan's NUTS carries on from the fit.",
)
@shared.censoring_options
@click.option("--header/--no-header", default=None, help="Default: as the model's own table had.")
@shared.sheet_option
@click.option("--out", type=shared.NEW_FILE, help="With --check: save Stan's fit here. MODEL stays as it is.")
@click.option("--report", type=shared.NEW_FILE, help="With --check: also write an HTML report.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="For --check.")
@shared.n_jobs_option
@shared.json_option
def diagnose(
    model_file: Path,
    table: Path | None,
    censored: str | None,
    event: str | None,
    header: bool | None,
    sheet: str | None,
    out: Path | None,
    report: Path | None,
    time_limit: float | None,
    n_jobs: int | None,
    as_json: bool,
) -> None:
    """Print a saved MODEL's convergence report, or check the model against Stan."""
    from bnnbench.cli.training import find_column, read_censoring, read_targets, was_numbered
    from bnnbench.estimators.saving import load
    from bnnbench.tables.reading import read_table

    if table is None and (out or report or censored or event):
        raise ValueError("--out, --report, --censored and --event go with --check TABLE.")
    shared.check_outputs([(out, MODEL), (report, PAGE)], [model_file, *filter(None, [table])])
    model = load(model_file)
    if table is not None:
        names, header = model.fit_.target_names, not was_numbered(model) if header is None else header
        frame = read_table(table, header=header, sheet=sheet, wanted=names if header else []).values
        y = read_targets(frame, [find_column(name, frame) for name in names], hasattr(model, "classes_"))
        if model.fit_.had_censoring and not (censored or event):
            raise ValueError("The fit had censored rows. Name their column again, by --censored or --event.")
        model.set_params(n_jobs=n_jobs, time_limit=time_limit)
        model.extend(frame, y, method="nuts", censored=read_censoring(frame, censored, event)[1])
        if out is not None:
            model.save(out)
        if report is not None:
            model.report(report)
    if as_json:
        shared.echo_json(model.convergence().to_dict())
    else:
        click.echo(model.convergence())

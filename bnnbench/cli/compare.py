"""bnnbench compare"""

from itertools import product
from pathlib import Path
from typing import Any

import click

from bnnbench.cli import options as shared
from bnnbench.runtime.files import PAGE


@click.command()
@shared.table_options
@click.option("--methods", default="nuts,mclmc,advi,lbfgs", show_default=True)
@click.option("--hidden", multiple=True, metavar="16,16", help="An architecture; repeat the option to compare several.")
@click.option("--prior", "--priors", default="", metavar="PRIOR,...", help="Priors to compare.")
@click.option("--stan-file", type=shared.EXISTING_FILE, help="Add a row for your own Stan program, fitted by NUTS.")
@click.option("--baseline/--no-baseline", default=True, help="Add a row for a regularised linear model.")
@click.option("--cv", type=int, default=5, show_default=True, help="The number of folds.")
@shared.split_options
@click.option("--report", type=shared.NEW_FILE, help="Also write an HTML report.")
@click.option("--out", type=shared.FOLDER, help="Keep each fit's result here, so that a stopped run resumes.")
@shared.scheduler_option
@shared.estimator_options
@shared.json_option
def compare(
    methods: str,
    hidden: tuple[str, ...],
    prior: str,
    stan_file: Path | None,
    baseline: bool,
    cv: int,
    report: Path | None,
    out: Path | None,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Cross-validate methods, architectures and priors on the same splits of TABLE."""
    from bnnbench.cli.training import Training, parse_method
    from bnnbench.comparison.compare import compare
    from bnnbench.comparison.splits import forward_splits
    from bnnbench.runtime.progress import notify

    shared.check_outputs([(report, PAGE)], [options["table"]])
    if prior and options["column_prior"]:
        raise ValueError("Compare several --prior, or give --column-prior, not both.")
    training = Training.read(**options)
    notify(f"Task: {training.task} ({training.why})")

    axes = [shared.split_list(methods), list(hidden) or [""], shared.split_list(prior) or [""]]
    models: dict[str, Any] = {}
    for choice in product(*axes):
        name = " ".join(value for value, axis in zip(choice, axes) if len(axis) > 1 or axis is axes[0])
        widths = shared.parse_hidden(choice[1]) if choice[1] else None
        models[name] = training.estimator(method=parse_method(choice[0], ()), hidden=widths, prior=choice[2] or None)
    for model in models.values():  # an option that cannot work is an error now, and not a failed row later
        model.spec().prepare(training.rows_for(model))
    if stan_file is not None:
        widths = shared.parse_hidden(hidden[0]) if hidden else None
        models[stan_file.name] = training.estimator(stan_file=stan_file.resolve(), hidden=widths)
    if baseline and training.censored is not None:
        notify("No linear baseline: it cannot take censored rows")
    elif baseline:
        models["linear"] = "linear"

    splits = cv if training.times is None else forward_splits(training.times, cv)
    table = compare(
        models,
        training.X,
        training.y,
        cv=splits,
        groups=training.groups,
        censored=training.censored,
        random_state=options["random_state"],
        out=out,
        scheduler=scheduler,
    )
    if as_json:
        shared.echo_json({"models": table.to_dict("index"), "environment": table.environment})
    else:
        click.echo(table.to_text())
    if report is not None:
        table.report(report)
        notify(f"Wrote {report}")
    if table["error"].astype(bool).all():
        raise SystemExit(1)

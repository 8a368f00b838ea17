"""bnnbench diagnose"""

from pathlib import Path

import click

from bnnbench.cli import options as shared


@click.command()
@click.argument("model_file", metavar="MODEL", type=shared.EXISTING_FILE)
@shared.json_option
def diagnose(model_file: Path, as_json: bool) -> None:
    """Print a saved MODEL's convergence report."""
    from bnnbench.estimators.saving import load

    convergence = load(model_file).convergence()
    if as_json:
        shared.echo_json(convergence.to_dict())
    else:
        click.echo(convergence)

"""bnnbench benchmark"""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from bnnbench.benchmarks import NAMES
from bnnbench.cli import options as shared


@click.command()
@click.argument("name", type=click.Choice(NAMES))
@click.option("--methods", metavar="METHOD,...", help="Default: the benchmark's own choice.")
@click.option("--seeds", "--splits", type=click.IntRange(1), help="How many seeds or splits, from the first.")
@click.option("--only", metavar="NAME,...", help="Only these of the benchmark's tables or parts.")
@click.option(
    "--out",
    type=shared.FOLDER,
    default="results",
    show_default=True,
    help="For tables and figures, and each fit's result, from which a stopped run resumes.",
)
@shared.scheduler_option
@shared.json_option
def benchmark(name: str, out: Path, scheduler: str | None, as_json: bool, **chosen: Any) -> None:
    """Run a benchmark and print its results."""
    from bnnbench.benchmarks.bench import Bench

    run = import_module(f"bnnbench.benchmarks.{name}").run
    given = {
        key: shared.split_list(value) if isinstance(value, str) else value for key, value in chosen.items() if value
    }
    for key in given.keys() - inspect.signature(run).parameters.keys():
        raise ValueError(f"The {name} benchmark does not take --{key}.")
    bench = Bench(name, out, scheduler, quiet=as_json)
    run(bench, **given)
    if as_json:
        shared.echo_json(bench.shown)
    if bench.failures:
        raise click.ClickException(f"{len(bench.failures)} fit(s) failed. The first: {bench.failures[0]}")

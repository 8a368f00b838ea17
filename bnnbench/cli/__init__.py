"""The command line: a module per command. Each imports its libraries late, so that --help is instant."""

import os
import signal
import sys
import warnings
from typing import Any

import click

from bnnbench.cli.benchmark import benchmark
from bnnbench.cli.compare import compare
from bnnbench.cli.diagnose import diagnose
from bnnbench.cli.fit import fit
from bnnbench.cli.predict import predict
from bnnbench.cli.setup import setup
from bnnbench.runtime.errors import FitError, ToolchainError
from bnnbench.runtime.progress import notify


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        """Turn expected errors into one line, and warnings into notices."""
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where: notify(str(message))
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly, as in `bnnbench predict ... | head`
            except OSError as error:
                where = f": {os.fsdecode(error.filename)}" if error.filename else ""
                raise click.ClickException(f"{error.strerror or error}{where}") from error
            except (ValueError, FitError, ToolchainError) as error:
                raise click.ClickException(str(error)) from error
            except KeyboardInterrupt:
                notify("Interrupted")
                sys.exit(130)


@click.group(
    cls=_Commands,
    commands=[setup, fit, predict, diagnose, compare, benchmark],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="bnnbench")
def commands() -> None:
    """Bayesian neural networks and logistic regression for tables, with honest uncertainty."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    commands(prog_name="bnnbench")

"""Options that several commands share. Each estimator option has its Python name and meaning."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bnnbench.runtime import files
from bnnbench.tables import formats

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

_ENDINGS = {files.MODEL: (".bnn", ".zip"), files.PAGE: (".html", ".htm")}
_KNOWN_ENDINGS = {*formats.READ, *formats.PACKED, *formats.NOT_READ}

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _columns(flag: str, text: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="COL,...", help=text)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for a script to read.")
n_jobs_option = click.option("--n-jobs", type=int, help="Cores to use. Default: all.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
sheet_option = click.option("--sheet", help="The workbook's sheet, by name or by number from 1.")

trust_option = click.option(
    "--trust", is_flag=True, help="Compile and run the Stan program in the model's file, if it has one."
)

censoring_options = together(
    click.option(
        "--censored",
        metavar="COL",
        help="A column that is true, 1 or 'right' where the target is at least its value, and 'left' where at most.",
    ),
    click.option(
        "--event",
        metavar="COL",
        help="The opposite: true or 1 where the target was observed, and else it is at least its value.",
    ),
)

split_options = together(
    click.option(
        "--group", metavar="COL", help="Keep rows with the same value on one side of a split. Not used as a feature."
    ),
    click.option("--time", metavar="COL", help="Always test on rows later than the training rows."),
)

table_options = together(
    click.argument("table", type=TABLE),
    click.option(
        "--target", required=True, multiple=True, metavar="COL", help="The column to predict; repeat for several."
    ),
    censoring_options,
    click.option("--header/--no-header", default=True, help="With no header, columns are numbered from 1."),
    sheet_option,
    click.option(
        "--task",
        type=click.Choice(["regression", "classification"]),
        help="Default: regression for a numeric target with more than two values.",
    ),
    _columns("--drop", "Columns to leave out."),
    _columns("--categorical", "Columns to treat as categories."),
    _columns("--keep", "Columns to use though they look like identifiers."),
)

estimator_options = together(
    click.option("--model", type=click.Choice(["network", "logistic"]), default="network", show_default=True),
    click.option("--activation", help="tanh, relu or logistic."),
    click.option("--noise", help="flexible, negative_binomial, poisson, varying, constant or student."),
    click.option("--exposure", metavar="COL", help="The time at risk, or whatever else a count is proportional to."),
    click.option("--order", metavar="LOW,...,HIGH", help="The classes from lowest to highest, if they are grades."),
    click.option(
        "--column-prior",
        multiple=True,
        metavar="COL=MEAN,SD",
        help="For --model logistic: a coefficient's prior, in log odds per unit.",
    ),
    click.option("--ordered-biases/--no-ordered-biases", default=None, help="Whether biases ascend in each layer."),
    click.option("--target-transform", help="log, for a positive target; logit, for one between 0 and 1."),
    click.option(
        "--scaling", help="auto; columns, to only standardise; or shared, to keep numeric columns on one scale."
    ),
    click.option("--seed", "--random-state", "random_state", type=int, default=0, show_default=True),
    n_jobs_option,
    click.option("--time-limit", type=float, metavar="SECONDS", help="Return each fit's best so far after this long."),
    click.option("--device", help="cpu, or a PyTorch device such as cuda."),
    click.option("--verbose/--quiet", default=None, help="Progress bars. Default: on a terminal."),
)


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def parse_numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in split_list(text)]
    except ValueError:
        raise ValueError(f"{flag} takes numbers with commas between them, not {text!r}.") from None


def parse_hidden(text: str) -> str | tuple[int, ...]:
    if text == "auto":
        return text
    if not all(part.isdecimal() for part in split_list(text)):
        raise ValueError(f"--hidden takes widths such as 16,16, not {text!r}.")
    return tuple(map(int, split_list(text)))


def check_outputs(outputs: list[tuple[Path | None, str | None]], inputs: list[Path]) -> None:
    """Fail before the work, not after it; and never write over an input, or a file of another kind than is given."""
    import tempfile

    taken = {path.resolve() for path in inputs}
    for path, kind in outputs:
        if path is None or files.is_stream(path):
            continue
        if path.resolve() in taken:
            raise ValueError(f"{path} is already an input or output of this command. Choose another name.")
        taken.add(path.resolve())
        if kind is not None:
            files.check_replaceable(path, kind)
        if kind in _ENDINGS:
            _check_name(path, kind)
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from error


def _check_name(path: Path, kind: str) -> None:
    """Any name will do that does not promise another kind of file."""
    ending = path.suffix.lower()
    if str(path) == "-" or (ending in _KNOWN_ENDINGS and ending not in _ENDINGS[kind]):
        raise ValueError(f"{path} is no name for {kind}. End it in {_ENDINGS[kind][0]}.")


def echo_json(values: Any) -> None:
    import orjson

    click.echo(orjson.dumps(values, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS))

"""Progress bars and notices. Both go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]


def notify(message: str) -> None:
    print(f"bnnbench: {message}", file=sys.stderr, flush=True)


def ignore_progress(steps: int) -> None:
    """An `Advance` for work that nobody watches."""


@contextmanager
def progress_bar(label: str, total: int, verbose: bool | None) -> Iterator[Advance]:
    """A bar that is shown if `verbose`, or if that is None and a terminal or notebook is watching."""
    if verbose is None:
        verbose = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not verbose:
        yield ignore_progress
        return
    from tqdm.auto import tqdm

    with tqdm(desc=label, total=total, leave=False, unit="step") as bar:
        yield bar.update

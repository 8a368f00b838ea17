"""Spreading one fit's chains over a Dask cluster. A round of a chain is a pure function of its state."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

S = TypeVar("S")
T = TypeVar("T")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask: install bnnbench's `dask` extra.") from None
    with Client(address, set_as_default=False) as client:
        yield client


@contextmanager
def spreading(address: str, shared: S) -> Iterator[Callable[[Callable[[S, T], T], Sequence[T]], list[T]]]:
    """A `map` of `task(shared, item)` on the cluster. The scheduler reruns whatever a lost worker had."""
    with connected(address) as client:
        # As a task's result, and not scattered, so that it can be made again if its holders are lost.
        held = client.submit(_same, shared, pure=False)
        yield lambda task, items: client.gather([client.submit(task, held, item, pure=False) for item in items])


def _same(value: S) -> S:
    return value

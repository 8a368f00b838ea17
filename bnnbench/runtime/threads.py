"""BLAS threads in the calling process."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def one_blas_thread() -> AbstractContextManager[object]:
    """While we share out the cores ourselves. It also makes sums come out as they do in a worker."""
    return _controller().limit(limits=1, user_api="blas")

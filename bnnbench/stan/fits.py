"""cmdstanpy's models and fits, made to find our CmdStan. It looks only at $CMDSTAN and in ~/.cmdstan."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from cmdstanpy import CmdStanMCMC, CmdStanModel, from_output_files

from bnnbench.stan.toolchain import find_toolchain

_naming_cmdstan = threading.Lock()


@contextmanager
def _restoring(variable: str) -> Iterator[None]:
    before = os.environ.get(variable)
    try:
        yield
    finally:
        os.environ.pop(variable, None) if before is None else os.environ.update({variable: before})


def _with_cmdstan(method: Any) -> Any:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        with _naming_cmdstan, _restoring("CMDSTAN"):
            os.environ["CMDSTAN"] = str(find_toolchain().cmdstan)
            return method(*arguments, **options)

    return call


def _giving_our_fit(method: Any) -> Any:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        with _restoring("STAN_NUM_THREADS"):  # cmdstanpy sets it for CmdStan, and leaves it
            return _adopted(method(*arguments, **options))

    return call


class Fit(CmdStanMCMC):
    summary = _with_cmdstan(CmdStanMCMC.summary)
    diagnose = _with_cmdstan(CmdStanMCMC.diagnose)


class Model(CmdStanModel):
    sample = _giving_our_fit(CmdStanModel.sample)
    pathfinder = _giving_our_fit(CmdStanModel.pathfinder)


def read_fit(folder: Path) -> Any:
    return _adopted(from_output_files(folder))


def _adopted(fit: Any) -> Any:
    """cmdstanpy has no way to ask for a subclass."""
    if type(fit) is CmdStanMCMC:
        fit.__class__ = Fit
    return fit

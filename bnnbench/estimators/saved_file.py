"""The saved file: a zip of one JSON header and plain .npy arrays, so that opening it runs no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from importlib.metadata import version
from typing import Any, get_args

import numpy as np

from bnnbench.diagnostics.convergence import AgainstStan
from bnnbench.diagnostics.watched import Watched
from bnnbench.estimators.fingerprint import Fingerprint
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.format_1 import read_format_1
from bnnbench.estimators.packing import Packer, unpack
from bnnbench.features.coder import Coder
from bnnbench.features.encoding import Encoding
from bnnbench.inference.budgets import MOST_STORED_VALUES
from bnnbench.inference.choose import METHODS
from bnnbench.inference.own_program import FittedProgram, Program
from bnnbench.model.data import Data, Features, Inputs, Target
from bnnbench.model.families import FAMILIES
from bnnbench.model.families.curve import Curve
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.families.segments import Shape
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Model
from bnnbench.model.posterior import Kind, Posterior
from bnnbench.model.terms.term import Term
from bnnbench.runtime.errors import FitWarning, check_choice, warn
from bnnbench.runtime.files import MODEL, replacing
from bnnbench.tables.columns import Column
from bnnbench.tables.schema import Schema
from bnnbench.tables.targets import ClassTarget

FORMAT = 2
# These belong to the machine that fitted, and a path or an address in a stranger's file must never be followed.
_NOT_SAVED = ("n_jobs", "verbose", "device", "scheduler", "output_dir", "stan_file")
_OF_THE_PROCESS = ("Fit.rows", "Fit.stan_folder", "Fit.n_jobs", "FittedModel.stand_ins", "FittedProgram.is_trusted")
_LARGEST_BYTES = 8 * MOST_STORED_VALUES
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    AssertionError,
    MemoryError,
)


def write_model(path: str | os.PathLike[str], estimator: str, options: dict[str, Any], fit: Fit) -> None:
    options = {name: value for name, value in options.items() if name not in _NOT_SAVED}
    if not isinstance(options["random_state"], int | np.integer):
        options["random_state"] = None
    packer = Packer(_OF_THE_PROCESS)
    header = {
        "format": FORMAT,
        "written_by": f"bnnbench {version('bnnbench')}",
        "estimator": estimator,
        "options": {name: packer.pack(value, f"options.{name}") for name, value in options.items()},
        "fit": packer.pack(fit, "fit"),
    }
    with replacing(path, MODEL) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        for name, values in packer.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)
    if isinstance(fit.fitted, FittedProgram):
        warn(f"{path} holds the training rows, since {fit.fitted.program.name} needs them to predict.", FitWarning)


def read_model(path: str | os.PathLike[str], trust: bool) -> tuple[str, dict[str, Any], Fit]:
    """The estimator's name, its options and its fit."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                raise ValueError("it is larger than any model")
            header = json.loads(archive.read("header.json"))
            if header["format"] <= FORMAT:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                arrays = {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}
                options, fit = (read_format_1 if header["format"] == 1 else _unpacked)(header, arrays)
                options = {name: value for name, value in options.items() if name not in _NOT_SAVED}
                return header["estimator"], options, _checked(fit, trust)
    except _DAMAGE as error:
        raise ValueError(f"{path} is truncated, damaged or not a bnnbench model ({error}).") from error
    raise ValueError(f"{path} is in format {header['format']}, and this bnnbench reads up to {FORMAT}. Upgrade it.")


def _subclasses(base: type) -> Iterator[type]:
    subclasses: list[type] = base.__subclasses__()
    for own in subclasses:
        yield from (own, *_subclasses(own))


def _unpacked(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], Fit]:
    of_the_fit = Fit, Encoding, Schema, Column, ClassTarget, Watched, Fingerprint, AgainstStan, Posterior, FittedModel
    of_the_model = Model, TargetScale, Shape, Curve, FittedProgram, Program, Data, Features, Inputs, Target
    parts = *_subclasses(Term), *_subclasses(Coder), *FAMILIES.values(), *METHODS.values()
    classes = {own.__name__: own for own in (*of_the_fit, *of_the_model, *parts) if is_dataclass(own)}
    options = {name: unpack(value, arrays, classes) for name, value in header["options"].items()}
    return options, unpack(header["fit"], arrays, classes)


def _checked(fit: Fit, trust: bool) -> Fit:
    """A file can be edited, or damaged in a way that its checksums miss. So it must predict to be believed."""
    fitted, fit = fit.fitted, replace(fit, rows=None, stan_folder=None)
    check_choice("kind of posterior", fit.posterior.kind, get_args(Kind))
    if not all(np.isfinite(draws).all() for draws in (fit.posterior.draws, *fit.posterior.checkpoints.values())):
        raise ValueError("it has draws that are not numbers")
    if isinstance(fitted, FittedProgram):
        return replace(fit, fitted=replace(fitted, is_trusted=trust))
    assert isinstance(fitted, FittedModel)
    model, encoding = fitted.model, fit.encoding
    if fit.posterior.draws.shape[2:] != (model.n_parameters,) or len(encoding.feature_names) != sum(
        model.layers[0].groups
    ):
        raise ValueError("its draws do not match its network")
    with np.errstate(all="ignore"):
        one_draw = FittedModel(model, fit.posterior.thinned(1))
        predicted = one_draw.mixture(encoding.features(encoding.usual_cells(2))).functions()
    n_outputs = len(fit.target_names) if fit.labels is None else len(fit.labels.classes)
    if (
        not np.isfinite(predicted).all()
        or predicted[0, 0].size != n_outputs
        or not all(np.isfinite(own.centre) and 0 < own.scale < np.inf for own in fit.scales)
    ):
        raise ValueError("it does not predict numbers")
    return replace(fit, fitted=replace(fitted, stand_ins=encoding.stand_ins))

"""The saved file: a zip of one JSON header and plain .npy arrays, so that opening it runs no code."""

import json
import zipfile
import zlib
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from bnnbench.diagnostics.watched import Watched
from bnnbench.estimators.architecture import make_network
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.classifier import BayesianLogisticRegression, BNNClassifier
from bnnbench.estimators.fitting import PathLike
from bnnbench.estimators.regressor import BNNRegressor
from bnnbench.inference.choose import METHODS
from bnnbench.inference.protocol import MOST_STORED_VALUES, Method
from bnnbench.model.fitted import FittedNetwork
from bnnbench.model.likelihoods import LIKELIHOODS
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.files import MODEL, replacing
from bnnbench.tables.columns import Column
from bnnbench.tables.encoding import Encoding
from bnnbench.tables.schema import Schema
from bnnbench.tables.targets import ClassTarget, NumberTarget

FORMAT = 1
_ESTIMATORS = {cls.__name__: cls for cls in (BNNRegressor, BNNClassifier, BayesianLogisticRegression)}
# These belong to the machine that fitted, and a path in a stranger's file must never be followed.
_NOT_SAVED = ("n_jobs", "verbose", "device", "output_dir", "stan_file")
_LARGEST_BYTES = 8 * MOST_STORED_VALUES


def save(model: BayesianEstimator, path: PathLike) -> None:
    fitted, encoding, watched = model._fitted, model._encoding, model._watched
    if not isinstance(fitted, FittedNetwork):
        raise ValueError("A fit of your own Stan program predicts by running it, so it cannot be saved. Pickle it.")
    network, posterior = fitted.network, fitted.posterior
    options = {name: value for name, value in model.get_params(deep=False).items() if name not in _NOT_SAVED}
    if not isinstance(options["random_state"], int | np.integer):
        options["random_state"] = None
    header = {
        "format": FORMAT,
        "written_by": f"bnnbench {version('bnnbench')}",
        "estimator": next(name for name, cls in _ESTIMATORS.items() if isinstance(model, cls)),
        "options": {**options, "method": _pack_method(model.method)},
        "method": _pack_method(model.method_),
        "network": {**asdict(network), "likelihood": [network.likelihood.name, asdict(network.likelihood)]},
        "posterior": {name: getattr(posterior, name) for name in ("method", "kind", "cut_short", "notes", "facts")},
        "columns": [asdict(column) for column in encoding.schema.columns],
        "by_name": encoding.schema.by_name,
        "target": _pack_target(model._target),
        "target_name": model.target_name_,
    }
    arrays = {
        "draws": posterior.draws,
        "log_density": posterior.log_density,
        "divergent": posterior.divergent,
        **{f"checkpoint_{step}": draws for step, draws in posterior.checkpoints.items()},
        **{name: getattr(encoding, name) for name in ("centre", "scale", "bound")},
        **{f"watched_{name}": getattr(watched, name) for name in ("rows", "prediction", "sigma")},
        "conformity": model._conformity,
    }
    with replacing(path, MODEL) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr("header.json", json.dumps(header, indent=1, default=_plain))
        for name, values in arrays.items():
            if values is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, values, allow_pickle=False)


def load(path: PathLike) -> Any:
    """The estimator that `save` wrote to `path`. It predicts with no CmdStan and no compiler."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                raise ValueError("it is larger than any model")
            header = json.loads(archive.read("header.json"))
            if header["format"] <= FORMAT:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                arrays = {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}
                return _unpack(header, arrays)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        MemoryError,
    ) as error:
        raise ValueError(f"{path} is truncated, damaged or not a bnnbench model ({error}).") from error
    raise ValueError(f"{path} is in format {header['format']}, and this bnnbench reads up to {FORMAT}. Upgrade it.")


def _unpack(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> BayesianEstimator:
    options = {name: value for name, value in header["options"].items() if name not in _NOT_SAVED}
    if isinstance(options.get("hidden"), list):
        options["hidden"] = tuple(options["hidden"])
    model = _ESTIMATORS[header["estimator"]](**{**options, "method": _unpack_method(options["method"])})
    shape = header["network"]
    likelihood = LIKELIHOODS[shape["likelihood"][0]](**shape["likelihood"][1])
    network = make_network(
        shape["n_inputs"],
        tuple(shape["hidden"]),
        likelihood,
        shape["activation"],
        shape["prior_name"],
        shape["ordered_biases"],
    )
    posterior = Posterior(
        arrays["draws"],
        log_density=arrays.get("log_density"),
        divergent=arrays.get("divergent"),
        checkpoints={int(name[11:]): draws for name, draws in arrays.items() if name.startswith("checkpoint_")},
        **{**header["posterior"], "notes": tuple(header["posterior"]["notes"])},
    )
    columns = [Column(**column) for column in header["columns"]]
    encoding = Encoding(Schema(columns, header["by_name"]), arrays["centre"], arrays["scale"], arrays["bound"])
    if posterior.draws.shape[2:] != (network.n_parameters,) or len(encoding.feature_names) != network.n_inputs:
        raise ValueError("its draws do not match its network")
    model._fitted, model._encoding, model._target = (
        FittedNetwork(network, posterior),
        encoding,
        _unpack_target(header["target"]),
    )
    model._watched = Watched(arrays["watched_rows"], arrays["watched_prediction"], arrays.get("watched_sigma"))
    model._rows, model._stan_folder, model._conformity = None, None, arrays["conformity"]
    model.method_, model.target_name_ = _unpack_method(header["method"]), header["target_name"]
    return model


def _plain(value: Any) -> Any:
    """NumPy's and pandas's values as JSON's."""
    if not hasattr(value, "tolist") and not isinstance(value, set | range):
        raise ValueError(f"{value!r} cannot be saved. Use strings or numbers as labels and options.")
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _pack_method(method: str | Method) -> Any:
    return method if isinstance(method, str) else [method.name, asdict(method)]


def _unpack_method(packed: Any) -> Any:
    if isinstance(packed, str):
        return packed
    name, options = packed
    return METHODS[name](**{key: tuple(value) if isinstance(value, list) else value for key, value in options.items()})


def _pack_target(target: ClassTarget | NumberTarget) -> dict[str, Any]:
    if isinstance(target, NumberTarget):
        return asdict(target)
    classes = target.classes.astype(str) if target.classes.dtype.kind == "M" else target.classes
    return {"classes": classes.tolist(), "dtype": target.classes.dtype.str}


def _unpack_target(packed: dict[str, Any]) -> ClassTarget | NumberTarget:
    return ClassTarget(np.array(packed["classes"], packed["dtype"])) if "classes" in packed else NumberTarget(**packed)

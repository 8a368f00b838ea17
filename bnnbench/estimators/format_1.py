"""Reading the files that release 0.1.0 saved."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from bnnbench.diagnostics.watched import Watched
from bnnbench.estimators.fingerprint import Fingerprint
from bnnbench.estimators.fit import Fit
from bnnbench.features.encoding import Encoding
from bnnbench.features.plain import Plain
from bnnbench.inference.choose import METHODS
from bnnbench.model.families import FAMILIES
from bnnbench.model.families.normal import NormalMixture
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Model
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import ClassMixture, Mixture
from bnnbench.model.terms.linear import Regression
from bnnbench.model.terms.network import Network
from bnnbench.tables.columns import Column
from bnnbench.tables.schema import Schema
from bnnbench.tables.targets import ClassTarget


def read_format_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], Fit]:
    options = {**header["options"], "method": _method(header["options"]["method"])}
    if isinstance(options.get("hidden"), list):
        options["hidden"] = tuple(options["hidden"])
    target, facts, method = header["target"], header["posterior"]["facts"], _method(header["method"])
    labels = ClassTarget(np.array(target["classes"], target["dtype"])) if "classes" in target else None
    posterior = Posterior(
        arrays["draws"],
        log_density=arrays.get("log_density"),
        divergent=arrays.get("divergent"),
        checkpoints={int(name[11:]): draws for name, draws in arrays.items() if name.startswith("checkpoint_")},
        steps=getattr(method, "steps", 0),
        seconds=facts["seconds"],
        **{**header["posterior"], "notes": tuple(header["posterior"]["notes"])},
    )
    fitted = FittedModel(_model(header["network"], {} if labels else {"scale": TargetScale(**target)}), posterior)
    watched = Watched(arrays["watched_rows"], arrays["watched_prediction"], arrays.get("watched_sigma"))
    fit = Fit(
        _encoding(header, arrays),
        labels,
        (header["target_name"],),
        fitted,
        method,
        replace(watched, monte_carlo_error=_monte_carlo_error(watched) if posterior.has_chains else np.nan),
        Fingerprint(facts["rows"]),
        conformity=arrays["conformity"],
    )
    return options, fit


def _method(packed: Any) -> Any:
    if isinstance(packed, str):
        return packed
    name, options = packed
    return METHODS[name](**{key: tuple(value) if isinstance(value, list) else value for key, value in options.items()})


def _model(network: dict[str, Any], scale: dict[str, TargetScale]) -> Model:
    name, options = network["likelihood"]
    family, groups, hidden = FAMILIES[name](**scale, **options), (1,) * network["n_inputs"], tuple(network["hidden"])
    term = (
        Network(groups, hidden, family.n_outputs, network["activation"])
        if hidden
        else Regression(groups, family.n_outputs)
    )
    return Model((term,), family, network["prior_name"], network["ordered_biases"])


def _encoding(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
    schema = Schema([Column(**column) for column in header["columns"]], header["by_name"])
    whole = Plain(arrays["centre"], arrays["scale"], arrays["bound"])
    ends = np.cumsum([len(whole.names(column)) for column in schema.used])[:-1]
    return Encoding(
        schema, tuple(map(Plain, *(np.split(own, ends) for own in (whole.centre, whole.scale, whole.bound))))
    )


def _monte_carlo_error(watched: Watched) -> float:
    """The file has only the noise's average, and for classes only the likeliest one's odds. They come close."""
    flat = watched.prediction.reshape(-1, len(watched.rows)).astype(float)
    if len(flat) < 2:
        return np.nan
    mixture: Mixture = ClassMixture(special.log_expit(np.stack([-flat, flat], axis=1)))
    if watched.sigma is not None:
        mixture = NormalMixture(TargetScale(), flat, watched.sigma.reshape(-1, 1))
    return float(np.sqrt(mixture.monte_carlo_variance(len(watched.prediction)).mean()))

"""Settling a model's choices once, on all the rows, so that fits to parts of them describe the same model."""

from sklearn.base import clone

from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.baselines import settled_roles
from bnnbench.estimators.spec import Prepared
from bnnbench.inference.choose import choose_method
from bnnbench.model.terms.network import Network


def pinned(model: BayesianEstimator, prepared: Prepared) -> BayesianEstimator:
    """A copy whose column roles, network and method no longer depend on which rows it is given."""
    spec, options = model.spec(), vars(settled_roles(prepared.encoding.schema))
    if isinstance(network := prepared.problem.model.terms[0], Network):
        options = options | {"hidden": network.hidden, "activation": network.activation}
    method = choose_method(model.method, prepared.problem, spec.stan_file is not None or model.output_dir is not None)
    return clone(model).set_params(**options, method=method, output_dir=None)

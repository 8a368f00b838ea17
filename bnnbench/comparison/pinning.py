"""Settling a model's choices once, on all the rows, so that fits to parts of them describe the same model."""

from sklearn.base import clone

from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.baselines import settled_roles
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.spec import Prepared
from bnnbench.inference.choose import choose_method


def pinned(model: BayesianEstimator, rows: Rows, prepared: Prepared) -> BayesianEstimator:
    """A copy whose column roles, hidden layers and method no longer depend on which rows it is given."""
    spec, options = model.spec(), vars(settled_roles(prepared.encoding.schema))
    if hidden := spec.hidden_widths(rows, prepared.labels):
        options = options | {"hidden": hidden}
    method = choose_method(model.method, prepared.problem, spec.stan_file is not None or model.output_dir is not None)
    return clone(model).set_params(**options, method=method, output_dir=None)

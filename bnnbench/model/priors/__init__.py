"""Priors on the terms' weights. Each mirrors its branch of the Stan functions."""

from bnnbench.model.priors.gamma import Gamma
from bnnbench.model.priors.hierarchical import Hierarchical
from bnnbench.model.priors.horseshoe import Horseshoe
from bnnbench.model.priors.standard import Prior

PRIORS: dict[str, type[Prior]] = {prior.name: prior for prior in (Prior, Gamma, Hierarchical, Horseshoe)}

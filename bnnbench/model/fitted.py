"""A fitted model as its users see it: named parameters, and a predictive distribution for any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from bnnbench.model.likelihoods import StudentNoise
from bnnbench.model.network import Network
from bnnbench.model.posterior import Posterior, map_outputs
from bnnbench.model.predictive import mixture_of

T = TypeVar("T")


class Fitted(Protocol):
    @property
    def posterior(self) -> Posterior: ...

    def describe(self) -> str:
        """The model in a line."""

    def parameters(self) -> dict[str, np.ndarray]:
        """The draws by name, each (chain, draw, ...), on the standardised scale."""

    def map_mixtures(self, x: np.ndarray, use: Callable[[Any, slice], T], n_jobs: int = 1) -> list[T]:
        """`use(mixture, rows)` for each block of rows."""


@dataclass(frozen=True)
class FittedNetwork:
    """Predicts from arrays alone, with no CmdStan."""

    network: Network
    posterior: Posterior

    def describe(self) -> str:
        network = self.network
        form = f"Network of {' + '.join(map(str, network.hidden))} {network.activation} units"
        noise = f", {network.likelihood.name} noise" if network.likelihood.noise_names else ""
        return (
            f"{form if network.hidden else 'Logistic regression'} on {network.n_inputs:,} features "
            f"({network.n_weights:,} weights), {network.prior_name} prior{noise}"
        )

    def parameters(self) -> dict[str, np.ndarray]:
        network, theta = self.network, self.posterior.flat
        named: dict[str, np.ndarray] = {}
        for number, layer in enumerate(network.scaled_layers(np, theta)[0], start=1):
            if network.hidden:
                named |= {f"weights_{number}": layer[:, :-1], f"biases_{number}": layer[:, -1]}
            elif layer.shape[2] == 1:
                named |= {"coef": layer[:, :-1, 0], "intercept": layer[:, -1, 0]}
            else:
                named |= {"coef": layer[:, :-1].mT, "intercept": layer[:, -1]}
        if network.prior.count_scales(network.sizes):
            named["prior_scale"] = np.exp(theta[:, network.scales])
        if isinstance(network.likelihood, StudentNoise):
            named["nu"] = network.likelihood.degrees_of_freedom(np, theta[:, network.noise])[:, 0]
        chains_and_draws = self.posterior.draws.shape[:2]
        return {name: values.reshape(chains_and_draws + values.shape[1:]) for name, values in named.items()}

    def map_mixtures(self, x: np.ndarray, use: Callable[[Any, slice], T], n_jobs: int = 1) -> list[T]:
        network, theta = self.network, self.posterior.flat
        return map_outputs(network, theta, x, lambda out, rows: use(mixture_of(network, theta, out), rows), n_jobs)

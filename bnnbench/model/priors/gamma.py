"""Normal(0, 1 / precision) weights, with Gamma priors on that precision and on the noise's (Liu and Wang 2016)."""

import numpy as np

from bnnbench.model.blocks import Block, LogSdOfGammaPrecision
from bnnbench.model.maths import Maths
from bnnbench.model.priors.standard import Prior

_NETWORK_RATE, _REGRESSION_RATE, _NOISE_RATE = 0.1, 0.01, 0.1  # the paper's


class Gamma(Prior):
    name = "gamma"
    stan_code = 2
    sigma = LogSdOfGammaPrecision(_NOISE_RATE)

    @property
    def blocks(self) -> tuple[Block, ...]:
        rate = _NETWORK_RATE if len(self.terms[0].layers) > 1 else _REGRESSION_RATE
        return (Block("log_weight_sd", prior=LogSdOfGammaPrecision(rate)),)

    def log_density(self, xp: Maths, stored: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
        return stored * stored * (-0.5 * xp.exp(-2 * log_scales)) - log_scales

    def stored_sd(self, log_scales: np.ndarray) -> np.ndarray:
        return np.exp(log_scales)

"""Simulation-based calibration of NUTS (Talts et al. 2018).

Draw parameters from the prior and data from them, and fit. If the sampler is right, the truth's
rank among the posterior draws is uniform. Weights have symmetries, so functions of them are ranked.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bnnbench.benchmarks.bench import Bench
from bnnbench.inference.choose import fit_posterior
from bnnbench.inference.held_out_noise import outputs_on
from bnnbench.inference.nuts import NUTS
from bnnbench.inference.protocol import Run
from bnnbench.model.likelihoods import ConstantNoise, TwoClasses
from bnnbench.model.network import Network, Problem
from bnnbench.model.predictive import mixture_of
from bnnbench.runtime.errors import check_choice

NETWORKS = {"logistic": Network(3, (), TwoClasses()), "network": Network(2, (3,), ConstantNoise(0.1))}
SAMPLER = NUTS(chains=1, warmup=150, draws=490, burn_in=100, target_accept=0.9)
ROWS, THIN, BINS = 20, 10, 5  # 49 draws give 50 ranks, ten to a bin


def simulate_and_rank(model: str, seed: int, fitted_as: Network | None = None) -> dict[str, Any]:
    """`fitted_as` fits another model than the one that made the data, to show that the check can fail."""
    network, random = NETWORKS[model], np.random.default_rng(seed)
    truth = network.sample_prior(1, random)
    inputs = Problem(network, random.normal(size=(ROWS, network.n_inputs)), np.zeros(ROWS), np.ones(ROWS))
    y = mixture_of(network, truth, outputs_on(inputs, truth)).sample(random)[0]
    problem = Problem(fitted_as or network, inputs.x, y, inputs.row_weight)
    draws = fit_posterior(SAMPLER.for_problem(problem), problem, Run(seed)).flat[::THIN]

    def quantities(own: Network, theta: np.ndarray) -> dict[str, np.ndarray]:
        outputs = outputs_on(Problem(own, inputs.x, y, inputs.row_weight), theta)
        return {
            "first row's output": outputs[:, 0, 0],
            "log likelihood": mixture_of(own, theta, outputs).log_likelihood(y).sum(axis=1),
            "size of the weights": np.linalg.norm(theta[:, own.weights], axis=1),
            "last parameter": theta[:, -1],  # the intercept, or log sigma
        }

    true, drawn = quantities(network, truth), quantities(problem.network, draws)
    return {"ranks": {name: int((drawn[name] < true[name]).sum()) for name in true}}


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's ranks in bins, and the chi-squared test's p-value."""
    counts = ranks.apply(lambda own: np.bincount(own // THIN, minlength=BINS)).T
    return counts.assign(p=stats.chisquare(counts.to_numpy(), axis=1).pvalue).rename_axis("quantity")


def run(bench: Bench, seeds: int = 300, only: Sequence[str] = tuple(NETWORKS)) -> None:
    for model in only:
        check_choice("model", model, NETWORKS)
    results = bench.grid(simulate_and_rank, model=only, seed=range(seeds))
    table = pd.concat(
        {model: uniformity(pd.DataFrame(list(own))) for model, own in results.groupby("model")["ranks"]},
        names=["model"],
    )
    passes = table["p"].min() > 0.05 / len(table)
    bench.show("ranks", table, f"{seeds} simulations {'pass' if passes else 'FAIL'} at 5% over all quantities")
    bench.failures += [] if passes else ["the ranks are not uniform"]


if __name__ == "__main__":
    run(Bench("sbc"))

"""Simulation-based calibration of NUTS (Talts et al. 2018).

Draw parameters from the prior and data from them, and fit. If the sampler is right, the truth's
rank among the posterior draws is uniform. Weights have symmetries, so functions of them are ranked.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bnnbench import BayesianLogisticRegression, BNNRegressor
from bnnbench.benchmarks.bench import Bench
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.inference.choose import fit_posterior
from bnnbench.inference.nuts import NUTS
from bnnbench.inference.protocol import Run
from bnnbench.model.data import Data, Target
from bnnbench.model.families.flexible import Flexible
from bnnbench.model.families.normal import ConstantNoise
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Model, Problem
from bnnbench.runtime.errors import check_choice

SAMPLER = NUTS(chains=1, warmup=60, draws=490, burn_in=400, max_depth=8, target_accept=0.9)
ROWS, THIN, BINS = 20, 10, 5  # 49 draws give 50 ranks, ten to a bin
ESTIMATORS: dict[str, BayesianEstimator] = {
    "logistic": BayesianLogisticRegression(prior="standard"),
    "network": BNNRegressor(3, prior="standard", noise="constant"),
    "default": BNNRegressor(3),  # with knots, a linear term, pooled levels and the learned transformation
}


@cache
def design(name: str) -> Problem:
    """The model for a pilot table, whose features and whose target's knots then stay as they are."""
    random, spec = np.random.default_rng(0), ESTIMATORS[name].spec()
    X = pd.DataFrame(
        {"a": random.normal(size=3 * ROWS), "b": random.exponential(size=3 * ROWS), "c": list("xyz") * ROWS}
    )
    problem = spec.prepare(spec.read(X, X["a"] > 0 if name == "logistic" else X["a"] + X["b"] ** 2)).problem
    family = problem.model.family
    if isinstance(family, Flexible):  # a simulated value is never a slip
        family = replace(family, tame=(-np.inf, np.inf))
    if isinstance(family, ConstantNoise):  # the prior's smallest sigmas are beyond any sampler in so short a run
        family = replace(family, sigma_floor=0.1)
    return Problem(replace(problem.model, family=family), problem.data.rows(slice(ROWS)))


def simulate_and_rank(name: str, seed: int, fitted_as: Model | None = None) -> dict[str, Any]:
    """`fitted_as` fits another model than the one that made the data, to show that the check can fail."""
    model, features, random = design(name).model, design(name).data.features, np.random.default_rng(seed)
    truth = model.sample_prior(1, random)
    target = Target(FittedModel.of(model, truth).mixture(features).sample(random)[0])
    problem = Problem(fitted_as or model, Data(features, target, np.ones(ROWS)))
    draws = fit_posterior(SAMPLER.for_problem(problem), problem, Run(seed)).flat[::THIN]

    def quantities(own: Model, theta: np.ndarray) -> dict[str, np.ndarray]:
        fitted = FittedModel.of(own, theta)
        return {
            "first row's output": fitted.outputs(features)[:, 0, 0],
            "log likelihood": fitted.mixture(features).log_likelihood(target).sum(axis=1),
            "size of the weights": np.linalg.norm(theta[:, own.weights], axis=1),
            "last parameter": theta[:, -1],  # the intercept, log sigma, or one that shapes the transformation
        }

    true, drawn = quantities(model, truth), quantities(problem.model, draws)
    return {"ranks": {quantity: int((drawn[quantity] < true[quantity]).sum()) for quantity in true}}


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's ranks in bins, and the chi-squared test's p-value."""
    counts = ranks.apply(lambda own: np.bincount(own // THIN, minlength=BINS)).T
    return counts.assign(p=stats.chisquare(counts.to_numpy(), axis=1).pvalue).rename_axis("quantity")


def run(bench: Bench, seeds: int = 300, only: Sequence[str] = tuple(ESTIMATORS)) -> None:
    for model in only:
        check_choice("model", model, ESTIMATORS)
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

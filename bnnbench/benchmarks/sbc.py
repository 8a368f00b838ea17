"""Simulation-based calibration of NUTS (Talts et al. 2018).

Draw parameters from the prior and data from them, and fit. If the sampler is right, the truth's
rank among the posterior draws is uniform. Weights have symmetries, so functions of them are ranked.

That tests two things at once: the density, and that a short run reaches all of it. Chains that start
from the truth test the density alone, however slowly they mix (Gandy and Scott 2020).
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

SAMPLER = NUTS(warmup=60, burn_in=400, max_depth=8, target_accept=0.9)
ROWS, KEPT, BINS = 20, 49, 5  # 49 draws give 50 ranks, ten to a bin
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


def from_data(problem: Problem, truth: np.ndarray, seed: int) -> np.ndarray:
    """As any fit starts."""
    method = replace(SAMPLER, chains=1, draws=10 * KEPT).for_problem(problem)
    return fit_posterior(method, problem, Run(seed)).flat[::10]


def from_truth(problem: Problem, truth: np.ndarray, seed: int) -> np.ndarray:
    """NUTS is reversible, so two chains from the truth make one that has the truth at a random place."""
    method = replace(SAMPLER, chains=2, draws=2 * KEPT).for_problem(problem)
    tuned, random = fit_posterior(method, problem, Run(seed)), np.random.default_rng([seed, 1])
    placed = replace(tuned, states=tuned.states | {"position": np.repeat(truth, 2, axis=0)})
    both = fit_posterior(method, problem, Run(int(random.integers(2**31))), placed).draws[:, 2 * KEPT + 1 :: 2]
    before = random.integers(KEPT + 1)
    return np.concatenate([both[0, :before], both[1, : KEPT - before]])


STARTS = {"data": from_data, "truth": from_truth}


def simulate_and_rank(name: str, start: str, seed: int, fitted_as: Model | None = None) -> dict[str, Any]:
    """`fitted_as` fits another model than the one that made the data, to show that the check can fail."""
    model, features, random = design(name).model, design(name).data.features, np.random.default_rng(seed)
    truth = model.sort_units(model.sample_prior(1, random))  # as the draws' are
    target = Target(FittedModel.of(model, truth).mixture(features).sample(random)[0])
    problem = Problem(fitted_as or model, Data(features, target, np.ones(ROWS)))
    draws = STARTS[start](problem, truth, seed)
    has_moved = ~np.isclose(draws, truth, rtol=1e-6).all(axis=1)
    ties_below = random.integers((~has_moved).sum() + 1)

    def quantities(own: Model, theta: np.ndarray) -> dict[str, np.ndarray]:
        fitted = FittedModel.of(own, theta)
        return {
            "first row's output": fitted.outputs(features)[:, 0, 0],
            "log likelihood": fitted.mixture(features).log_likelihood(target).sum(axis=1),
            "size of the weights": np.linalg.norm(theta[:, own.weights], axis=1),
            "last parameter": theta[:, -1],  # the intercept, log sigma, or one that shapes the transformation
        }

    true, drawn = quantities(model, truth), quantities(problem.model, draws)
    return {"ranks": {key: int((drawn[key] < true[key])[has_moved].sum() + ties_below) for key in true}}


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's ranks in bins, and the chi-squared test's p-value."""
    counts = ranks.apply(lambda own: np.bincount(own * BINS // (KEPT + 1), minlength=BINS)).T
    return counts.assign(p=stats.chisquare(counts.to_numpy(), axis=1).pvalue).rename_axis("quantity")


def run(bench: Bench, seeds: int = 300, only: Sequence[str] = tuple(ESTIMATORS)) -> None:
    for model in only:
        check_choice("model", model, ESTIMATORS)
    results = bench.grid(simulate_and_rank, model=only, start=STARTS, seed=range(seeds))
    keys = ["model", "start"]
    table = pd.concat(
        {key: uniformity(pd.DataFrame(list(own))) for key, own in results.groupby(keys)["ranks"]}, names=keys
    )
    table["passes"] = table["p"] > 0.05 / len(table)
    bench.show("ranks", table, f"{seeds} simulations, tested at 5% over all quantities")
    bench.failures += [f"the ranks are not uniform: {', '.join(row)}" for row in table.index[~table["passes"]]]


if __name__ == "__main__":
    run(Bench("sbc"))

"""NUTS under the ordered-bias constraint, against sampling freely and sorting the units afterwards."""

from typing import Any

from sklearn.datasets import load_diabetes, make_friedman1

from bnnbench import NUTS, BNNRegressor
from bnnbench.benchmarks.bench import Bench, measure, summary
from bnnbench.datasets.splits import random_split
from bnnbench.datasets.synthetic import toy

TABLES = {
    "diabetes": lambda seed: load_diabetes(return_X_y=True),
    "friedman": lambda seed: make_friedman1(1300, noise=0.5, random_state=seed),
    "toy": toy,
}


def fit(table: str, biases: str, seed: int) -> dict[str, Any]:
    X, y = TABLES[table](seed)
    train, test = random_split(len(y), 300, seed)
    method = NUTS(draws=200, ordered=biases == "constrained")
    model = BNNRegressor(hidden=10, method=method, random_state=seed).fit(X[train], y[train])
    r_hat = model.convergence().table["median R-hat"]
    return {
        **measure(model, X[test], y[test]),
        "R-hat of predictions": r_hat["predictions"],
        "R-hat of weights": r_hat["weights"],
    }


def run(bench: Bench, seeds: int = 3) -> None:
    results = bench.grid(fit, table=TABLES, biases=["constrained", "sorted afterwards"], seed=range(seeds))
    columns = ["log_likelihood", "R-hat of predictions", "R-hat of weights", "seconds"]
    bench.show("scores", summary(results, ["table", "biases"], columns), f"median R-hat, mean of {seeds} seeds")


if __name__ == "__main__":
    run(Bench("ordering"))

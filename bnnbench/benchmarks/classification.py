"""BNNClassifier at its defaults against scikit-learn's network and gradient boosting, by 5-fold log loss."""

from collections.abc import Sequence

import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier

from bnnbench import BNNClassifier, compare
from bnnbench.benchmarks.bench import Bench
from bnnbench.datasets.public import german_credit, iris
from bnnbench.runtime.errors import check_choice

TABLES = {
    "iris": iris,
    "wine cultivars": lambda: datasets.load_wine(return_X_y=True),
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "german credit": german_credit,
    "digits": lambda: datasets.load_digits(return_X_y=True),
}


def run(bench: Bench, only: Sequence[str] = tuple(TABLES)) -> None:
    # The baselines get standardised features, and MLPClassifier the iterations that it asks for.
    models = {
        "bnnbench": BNNClassifier(),
        "MLPClassifier": MLPClassifier(max_iter=1000),
        "gradient boosting": HistGradientBoostingClassifier(),
    }
    tables = {}
    for name in only:
        check_choice("table", name, TABLES)
        tables[name] = compare(models, *TABLES[name](), out=bench.folder / "fits")
        bench.failures += filter(None, tables[name]["error"])
    bench.show("scores", pd.concat(tables, names=["table"])[["log_loss", "log_loss_se", "accuracy", "fit_seconds"]])


if __name__ == "__main__":
    run(Bench("classification"))

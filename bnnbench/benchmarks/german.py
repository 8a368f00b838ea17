"""German credit: how near each method comes to the known posterior of a logistic regression."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bnnbench import MCLMC, NUTS, BayesianLogisticRegression
from bnnbench.benchmarks.bench import Bench, summary
from bnnbench.datasets.public import german_credit
from bnnbench.inference.choose import METHODS

SETTINGS = {"mclmc-small-step": MCLMC(energy_variance=1e-5), "reference": NUTS(draws=25_000)}


def fit(method: str) -> dict[str, Any]:
    model = BayesianLogisticRegression(prior="standard", method=SETTINGS.get(method, method), random_state=0)
    draws = model.fit(*german_credit()).posterior_.flat  # 24 standardised coefficients, then the intercept
    convergence = model.convergence()
    return {
        "mean": draws.mean(axis=0, dtype=float),
        "sd": draws.std(axis=0, dtype=float),
        "max R-hat": convergence.table["max R-hat"].max(),
        "seconds": model.posterior_.facts["seconds"],
        "verdict": convergence.verdict,
    }


def published_reference() -> tuple[np.ndarray, np.ndarray] | None:
    """The means and sds from TensorFlow Probability's inference gym, if BNNBENCH_DATA holds them."""
    path = Path(os.environ.get("BNNBENCH_DATA", ""), "german_credit", "ground_truth_logistic.json")
    if not path.is_file():
        return None
    truth = json.loads(path.read_text())
    return np.array(truth["mean"]), np.array(truth["sd"])


def run(bench: Bench, methods: Sequence[str] = (*METHODS, "mclmc-small-step")) -> None:
    results, published = bench.grid(fit, method=methods), published_reference()
    mean, sd = published or map(np.array, bench.grid(fit, method=["reference"]).iloc[0][["mean", "sd"]])
    results["worst mean error (sd)"] = [np.max(np.abs(own - mean) / sd) for own in results["mean"]]
    results["worst sd error (%)"] = [100 * np.max(np.abs(own / sd - 1)) for own in results["sd"]]
    results["max R-hat"] = results["max R-hat"].astype(float)
    table = summary(results, "method", ["worst mean error (sd)", "worst sd error (%)", "max R-hat", "seconds"])
    bench.show("errors", table, f"against {'the published reference' if published else '100,000 NUTS draws'}")


if __name__ == "__main__":
    run(Bench("german"))

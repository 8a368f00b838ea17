"""Files that 0.1.0 saved, and what it predicted from them. Neither is ever regenerated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnnbench import load

FOLDER = Path(__file__).parent / "saved" / "0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"])  # among them a blank, a new level and a far-off number

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning", "ignore::bnnbench.ExtrapolationWarning")

ANSWERS = {
    "function_interval": lambda model: model.predict_interval(ROWS, 0.8, "mean"),
    "mean_and_sd": lambda model: model.predict(ROWS, return_std=True),
    "interval": lambda model: model.predict_interval(ROWS, 0.9),
    "sigma": lambda model: model.sigma_,
    "probabilities": lambda model: model.predict_proba(ROWS),
    "set": lambda model: model.predict_set(ROWS, 0.9),
    "intercept": lambda model: model.intercept_,
}


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_predicts_what_it_did_even_after_saving_it_again(name, tmp_path):
    expected, opened = EXPECTED["models"][name], load(FOLDER / f"{name}.bnn")
    opened.save(tmp_path / "again.bnn")
    for model in (opened, load(tmp_path / "again.bnn")):
        for key in ANSWERS.keys() & expected.keys():
            np.testing.assert_allclose(ANSWERS[key](model), expected[key], rtol=2e-6, atol=1e-9, err_msg=key)
        np.testing.assert_allclose(model.log_density(ROWS, expected["y"]), expected["log_density"], rtol=1e-6)
        assert model.convergence().verdict == expected["verdict"]
        assert model.outside_training(ROWS).tolist() == expected["outside"]
        assert "labels" not in expected or model.predict(ROWS).tolist() == expected["labels"]
        if "coef" in expected:
            assert_same_coefficients(model, pd.DataFrame(expected["coef"]))


def assert_same_coefficients(model, old):
    """0.1.0's `coef_` had a term for every feature. Now it has one a column, and `coefficients()` has them all."""
    np.testing.assert_allclose(model.coef_, old.reindex(columns=model.coef_names_, fill_value=0), rtol=1e-6)
    assert {"size", "fragile=True", "sent"} < set(model.coef_names_)
    old, new = old if len(old) == 1 else (old - old.iloc[0]).iloc[1:], model.coefficients()
    for term, rows in new.groupby("term"):
        if term != "intercept":
            column, reference = term.split("=")[0], rows["reference"].iloc[0]
            level, against = (old.get(name, 0) for name in (term, f"{column}={reference}"))
            np.testing.assert_allclose(rows["estimate"], level - against, atol=1e-6, err_msg=term)

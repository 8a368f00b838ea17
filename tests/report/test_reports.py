import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from support import QUICK, curve, messy_table

from bnnbench import BNNClassifier, BNNRegressor, compare

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")


def assert_self_contained(page):
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not re.search(r"<script|@import|url\(", page)


def test_the_findings_recover_the_truth(regressor):
    found = regressor.explain()
    assert list(found["importance"].index) == ["0", "1", "2"]
    assert found["importance"].loc["2", "upper"] < found["importance"].loc["1", "lower"]
    line = found["dependence"].query("column == '1'")
    assert np.polyfit(line["value"].astype(float), line["mean"], 1)[0] == pytest.approx(0.3, abs=0.06)
    assert found["uncertainty"]["noise"].mean() == pytest.approx(0.2, abs=0.05)
    assert (found["calibration"]["coverage"] - found["calibration"]["probability"]).abs().max() < 0.15
    simulated = {
        name: found[name].drop(columns="observed").loc[0.5].std() for name in ("prior_check", "posterior_check")
    }
    assert simulated["prior_check"] > 5 * simulated["posterior_check"]


@pytest.mark.parametrize("fixture", ["regressor", "classifier"])
def test_every_figure_draws_and_plain_answers_come_first(fixture, request, tmp_path):
    from matplotlib import pyplot

    model = request.getfixturevalue(fixture)
    found = model.explain()
    assert len(found.figures) == 10
    for name in found.figures:
        assert found.plot(name).has_data()
    pyplot.close("all")
    page = model.report(tmp_path / "fit.html").read_text()
    assert_self_contained(page)
    first_screen, rest = page.split("<h2>", 1)
    assert all(answer.question in first_screen for answer in found.answers)
    assert "R-hat" not in first_screen
    assert f"Verdict: {model.convergence().verdict}" in rest
    assert model.convergence().verdict in model._repr_mimebundle_()["text/html"]


def test_users_text_stays_text(tmp_path):
    X, y = curve()
    frame = pd.DataFrame(X, columns=["<i>one</i>", r"$\notmath$", "=1+1"])
    labels = pd.Series(np.where(y > 0, "<u>up</u>", "_$down$"), name="<script>x</script>")
    model = BNNClassifier(3, method=QUICK["mclmc"], random_state=0)
    table = compare({"<i>net</i>": model, "$a$ $b": "linear"}, frame, labels, cv=2)
    for path in (
        model.fit(frame, labels).report(tmp_path / "fit.html"),
        table.report(tmp_path / "compare.html"),
    ):
        page = path.read_text()
        assert_self_contained(page)
        assert not re.search("<i>|<u>", page)
        assert "&lt;i&gt;" in page


def test_a_point_fit_of_a_messy_table_reports_with_no_chains(tmp_path):
    table = messy_table()
    model = BNNRegressor(4, method=QUICK["lbfgs"], random_state=0).fit(table.drop(columns="price"), table["price"])
    assert set(model.explain().parts("dependence")) == {"size", "colour", "fragile", "sent"}
    page = model.report(tmp_path / "fit.html").read_text()
    assert "R-hat" not in page
    assert "leave out the uncertainty" in page

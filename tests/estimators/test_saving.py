import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import QUICK, ROOT, curve, messy_table, python

from bnnbench import SVGD, BayesianLogisticRegression, BNNRegressor, load
from bnnbench.estimators.saved_file import FORMAT

SAVED = ROOT / "tests" / "estimators" / "saved"
X, Y = curve()
DRAWS = "fit.fitted.posterior.draws.npy"

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")


def rewritten(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in (members | {name: content(members[name])}).items():
            archive.writestr(member, data)
    return path


def test_a_model_comes_back_whole(tmp_path):
    table = messy_table()
    features, method = table.drop(columns="price"), SVGD(particles=5, steps=50, checkpoints=(10,))
    model = BNNRegressor((3, 2), noise="student", target_transform="log", method=method, keep=["depot"], random_state=1)
    new = messy_table(seed=1)
    model.fit(features, table["price"]).calibrate(new, new["price"]).save(tmp_path / "fit.bnn")
    loaded = load(tmp_path / "fit.bnn")
    assert (loaded.get_params(), loaded.method_, loaded.sigma_) == (
        model.get_params(),
        model.method_,
        model.sigma_,
    )
    np.testing.assert_array_equal(loaded.predict_interval(features), model.predict_interval(features))
    pd.testing.assert_frame_equal(loaded.trace(new, new["price"]), model.trace(new, new["price"]))
    pd.testing.assert_frame_equal(loaded.columns_, model.columns_)
    assert table["note"][0].encode() not in (tmp_path / "fit.bnn").read_bytes()


@pytest.mark.parametrize(
    "labels", [[False, True], [3, 10], [0.5, 1.5], ["=1+1", "<b>"], pd.to_datetime(["2020", "2021"])], ids=str
)
def test_labels_keep_their_type(labels, tmp_path):
    y = pd.Series(labels)[(Y > 0).astype(int)]
    model = BayesianLogisticRegression(method=QUICK["mclmc"]).fit(X, y)
    model.save(tmp_path / "fit.bnn")
    np.testing.assert_array_equal(load(tmp_path / "fit.bnn").predict(X), model.predict(X), strict=True)


def test_diagnostics_survive_and_training_rows_do_not(regressor, tmp_path):
    regressor.save(tmp_path / "fit.bnn")
    loaded = load(tmp_path / "fit.bnn")
    assert str(loaded.convergence()) == str(regressor.convergence())
    assert loaded.loo(X, Y).elpd == regressor.loo().elpd
    with pytest.raises(ValueError, match="holds no training rows"):
        loaded.loo()
    with pytest.raises(ValueError, match="needs the 120 training rows"):
        loaded.loo(X[:50], Y[:50])


def test_it_predicts_with_no_cmdstan_and_no_compiler(regressor, tmp_path):
    regressor.save(tmp_path / "fit.bnn")
    code = (
        "import sys; sys.modules['cmdstanpy'] = sys.modules['rattler'] = None; import bnnbench;"
        f"print(bnnbench.load({str(tmp_path / 'fit.bnn')!r}).predict_interval({X[:3].tolist()}).tolist())"
    )
    output, errors = python(
        code, PATH="", CMDSTAN="", HOME=str(tmp_path), BNNBENCH_CACHE=str(tmp_path / "cache")
    ).communicate()
    assert json.loads(output) == regressor.predict_interval(X[:3]).tolist(), errors
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("path", [SAVED / "format-1.bnn"], ids=lambda path: path.name)
def test_models_saved_in_every_released_format_still_open(path):
    """These files and their expected values are never regenerated."""
    model, expected = load(path), json.loads(path.with_suffix(".json").read_text())
    rows = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(model.predict_interval(rows), expected["interval"], rtol=1e-6)
    assert model.convergence().table.loc["predictions", "max R-hat"] == pytest.approx(expected["max R-hat"])


def test_damaged_files_are_named(regressor, tmp_path):
    regressor.save(path := tmp_path / "fit.bnn")
    whole = path.read_bytes()
    middle = len(whole) // 2
    for content in (
        b"",
        b"a,b\n1,2\n",
        whole[:middle],
        whole[:-10],
        whole[:middle] + b"\xff\x00\xff" + whole[middle + 3 :],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated, damaged or not a bnnbench model"):
            load(path)
    path.write_bytes(whole)
    with pytest.raises(ValueError, match="format 99.*Upgrade"):
        load(rewritten(path, "header.json", lambda text: text.replace(b'"format": %d' % FORMAT, b'"format": 99')))


def test_a_pickled_array_is_refused(regressor, tmp_path):
    regressor.save(path := tmp_path / "fit.bnn")
    np.save(buffer := io.BytesIO(), np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle"):
        load(rewritten(path, DRAWS, lambda _: buffer.getvalue()))

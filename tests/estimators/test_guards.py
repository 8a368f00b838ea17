"""What the estimators refuse or warn of, and that it holds after pickling and saving too."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.feature_selection import SelectFromModel
from support import QUICK, ROOT, curve

from bnnbench import BayesianLogisticRegression, BNNClassifier, BNNRegressor, ExtrapolationWarning, load

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}
X, Y = curve(600)
TRAIN = slice(300)


@pytest.fixture(scope="module")
def model():
    return BNNRegressor(4, **QUICKLY).fit(X[TRAIN], Y[TRAIN])


@pytest.fixture(params=["fitted", "pickled", "saved"])
def revived(request, tmp_path):
    """Gives a copy of a model, by one of the ways in which users keep one."""

    def copy(model):
        if request.param == "fitted":
            return type(model)(**model.get_params(deep=False)).adopt(model.fit_)
        if request.param == "pickled":
            return pickle.loads(pickle.dumps(model))
        model.save(tmp_path / "fit.bnn")
        return load(tmp_path / "fit.bnn")

    return copy


@pytest.mark.parametrize("n_seen", [200, 170, 60])
def test_calibration_measures_the_share_of_training_rows(model, revived, n_seen):
    rows = np.random.default_rng(0).permutation(np.arange(300 - n_seen, 500 - n_seen))
    with pytest.raises(ValueError, match="training rows") as refusal:
        revived(model).calibrate(X[rows].astype(np.float32), Y[rows])
    assert int(str(refusal.value).split()[1].rstrip("%")) == pytest.approx(n_seen / 2, abs=7)


def test_calibration_takes_new_rows_even_where_rows_repeat_by_nature(model, revived):
    assert len(revived(model).calibrate(X[300:], Y[300:]).fit_.conformity) == 300
    coarse, labels = X.round(), Y > 0
    classifier = revived(BNNClassifier(3, **QUICKLY).fit(coarse[TRAIN], labels[TRAIN]))
    assert len(classifier.calibrate(coarse[300:], labels[300:]).fit_.conformity) == 300


def test_leave_one_out_needs_the_training_rows_in_any_order(model, revived):
    order, kept = np.random.default_rng(0).permutation(300), revived(model)
    assert kept.loo(X[order], Y[order]).elpd == pytest.approx(model.loo().elpd, abs=1e-4)
    for other in ((X[300:], Y[300:]), (X[TRAIN], Y[order])):
        with pytest.raises(ValueError, match="these differ"):
            kept.loo(*other)


def test_leave_one_out_refuses_a_weighted_fit(revived):
    weighted = BNNRegressor(3, **QUICKLY).fit(X[:60], Y[:60], 1 + np.arange(60) % 3)
    with pytest.raises(ValueError, match="weighted rows"):
        revived(weighted).loo(X[:60], Y[:60])


def test_leave_one_out_of_a_sure_classifier_is_near_its_held_out_score():
    features, labels = X[:, :2], X[:, 0] > 0
    model = BayesianLogisticRegression(method="mclmc", random_state=0).fit(features[TRAIN], labels[TRAIN])
    assert model.sample_predictive(features[TRAIN], kind="mean").max() == 1
    result = model.loo()
    assert np.isfinite(result.pointwise["elpd"]).all()
    assert result.elpd == pytest.approx(model.log_density(features[300:], labels[300:]).sum(), abs=3 * result.se)


@pytest.mark.parametrize("ask", ["scores", "log_density", "calibrate"])
def test_scoring_far_rows_warns(model, revived, ask):
    far = X[300:340].copy()
    far[:3, 1] = 50
    with pytest.warns(ExtrapolationWarning, match=r"'1' \(3\)"):
        getattr(revived(model), ask)(far, Y[300:340])


def test_a_number_with_blanks_is_far_only_where_it_is_far():
    blanked = np.where(np.arange(300)[:, None] % 10, X[TRAIN], np.nan)
    model = BNNRegressor(3, **QUICKLY).fit(blanked, Y[TRAIN])
    assert model.outside_training([[-1.5, np.nan, 0], [0, 50, 0]]).tolist() == ["", "1"]


def test_coefficients_line_up_with_the_input_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"same": 1.0, "kind": random.choice(list("abc"), 600), "noise": X[:, 1], "signal": X[:, 0]})
    table.loc[::9, "noise"] = np.nan
    labels = random.random(600) < special.expit(3 * X[:, 0])
    model = BayesianLogisticRegression(**QUICKLY).fit(table, labels)
    assert [name.split("=")[0] for name in model.coef_names_] == list(table.columns)
    np.testing.assert_allclose(model.coef_[0], [0, 0, 0, 3], atol=0.5)
    for numbers in (np.column_stack([np.ones(600), X[:, 1], X[:, 0]]), table.drop(columns="kind")):
        selector = SelectFromModel(BayesianLogisticRegression(**QUICKLY)).fit(numbers, labels)
        assert selector.get_support().tolist() == [False, False, True]
        np.testing.assert_array_equal(selector.transform(numbers)[:, 0], X[:, 0])


def with_a_blank_draw(members):
    name = next(name for name in members if name.endswith("draws.npy"))
    draws = np.load(io.BytesIO(members[name]))
    draws.flat[-5] = np.nan
    np.save(buffer := io.BytesIO(), draws)
    return {name: buffer.getvalue()}


def with_field(key, value):
    def edit(members):
        def changed(fields):
            return fields | {key: value} if key in fields and not isinstance(fields[key], dict) else fields

        return {"header.json": json.dumps(json.loads(members["header.json"], object_hook=changed))}

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        with_a_blank_draw,
        with_field("transform", "cube"),
        with_field("activation", "step"),
        with_field("scale", -1.0),
        with_field("centre", float("nan")),
        with_field("role", "guess"),
        with_field("kind", "guess"),
    ],
    ids=["draw", "transform", "activation", "scale", "centre", "role", "kind"],
)
@pytest.mark.parametrize("released", [False, True], ids=["new", "0.1.0"])
def test_an_edited_file_is_refused(model, edit, released, tmp_path):
    model.save(path := tmp_path / "fit.bnn")
    with zipfile.ZipFile(ROOT / "tests/estimators/saved/format-1.bnn" if released else path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | edit(members)).items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match="damaged or not a bnnbench model"):
        load(path)


def test_too_many_draws_are_refused(model):
    with pytest.raises(ValueError, match="1,000,000,000 draws for 1 row.* past the limit"):
        model.sample_predictive(X[:1], draws=10**9)
    with pytest.raises(ValueError, match="past the limit"):
        model.sample_prior(X, Y, draws=10**9)


@pytest.mark.parametrize("device", ["abacus", "cuda:99", "meta", None])
def test_an_unusable_device_is_named(device):
    with pytest.raises(ValueError, match=f"device={device!r}"):
        BNNRegressor(device=device).fit(X, Y)


@pytest.mark.parametrize("scaling", ["auto", "columns"])
def test_weights_choose_the_size_as_repeats_do(scaling):
    def hidden(*data):
        spec = BNNRegressor(scaling=scaling).spec()
        return spec.prepare(spec.read(*data)).problem.model.terms[0].hidden

    counts = np.full(60, 3)
    assert hidden(X[:60], Y[:60]) == (16,)
    assert hidden(X[:60], Y[:60], counts) == hidden(X[:60].repeat(3, axis=0), Y[:60].repeat(3)) == (16, 16)


@pytest.mark.parametrize("noise", ["flexible", "varying", "student"])
def test_weights_set_the_noise_floor_as_repeats_do(noise):
    def family(*data):
        spec = BNNRegressor(noise=noise).spec()
        family = spec.prepare(spec.read(*data)).problem.model.family
        return family.shape.curve.step if noise == "flexible" else family.sigma_floor * family.scale.scale * 12**0.5

    y, counts = np.arange(12.0), np.full(12, 5)
    assert family(X[:12], y) < 0.1
    assert family(X[:12], y, counts) == pytest.approx(1)
    assert family(X[:12].repeat(5, axis=0), y.repeat(5)) == pytest.approx(1)

import numpy as np
import pandas as pd
import pytest
from support import QUICK, curve

from bnnbench import MCLMC, NUTS, BNNClassifier, BNNRegressor

X, Y = curve(30)
FRAME = pd.DataFrame(X, columns=["length", "width", "depth"])


def spoilt(values, cell):
    values = values.astype(object if isinstance(cell, str) else float)
    values.flat[4] = cell
    return values


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (BNNRegressor(), (spoilt(X, np.inf), Y), "Column '1' has an infinite .* in row 2"),
        (BNNRegressor(), (X, spoilt(Y, -np.inf)), "target has an infinite .* in row 5"),
        (BNNRegressor(), (X, spoilt(Y, "<0.01")), "must be numbers .* '<0.01' in row 5"),
        (BNNRegressor(), (spoilt(X, "<0.01"), Y), "holds numbers, but has '<0.01' in row 2"),
        (BNNRegressor(), (X[:1], Y[:1]), "at least 2 rows"),
        (BNNRegressor(), (X, np.full(30, 7.0)), r"target is constant \(always 7\)"),
        (BNNRegressor(), (X, Y[:-1]), "X has 30 rows but y has 29"),
        (BNNRegressor(), (X[:, 0], Y), "Reshape your data"),
        (BNNRegressor(), (0 * X, Y), "No column can be learned from"),
        (BNNRegressor(), (X, Y, np.full(30, 5000.0)), r"repeat count.*w / w.mean\(\)"),
        (BNNRegressor(), (X, Y, np.full(30, 1 / 30)), r"too wide.*w / w.mean\(\)"),
        (BNNRegressor(), (X, Y, -np.ones(30)), "none negative"),
        (BNNRegressor(), (FRAME.set_axis(["a", "a", "b"], axis=1), Y), "Two columns are named 'a'"),
        (BNNRegressor(), (np.broadcast_to(0.0, (30, 30_000)), Y), "limits of 20,000 features"),
        (BNNClassifier(), (X, ["cat"] * 30), "only one class, 'cat'"),
        (BNNClassifier(), (X, Y), "looks continuous"),
        (BNNRegressor(activation="tahn"), (X, Y), "Did you mean 'tanh'"),
        (BNNRegressor(method="NUTS"), (X, Y), "Did you mean 'nuts'"),
        (BNNRegressor(prior="flat"), (X, Y), "Choose from 'standard'"),
        (BNNRegressor(keep=["lenght"]), (FRAME, Y), "Did you mean 'length'"),
        (BNNRegressor(hidden=(4, 0)), (X, Y), "width in hidden"),
        (BNNRegressor(hidden=()), (X, Y), "1 to 16 layers"),
        (BNNRegressor(hidden=(10**5, 10**5)), (X, Y), "past the limit of 5,000,000"),
        (BNNRegressor(target_transform="log"), (X, Y), "needs a target above 0"),
        (BNNRegressor(time_limit=0), (X, Y), "time_limit must be"),
        (BNNRegressor(n_jobs=0), (X, Y), "n_jobs must be"),
        (BNNRegressor(device="abacus"), (X, Y), "device='abacus'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_the_message_names_the_cause(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)


def test_bad_method_options():
    with pytest.raises(ValueError, match="NUTS's draws must be a whole number"):
        NUTS(draws=0.5)
    with pytest.raises(ValueError, match="energy_variance must be a number above 0"):
        MCLMC(energy_variance=-1)


def test_a_failed_refit_or_prediction_loses_nothing():
    model = BNNRegressor(3, method=QUICK["mclmc"], random_state=0).fit(FRAME, Y)
    before = model.predict(FRAME)
    with pytest.raises(ValueError, match="constant"):
        model.fit(X[:, :1], np.ones(30))
    with pytest.raises(ValueError, match="needs column 'width', which is missing. Did you mean 'widht'"):
        model.predict(FRAME.rename(columns={"width": "widht"}))
    with pytest.raises(ValueError, match="prob must be a number above 0 and below 1"):
        model.predict_interval(FRAME, 95)
    np.testing.assert_array_equal(model.predict(FRAME), before)

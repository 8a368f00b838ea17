import os
import tempfile

import numpy as np
import pytest
from support import QUICK, curve

from bnnbench import NUTS, BayesianLogisticRegression, BNNRegressor, compile_model

X, Y = curve(40)[0], curve(40)[1] > 0


def test_summary_and_diagnose_find_cmdstan_and_leave_the_environment_alone(tmp_path):
    before = dict(os.environ)
    model = BayesianLogisticRegression(method=NUTS(chains=2, warmup=50, draws=50), output_dir=tmp_path, random_state=0)
    own = compile_model("logistic").sample(
        model.stan_data(X, Y), chains=2, iter_sampling=50, seed=1, show_progress=False
    )
    for fit in (model.fit(X, Y).stan_fit_, own):
        assert fit.summary().loc["lp__", "Mean"] == pytest.approx(fit.method_variables()["lp__"].mean(), rel=1e-4)
        assert "Checking sampler transitions for divergences" in fit.diagnose()
    assert dict(os.environ) == before


@pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")
@pytest.mark.parametrize(
    "method",
    [NUTS(chains=2, warmup=50, draws=50), *map(QUICK.get, ["advi", "pathfinder", "laplace", "lbfgs"])],
    ids=lambda method: method.name,
)
def test_a_comma_in_a_folders_name_changes_nothing(method, tmp_path, monkeypatch):
    plain = BayesianLogisticRegression(method=method, output_dir=tmp_path, random_state=0).fit(X, Y)
    (folder := tmp_path / "Smith, Jones").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    model = BayesianLogisticRegression(method=method, output_dir=folder, random_state=0).fit(X, Y)
    np.testing.assert_array_equal(model.posterior_.draws, plain.posterior_.draws)
    np.testing.assert_equal(model.stan_fit_.stan_variables(), plain.stan_fit_.stan_variables())
    assert method.name != "nuts" or model.stan_fit_.summary()["Mean"].equals(plain.stan_fit_.summary()["Mean"])


@pytest.mark.parametrize(("time_limit", "n_jobs"), [(None, 2), (600, 3)], ids=["together", "in waves"])
def test_the_files_hold_the_draws_of_every_round(time_limit, n_jobs, tmp_path):
    method = NUTS(max_depth=2, warmup=9)  # short paths, so that one round is not enough
    model = BNNRegressor(2, method=method, n_jobs=n_jobs, time_limit=time_limit, output_dir=tmp_path, random_state=0)
    log_density = model.fit(*curve(40)).posterior_.log_density
    assert log_density.shape[1] > 150
    np.testing.assert_array_equal(model.stan_fit_.method_variables()["lp__"].T, log_density)
    assert model.stan_fit_.summary().loc["lp__", "Mean"] == pytest.approx(log_density.mean(), rel=1e-4)

import re
from dataclasses import replace

import joblib
import numpy as np
import pytest
from support import QUICK, curve

from bnnbench import BNNRegressor, compile_model
from bnnbench.runtime.files import cache_dir
from bnnbench.stan.build import EXAMPLES, PROGRAMS, flat_source, program_path, stanc
from bnnbench.stan.run import scratch_folder


def memory_patterns(source, stanc_version):
    with scratch_folder() as folder:
        (program := folder / "program.stan").write_text(source)
        return stanc(program, "--O1", "--debug-mem-patterns")


def matrix_forms(source):
    """Whether each autodiff matrix is a struct of arrays or an array of structs."""
    # Optimising takes stanc up to 20 s, so its report is cached as a build is: by the source and the compiler.
    cached = joblib.Memory(cache_dir() / "tests" / "stanc", verbose=0).cache(memory_patterns)
    report = cached(source, stanc("logistic", "--version"))
    return re.findall(r"^matrix\[(.*?)\] (\w+): (SoA|AoS)", report, flags=re.M | re.S)


@pytest.mark.parametrize("program", [*PROGRAMS, *EXAMPLES])
def test_every_matrix_stays_a_struct_of_arrays(program):
    forms = matrix_forms(flat_source(program_path(program)))
    assert any(shape.startswith("N,") for shape, _, _ in forms)
    # These two hold weights, so they cost nothing for each row.
    assert {name for _, name, form in forms if form == "AoS"} <= {"linear", "effects"}


def test_that_check_sees_an_unsupported_call():
    slow = flat_source(program_path("nn_gaussian")).replace("z + abs(z)", "2 * fmax(z, 0)")
    assert any(shape.startswith("rows(x1)") and form == "AoS" for shape, _, form in matrix_forms(slow))


def test_a_stan_user_can_run_the_program(tmp_path):
    X, y = curve()
    data = BNNRegressor((4, 3), noise="constant").stan_data(X, y, X[:5])
    fit = compile_model("nn_gaussian").sample(
        data,
        chains=1,
        iter_warmup=150,
        iter_sampling=50,
        max_treedepth=7,
        seed=1,
        output_dir=tmp_path,
        show_progress=False,
    )
    predicted = fit.stan_variable("mean_test").mean(axis=0) * y.std() + y.mean()
    np.testing.assert_allclose(predicted, y[:5], atol=0.6)
    assert fit.stan_variable("y_test").std() > 0
    saved = {"weights", "log_scales", "log_noises", "sigma", "mean_test", "y_test"}  # nothing per training row
    assert set(fit.stan_variables()) == saved


@pytest.mark.parametrize("name", ["nuts", "lbfgs", "advi", "pathfinder", "laplace"])
def test_output_dir_keeps_the_cmdstanpy_fit(name, tmp_path):
    model = BNNRegressor(2, noise="constant", method=QUICK[name], output_dir=tmp_path, random_state=0).fit(*curve())
    assert model.stan_fit_.stan_variable("weights").shape[-1] == model.fit_.fitted.model.n_weights
    assert not hasattr(model.set_params(output_dir=None).fit(*curve()), "stan_fit_")


def test_a_supplied_metric_is_not_overwritten(tmp_path):
    """CmdStan adapts the metric when its windows fit, and shrinks windows that do not."""
    metrics = [
        BNNRegressor(2, method=replace(QUICK["nuts"], warmup=warmup), output_dir=tmp_path, random_state=0)
        .fit(*curve())
        .stan_fit_.inv_metric
        for warmup in (5, 200)
    ]
    np.testing.assert_array_equal(*metrics)

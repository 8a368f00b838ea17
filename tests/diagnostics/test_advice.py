"""Each piece of advice can be followed as it is written, and changes something."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import QUICK, curve

import bnnbench
from bnnbench import MCLMC, NUTS, BNNRegressor, FitWarning

ROWS = curve(60, noise=0.4)
SHORT = NUTS(chains=2, warmup=9, draws=12, max_depth=3, burn_in=20)


def follow(model):
    """The code that the advice gives, once it has been run."""
    (code,) = re.findall("`(.+?)`", model.convergence().advice)
    if code.startswith("extend("):
        before = model.posterior_.steps, model.posterior_.method
        eval(f"model.{code}")
        assert (model.posterior_.steps, model.posterior_.method) != before
        return code
    name, value = code.split("=", 1)
    if called := re.fullmatch(r"(NUTS|MCLMC)(\(.*\))", value):
        assert isinstance(model.method_, getattr(bnnbench, called[1]))
        options = eval(f"dict{called[2]}")
        assert all(getattr(model.method_, option) != own for option, own in options.items())
        model.set_params(method=replace(model.method, **options))
    else:
        assert model.get_params()[name] != eval(value)
        model.set_params(**{name: eval(value)})
    model.fit(*ROWS)
    return code


def fitted(method, **options):
    return BNNRegressor(3, method=method, random_state=0, **options).fit(*ROWS)


def with_posterior(model, **changes):
    fit = model.fit_
    return model.adopt(replace(fit, fitted=replace(fit.fitted, posterior=replace(fit.posterior, **changes))))


def without_divergences(model):
    return with_posterior(model, divergent=np.zeros_like(model.posterior_.divergent))


def test_an_unsettled_fit_is_extended_then_refitted_and_then_checked_by_stan():
    model = fitted(MCLMC(steps=20, warm_start=5))
    codes = [follow(model) for _ in range(3)]
    assert codes == ["extend()", "method=MCLMC(chains=8, steps=2000)", "extend(method='nuts')"]


def test_too_few_draws_are_extended():
    assert follow(fitted(MCLMC(steps=100, draws=4))) == "extend()"


def test_chains_that_have_not_mixed_are_extended_and_then_go_deeper():
    model = without_divergences(fitted(SHORT))
    assert follow(model) == "extend()"
    assert follow(without_divergences(model)) == "method=NUTS(draws=48, max_depth=4)"


def test_one_chain_becomes_four():
    assert follow(fitted(replace(SHORT, chains=1))) == "method=NUTS(chains=4)"


def test_chains_in_different_modes_get_company():
    model = without_divergences(fitted(replace(SHORT, draws=100)))
    watched = model.fit_.watched
    apart = np.random.default_rng(0).normal(size=watched.prediction.shape) + np.array([0, 3])[:, None, None]
    assert (
        follow(model.adopt(replace(model.fit_, watched=replace(watched, prediction=apart)))) == "method=NUTS(chains=4)"
    )


def test_divergences_get_smaller_steps_then_a_plainer_prior_and_then_another_sampler():
    model = fitted(SHORT)
    codes = [follow(with_posterior(model, divergent=np.ones((2, 12), bool))) for _ in range(5)]
    smaller = [f"method=NUTS(target_accept={own})" for own in (0.97, 0.994, 0.9988)]
    assert codes == [*smaller, "prior='standard'", "method='mclmc'"]


@pytest.mark.parametrize("method", ["lbfgs", "svgd"])
def test_an_approximation_is_pointed_to_chains(method):
    assert follow(model := fitted(QUICK[method])) == "method='auto'"
    assert model.posterior_.has_chains


def test_an_approximation_that_was_cut_short_gets_its_time():
    with pytest.warns(FitWarning, match="cut short"):
        model = fitted(replace(QUICK["svgd"], steps=3000), time_limit=0.05)
    assert follow(model) == "time_limit=None"
    assert not model.posterior_.cut_short

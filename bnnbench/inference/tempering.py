"""How much several targets' likelihood should count, from a short fit that measures how far their residuals overlap."""

from dataclasses import replace

from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.protocol import Run
from bnnbench.model.families.several import Several
from bnnbench.model.finishing import finished_model
from bnnbench.model.model import Problem

_PILOT = MCLMC(chains=2, steps=600, draws=12)


def tempered(problem: Problem, run: Run) -> Problem:
    if not isinstance(family := problem.model.family, Several):
        return problem

    def with_power(power: float) -> Problem:
        return Problem(replace(problem.model, family=replace(family, power=power)), problem.data)

    pilot = with_power(1 / len(family.parts))  # as if they overlapped wholly, so that it cannot fit the noise
    posterior = _PILOT.for_problem(pilot).fit(pilot, replace(run, verbose=False))
    measured = finished_model(pilot, posterior).family
    assert isinstance(measured, Several)
    return with_power(1 / measured.overlap)

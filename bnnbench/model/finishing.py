"""What a family measures once there is a fit."""

from dataclasses import replace

from bnnbench.model.data import Data, evenly_spaced
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Model, Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import Mixture

_ROWS, _DRAWS = 2000, 25  # enough for a correlation to within a few hundredths


def finished_model(problem: Problem, posterior: Posterior) -> Model:
    def on_training_rows() -> tuple[Mixture, Data]:
        some = problem.data.rows(evenly_spaced(problem.n_rows, _ROWS))
        return FittedModel(problem.model, posterior.thinned(_DRAWS)).mixture(some.features), some

    return replace(problem.model, family=problem.model.family.finished(on_training_rows))

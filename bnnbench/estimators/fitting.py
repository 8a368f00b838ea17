"""Making a `Fit`: from a table, or by carrying on from another."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnnbench.diagnostics.convergence import AgainstStan
from bnnbench.diagnostics.watched import distance, watch
from bnnbench.estimators.cautions import about_the_fit, about_the_table
from bnnbench.estimators.fingerprint import Fingerprint, row_hashes
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.rows import Rows
from bnnbench.estimators.spec import Spec
from bnnbench.features.encoding import Encoding
from bnnbench.inference.choose import METHODS, choose_method, fit_posterior, suits_stan
from bnnbench.inference.own_program import fit_program
from bnnbench.inference.protocol import Method, Run
from bnnbench.inference.stan_method import StanMethod
from bnnbench.inference.tempering import tempered
from bnnbench.model.data import RIGHT, Data
from bnnbench.model.finishing import finished_model
from bnnbench.model.fitted import Fitted, FittedModel
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import check_choice


def make_fit(spec: Spec, rows: Rows, asked: str | Method, run: Run) -> tuple[Fit, list[str]]:
    """The fit, and what to warn of. `run.output_dir` is the user's folder, in which the run gets one of its own."""
    began, prepared, program = time.time(), spec.prepare(rows), spec.program
    problem, encoding, target = prepared.problem, prepared.encoding, prepared.problem.data.target
    method = choose_method(asked, problem, needs_stan=program is not None or run.output_dir is not None)
    if program is not None:
        if not isinstance(method, StanMethod):
            raise ValueError(f"{method.name} cannot run a Stan program. Use nuts, advi, pathfinder, laplace or lbfgs.")
        method = method.for_own_program()
    method = method.for_problem(problem)
    run = _in_own_folder(run, method)
    if program is None:
        problem = tempered(problem, run)
        fitted: Fitted = _finished(problem, encoding, fit_posterior(method, problem, run))
    else:
        fitted = fit_program(program, method, problem, run)
    fitted, cautions = _annotated(fitted, problem, rows, began)
    fit = Fit(
        encoding,
        prepared.labels,
        tuple(rows.y.columns),
        fitted,
        method.as_run(fitted.posterior),
        watch(fitted, problem.data.features, rows.positions),
        Fingerprint.of(row_hashes(prepared.cells, target), rows.weight),
        run.seed,
        suits_stan(problem),
        float(target.values[target.sides == 0].max()) if (target.sides == RIGHT).any() else None,
        target.censored is not None,
        rows=rows,
        stan_folder=run.output_dir,
    )
    return fit, [*about_the_table(encoding, rows, prepared.cells, problem.model.family), *cautions]


def extend_fit(fit: Fit, rows: Rows, asked: str | Method | None, run: Run) -> tuple[Fit, list[str]]:
    began, earlier = time.time(), fit.posterior
    if not isinstance(fit.fitted, FittedModel):
        raise ValueError("A fit of your own Stan program cannot be carried on. Fit it again with more draws.")
    fit.training.check_same(fit.hashes(rows), rows.weight, "extend")
    features = fit.encoding.features(fit.encoding.read(rows.frame))
    problem = Problem(fit.fitted.model, Data(features, fit.target_of(rows), rows.weight))
    if isinstance(asked, str):
        check_choice("method", asked, METHODS)
    if asked is None or asked == fit.method.name:
        method = fit.method
    else:
        method = choose_method(asked, problem).for_problem(problem)
    # Each extension has random numbers of its own, whatever the estimator's random_state is by now.
    run = _in_own_folder(replace(run, seed=int(np.random.default_rng([fit.seed, 1]).integers(2**31))), method)
    posterior = fit_posterior(method, problem, run, earlier)
    posterior = replace(posterior, extensions=(earlier.extensions + 1) * (posterior.method == earlier.method))
    fitted, cautions = _annotated(_finished(problem, fit.encoding, posterior), problem, rows, began - earlier.seconds)
    watched, against_stan = watch(fitted, features, rows.positions), fit.against_stan
    if posterior.kind != "exact":
        against_stan = None
    elif earlier.kind != "exact":
        before = watch(fit.fitted, features, rows.positions)
        against_stan = AgainstStan(earlier.method, *distance(before, watched))
    changed = replace(fit.with_draws(posterior.draws), fitted=fitted, method=method.as_run(posterior), watched=watched)
    return replace(changed, seed=run.seed, against_stan=against_stan, rows=rows, stan_folder=run.output_dir), cautions


def _in_own_folder(run: Run, method: Method) -> Run:
    if run.output_dir is None:
        return run
    run.output_dir.mkdir(parents=True, exist_ok=True)
    return replace(run, output_dir=Path(tempfile.mkdtemp(prefix=f"{method.name}-", dir=run.output_dir)).resolve())


def _finished(problem: Problem, encoding: Encoding, posterior: Posterior) -> FittedModel:
    return FittedModel(finished_model(problem, posterior), posterior, encoding.stand_ins)


def _annotated(fitted: Fitted, problem: Problem, rows: Rows, began: float) -> tuple[Fitted, list[str]]:
    posterior, cautions = fitted.posterior, about_the_fit(fitted, problem.data)
    seconds = time.time() - began - posterior.compile_seconds
    facts = {"rows": len(rows), "rows without a target": rows.n_without_target, "seconds": seconds}
    facts = posterior.facts | facts | {"compile seconds": posterior.compile_seconds}
    posterior = replace(posterior, notes=(*posterior.notes, *cautions), facts=facts, seconds=seconds)
    return replace(fitted, posterior=posterior), [*posterior.remarks[: posterior.cut_short], *cautions]  # type: ignore[type-var]

"""The tables behind a fit's report."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from bnnbench.diagnostics.convergence import Convergence
from bnnbench.estimators.cautions import about_giveaways, about_the_table
from bnnbench.estimators.coefficients import coefficients
from bnnbench.estimators.fit import Fit
from bnnbench.estimators.inputs import dependence, importance
from bnnbench.estimators.quality import SIMULATIONS, quality_tables, simulated
from bnnbench.estimators.rows import Rows
from bnnbench.model.fitted import FittedModel
from bnnbench.report.findings import Findings
from bnnbench.report.pages import write_fit_page
from bnnbench.runtime.errors import check_choice

_MOST_ROWS, _MOST_CURVES = 2000, 6
_MOSTLY_SEEN = 0.2  # from this share of training rows, figures flatter the fit

HeldOut = tuple[Fit, Rows, str]  # a first fit, rows that it has not seen, and how those were chosen


def write_report(
    fit: Fit,
    rows: Rows,
    path: str | os.PathLike[str],
    held_out: HeldOut | None = None,
    scores: pd.DataFrame | None = None,
) -> Path:
    return write_fit_page([explain(fit, rows, held_out, name) for name in fit.target_names], path, scores)


def explain(fit: Fit, all_rows: Rows, held_out: HeldOut | None = None, of: str | None = None) -> Findings:
    """Every table of quality uses `held_out` if there is one, and the rest describe `fit` on `all_rows`."""
    check_choice("target", name := fit.target_names[0] if of is None else str(of), fit.target_names)
    which, convergence = fit.target_names.index(name), fit.convergence()
    rows, (judged, judged_rows, how) = _some(all_rows, fit, which), held_out or (fit, all_rows, "")
    tested, cells = _some(judged_rows, judged, which), fit.encoding.read(rows.frame)
    in_sample = judged_rows is judged.rows or judged.training.share_seen(judged.hashes(tested)) >= _MOSTLY_SEEN
    kind = "training rows" if in_sample else "held-out rows" if judged.training.bits is not None else "rows given to it"
    output = slice(None) if fit.labels is not None else slice(which, which + 1)
    tables = quality_tables(judged, tested, kind if in_sample else "these rows", which)
    tables |= {"columns": fit.encoding.describe(), "importance": importance(fit, cells, output)}
    tables["dependence"] = dependence(fit, cells, list(tables["importance"].index[:_MOST_CURVES]), output)
    if isinstance(fit.fitted, FittedModel):
        if rows.censored is None:
            prior_draws = fit.fitted.model.sample_prior(SIMULATIONS, np.random.default_rng(0))
            tables["prior_check"] = simulated(fit.with_draws(prior_draws[None]), rows, which)
        if fit.fitted.model.is_linear:
            tables["coefficients"] = coefficients(fit, 0.95)
    if not convergence.table.empty:
        tables |= {"r_hat": convergence.quantities, "draws": _traces(fit, convergence, which)}
    count = (
        f"{len(tested):,}" if len(tested) < _MOST_ROWS else f"a sample of {len(tested):,} of the {len(judged_rows):,}"
    )
    cautions = about_giveaways(fit.encoding, cells, fit.target_of(rows))
    if fit.rows is not None:
        cautions += about_the_table(fit.encoding, fit.rows, fit.encoding.read(fit.rows.frame), fit.fitted.model.family)
    facts = _facts(fit, which)
    return Findings(
        name,
        facts,
        convergence,
        tables,
        f"{count} {kind}",
        in_sample,
        fit.training.n_rows,
        tuple(cautions),
        how,
        fit.last_event,
    )


def _some(rows: Rows, fit: Fit, which: int) -> Rows:
    """In random order. They all have this target, and a class that the fit knows."""
    is_usable = rows.y.iloc[:, which].notna() if fit.labels is None else fit.labels.find(rows.first_y) >= 0
    if not is_usable.any():
        raise ValueError(f"None of these rows has a value of {fit.target_names[which]!r} that the model could predict.")
    return rows.take(np.random.default_rng(0).permutation(np.flatnonzero(is_usable))[:_MOST_ROWS])


def _traces(fit: Fit, convergence: Convergence, which: int) -> pd.DataFrame:
    watched, worst, scales = fit.watched, convergence.worst_rows.index[0], fit.scales
    prediction = watched.prediction[:, :, list(watched.rows).index(worst)].astype(float)
    quantities = {f"prediction for row {worst}": scales[0].decode(prediction) if len(scales) == 1 else prediction}
    if watched.sigma is not None:
        quantities["sigma"] = np.atleast_3d(watched.sigma)[..., which] * scales[which].scale
    if fit.posterior.log_density is not None:
        quantities["log density"] = fit.posterior.log_density
    chain, draw = np.indices(prediction.shape).reshape(2, -1) + 1
    return pd.concat(
        [
            pd.DataFrame({"quantity": name, "chain": chain, "draw": draw, "value": values.ravel()})
            for name, values in quantities.items()
        ],
        ignore_index=True,
    )


def _facts(fit: Fit, which: int) -> dict[str, str]:
    described = {"Model": fit.fitted.describe()}
    if fit.scales and (transform := fit.scales[which].transform):
        described["Target"] = f"modelled on the {transform} scale"
    dropped = fit.posterior.facts.get("rows without a target")
    described["Rows"] = f"{fit.training.n_rows:,}" + (f", after dropping {dropped:,} with no target" if dropped else "")
    return described | {"Method": repr(fit.method), "Time": f"{fit.posterior.seconds:.1f} s"}

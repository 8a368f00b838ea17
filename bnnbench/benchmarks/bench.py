"""What every benchmark uses: resumable jobs, and a folder for its tables and figures."""

import json
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from bnnbench.comparison.evaluation import evaluate
from bnnbench.comparison.runner import Job, Record, environment, run_jobs
from bnnbench.datasets.splits import Split
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.report.style import draw_on, new_panels
from bnnbench.runtime.errors import FitError
from bnnbench.runtime.files import replacing
from bnnbench.runtime.progress import notify


class Bench:
    def __init__(
        self, name: str, out: Path = Path("results"), scheduler: str | None = None, quiet: bool = False
    ) -> None:
        self.folder, self._scheduler, self._quiet = out / name, scheduler, quiet
        self.failures: list[str] = []
        self.shown: dict[str, Any] = {}

    def grid(self, function: Callable[..., Record], **axes: Iterable[Any]) -> pd.DataFrame:
        """A row for each combination of the axes' values, which are `function`'s arguments in order."""
        return self.run([Job(dict(zip(axes, values)), function, values) for values in product(*axes.values())])

    def run(self, jobs: list[Job]) -> pd.DataFrame:
        """The jobs that succeeded. The others are shown as a table of their own."""
        results = pd.DataFrame(run_jobs(jobs, self.folder / "fits", self._scheduler))
        with replacing(self.folder / "environment.json") as file:
            file.write_text(json.dumps(environment(), indent=1) + "\n")
        failed = results[results["error"] != ""]
        if len(failed):
            self.failures += list(failed["error"])
            self.show("failures", failed.set_index(list(jobs[0].labels))[["error"]])
        if len(failed) == len(results):
            raise FitError(f"Every fit failed. The first: {failed['error'].iloc[0]}")
        return results.drop(failed.index)

    def show(self, name: str, table: pd.DataFrame, caption: str = "") -> None:
        """Print a table, and keep it as NAME.csv."""
        self.shown[name] = table.reset_index().to_dict("records")
        with replacing(self.folder / f"{name.replace(' ', '_')}.csv") as file:
            table.to_csv(file, float_format="%.6g")
        title = name[0].upper() + name[1:] + (f": {caption}" if caption else "")
        self.say(f"{title}\n{table.to_string(float_format='{:.4g}'.format, na_rep='')}")

    def say(self, text: str) -> None:
        if not self._quiet:
            print(text, end="\n\n")

    def figure(self, name: str, *panels: Callable[[Any], None]) -> None:
        axes = new_panels(len(panels), (7, 4.2) if len(panels) == 1 else (4.2, 3.3))
        for ax, draw in zip(axes, panels):
            draw_on(ax, draw)
        with replacing(path := self.folder / f"{name}.png") as file:
            axes[0].figure.savefig(file, dpi=130 if len(panels) == 1 else 90)
        notify(f"Wrote {path}")


def measure(model: Any, X_test: Any, y_test: Any) -> Record:
    """A fitted model's held-out scores, its time without compiling, and its verdict."""
    posterior = model.posterior_
    verdict = model.convergence().verdict if posterior.kind == "exact" else "approximate"
    return {**model.scores(X_test, y_test), "seconds": posterior.seconds, "verdict": verdict}


def evaluation_job(labels: Record, model: BayesianEstimator, X: Any, y: Any, split: Split) -> Job:
    return Job(labels, evaluate, (model, model.spec().read(X, y), split))


def summary(results: pd.DataFrame, by: str | list[str], columns: list[str], how: str = "mean") -> pd.DataFrame:
    """The columns' mean or median within each group, and the verdicts that the group got."""
    groups = results.groupby(by, sort=False)
    table = groups[columns].agg(how)
    if "verdict" in results:
        table["verdict"] = groups["verdict"].agg(
            lambda own: ", ".join(f"{n} {name}" for name, n in own.value_counts().items())
        )
    return table

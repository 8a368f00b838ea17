"""The HTML reports. Each is one file that loads nothing and runs nothing."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from bnnbench.report.comparison_view import ComparisonView, heading
from bnnbench.report.findings import Findings
from bnnbench.report.fit_figures import odds_ratios
from bnnbench.report.style import new_panels
from bnnbench.runtime.files import PAGE, replacing


def write_fit_page(targets: list[Findings], path: str | os.PathLike[str], held_out: pd.DataFrame | None = None) -> Path:
    """`targets` has the findings for each target. `held_out` takes the place of their table of scores."""

    def images(found: Findings, name: str, most: int = 6) -> list[str]:
        parts = found.parts(name)[:most] if name in found.figures else []
        return [_image(partial(found.plot, name, part)) for part in parts]

    points = {found.target: found.attention for found in targets}
    shared = [point for point in targets[0].attention if all(point in own for own in points.values())]
    attention = shared + [f"{name}: {point}" for name, own in points.items() for point in own if point not in shared]
    return _write(
        "fit.html", path, targets=targets, attention=attention, held_out=held_out, images=images, odds=odds_ratios
    )


def write_comparison_page(view: ComparisonView, path: str | os.PathLike[str]) -> Path:
    return _write("comparison.html", path, view=view, image=lambda name: _image(partial(view.plot, name)))


def _image(plot: Callable[[Any], Any]) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        plot(new_panels()[0]).figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if pd.isna(value) else f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.4g}"


def _write(template: str, path: str | os.PathLike[str], **context: Any) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bnnbench.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"cell": cell, "heading": heading}
    page = templates.get_template(template).render(version=version("bnnbench"), **context)
    with replacing(path, PAGE) as file:
        file.write_text(page, encoding="utf-8")
    return Path(path)

"""What every contestant's script shares: reading its task, the clock, and writing its predictions."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


class Entry:
    def __init__(self) -> None:
        self._folder = Path(sys.argv[1])
        self.settings: dict[str, Any] = json.loads((self._folder / "settings.json").read_text())
        self.X, self.y, self.X_test, self.y_test = (
            np.load(self._folder / f"{name}.npy") for name in ("X", "y", "X_test", "y_test")
        )
        self.classifies = self.y.dtype.kind != "f"
        self._compiling: list[tuple[float, float]] = []
        self._result: dict[str, Any] = {}
        self.start_clock()

    def start_clock(self) -> None:
        """For the fit alone, once the imports are done."""
        self._began = time.time()

    def standardise(self) -> None:
        centre, scale = self.X.mean(axis=0), self.X.std(axis=0)
        self.X, self.X_test = (
            ((x - centre) / np.where(scale > 0, scale, 1)).astype("float32") for x in (self.X, self.X_test)
        )
        if not self.classifies:
            self._y_centre, self._y_scale = self.y.mean(), self.y.std()
            self.y = ((self.y - self._y_centre) / self._y_scale).astype("float32")

    def watch_jax(self) -> None:
        """Start the clock, and note when JAX is tracing or compiling."""
        import jax

        def note(event: str, duration_secs: float, **details: Any) -> None:
            if "/compile/" in event:
                self._compiling.append((time.time() - duration_secs, time.time()))

        jax.monitoring.register_event_duration_secs_listener(note)
        self.start_clock()

    def stop_clock(self) -> None:
        compiling = reached = 0.0
        for start, end in sorted(self._compiling):  # the spans nest
            compiling += max(0.0, end - max(start, reached))
            reached = max(reached, end)
        self._result = {"finished": time.time(), "fit_seconds": time.time() - self._began - compiling}

    def time_again(self, fit: Callable[[], object]) -> None:
        """For a contestant that imports and loads compiled code during its first fit."""
        began = time.time()
        fit()
        self._result["fit_seconds"] = time.time() - began

    def finish(self, **scores: Any) -> None:
        (self._folder / "result.json").write_text(json.dumps({**self._result, **scores}, default=np.ndarray.tolist))

    def finish_normal(self, mean: Any, sigma: Any) -> None:
        """From (draw, row) normals on the standardised scale."""
        mean, sigma = (
            self._y_centre + self._y_scale * np.asarray(mean, float),
            self._y_scale * np.asarray(sigma, float),
        )
        by_draw = -0.5 * ((self.y_test - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
        density = np.logaddexp.reduce(by_draw, axis=0) - np.log(len(mean))
        self.finish(log_likelihood=density.mean(), mse=np.mean((mean.mean(axis=0) - self.y_test) ** 2))

    def finish_classes(self, probabilities: Any, **more: Any) -> None:
        """From (row, class) probabilities."""
        probabilities = np.asarray(probabilities, float)
        picked = probabilities[np.arange(len(self.y_test)), self.y_test]
        accuracy = np.mean(probabilities.argmax(axis=1) == self.y_test)
        self.finish(log_likelihood=np.log(np.maximum(picked, 1e-15)).mean(), accuracy=accuracy, **more)

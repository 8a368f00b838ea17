"""A problem as the Stan programs take it: their data, and parameter vectors in their coordinates."""

from dataclasses import dataclass

import numpy as np

from bnnbench.model.data import Data
from bnnbench.model.model import Model, Problem
from bnnbench.model.terms.term import StanData
from bnnbench.model.unknown import StandIns
from bnnbench.stan.output import Output

_LEAST_GAP = 1e-6  # between ordered biases, which rounding can tie
_NOTHING = np.empty(0)
_NO_OTHER_TERMS: StanData = {
    **dict.fromkeys(("J", "F", "n_stand_ins"), 0),
    **dict.fromkeys(("linear_group", "x_linear", "x_linear_test", "stand_ins", "is_unknown"), _NOTHING),
    **dict.fromkeys(("n_levels", "level_spread", "level", "level_test"), _NOTHING),
}


def program_for(model: Model) -> str:
    return "logistic" if model.is_linear else model.family.program


@dataclass(frozen=True)
class Guide:
    """What the data alone say of each stored weight times its scales. terms_unpack.stan says how it is used."""

    places: np.ndarray  # from `Prior.scale_places`
    precision: np.ndarray
    estimate: np.ndarray

    def centre_and_sd(self, log_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = multipliers(self.places, log_scales)
        precision = 1 + self.precision * scale**2
        return self.precision * self.estimate * scale / precision, precision**-0.5


def multipliers(places: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """As (draw, weight)."""
    return np.exp(np.pad(log_scales, [(0, 0), (0, 1)])[:, places].sum(axis=1))


@dataclass(frozen=True)
class Coordinates:
    """Which parameters a run moves, and how the program measures them."""

    model: Model
    ordered: bool = False  # hidden biases are the first one and then the log gaps
    held_scales: np.ndarray | None = None  # both are logs
    held_noise: np.ndarray | None = None
    weight_unit: np.ndarray | None = None
    guide: Guide | None = None

    def data(self, problem: Problem, test: Data | None = None, stand_ins: StandIns | None = None) -> StanData:
        """`test` has the rows to predict. Any of their features that are unknown need `stand_ins`."""
        model, data, guide = self.model, problem.data, self.guide
        test = data.rows(slice(0)) if test is None else test
        scales, noise, units = (
            _NOTHING if values is None else values for values in (self.held_scales, self.held_noise, self.weight_unit)
        )
        values = _NO_OTHER_TERMS | {
            "N": problem.n_rows,
            "row_weight": data.weight,
            "N_test": len(test),
            "n_outputs": model.family.n_outputs,
            "ordered_biases": int(self.ordered),
            "n_held_scales": len(scales),
            "held_log_scales": scales,
            "n_units": len(units),
            "weight_unit": units,
            "n_held_noise": len(noise),
            "held_log_noise": noise,
            "n_guides": 0 if guide is None else model.n_weights,
            "guide_precision": _NOTHING if guide is None else guide.precision,
            "guide_estimate": _NOTHING if guide is None else guide.estimate,
            "guide_scale": np.empty((2, 0), int) if guide is None else guide.places + 1,
        }
        for term in model.terms:
            values |= term.stan_data(data.features, "") | term.stan_data(test.features, "_test")
        return _with_stand_ins(values, stand_ins) | model.prior.stan_data() | model.family.stan_data(data, test)

    def free(self, theta: np.ndarray) -> np.ndarray:
        """(draw, parameter) values in the program's coordinates. If `ordered`, their units must be sorted."""
        model, theta = self.model, theta.astype(float)
        for bias in self._ordered_biases(theta):
            bias[:, 1:] = np.log(np.maximum(np.diff(bias), _LEAST_GAP))
        if self.guide is not None:
            centre, sd = self.guide.centre_and_sd(theta[:, model.scales])
            theta[:, model.weights] = (theta[:, model.weights] - centre) / sd
        theta[:, model.weights] /= 1 if self.weight_unit is None else self.weight_unit
        return theta

    def to_stan(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """One parameter vector as the program's variables."""
        model, theta = self.model, self.free(theta[None])[0]
        return {
            "weights": theta[model.weights],
            "log_scales": theta[model.scales] if self.held_scales is None else theta[:0],
            "log_noises": theta[model.noise] if self.held_noise is None else theta[:0],
        }

    def from_stan(self, output: Output) -> np.ndarray:
        """Each row of the output as a parameter vector."""
        model = self.model
        theta = np.zeros((len(output.values), model.n_parameters))
        theta[:, model.weights] = output["weights"] * (1 if self.weight_unit is None else self.weight_unit)
        theta[:, model.scales] = output["log_scales"] if self.held_scales is None else self.held_scales
        theta[:, model.noise] = output["log_noises"] if self.held_noise is None else self.held_noise
        if self.guide is not None:
            centre, sd = self.guide.centre_and_sd(theta[:, model.scales])
            theta[:, model.weights] = centre + sd * theta[:, model.weights]
        for bias in self._ordered_biases(theta):
            bias[:, 1:] = bias[:, :1] + np.exp(bias[:, 1:]).cumsum(axis=1)
        return theta

    def variances_to_stan(self, theta: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Rough variances of the parameters near `theta`, as those of the ordered coordinates."""
        variance = variance.copy()
        for bias, own in zip(self._ordered_biases(theta[None]), self._ordered_biases(variance[None])):
            # A log gap moves every later bias by the gap, and spreads by about 1 however small it is.
            later = (1 / own)[:, ::-1].cumsum(axis=1)[:, ::-1]
            own[:, 0] = 1 / later[:, 0]
            own[:, 1:] = 1 / (1 + np.maximum(np.diff(bias), 1 / bias.shape[1]) ** 2 * later[:, 1:])
        return variance

    def _ordered_biases(self, theta: np.ndarray) -> list[np.ndarray]:
        return self.model.hidden_biases(theta) if self.ordered else []


def _with_stand_ins(values: StanData, stand_ins: StandIns | None) -> StanData:
    names = ("x_test", "x_linear_test")[: 1 + bool(values["J"])]
    is_unknown = np.isnan(np.hstack([values[name] for name in names]))
    if stand_ins is None or not is_unknown.any():
        return values
    return values | {
        **{name: np.nan_to_num(values[name]) for name in names},
        "n_stand_ins": len(stand_ins.x),
        "stand_ins": np.hstack([own for own in (stand_ins.x, stand_ins.x_linear) if own is not None]),
        "is_unknown": is_unknown,
    }

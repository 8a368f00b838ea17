"""The same densities on PyTorch, for `device="cuda"`. Autograd differentiates the model's own code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bnnbench.engine.density import Density, Engine
from bnnbench.engine.noise import next_seed
from bnnbench.model.maths import NumPyMaths
from bnnbench.model.model import Problem

Tensor = Any  # PyTorch is optional, and so are its types


def open_device(device: str) -> Any:
    """ "cuda", "cuda:1" and "torch:cpu" are PyTorch's devices."""
    try:
        import torch
    except ImportError:
        raise ValueError(f"device={device!r} needs PyTorch: install bnnbench's `gpu` extra.") from None
    try:
        opened = torch.device(str(device).removeprefix("torch:"))
        torch.ones(1, device=opened).normal_(generator=torch.Generator(opened)).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on how PyTorch was built
        raise ValueError(f"PyTorch cannot use device={device!r}: {str(error).splitlines()[0]}") from None
    return opened


class TorchEngine(NumPyMaths, Engine):
    """Its chains take turns, so it is its own density and its own `Maths`."""

    is_threaded = False

    def __init__(self, problem: Problem, batch_size: int | None, device: str, dtype: str = "float32") -> None:
        self._device = open_device(device)
        import torch

        self.xp = self._torch = torch
        self._problem, self._dtype = problem, getattr(torch, dtype)
        self._batch_size = batch_size if batch_size and batch_size < problem.n_rows else None
        self._chosen: Tensor = slice(None)
        self._moved: dict[int, tuple[object, Tensor]] = {}

    def density(self) -> Density:
        return self

    def put(self, values: np.ndarray) -> Tensor:
        dtype = self._torch.int64 if values.dtype.kind in "iu" else self._dtype
        return self._torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=self._device)

    def get(self, values: Tensor) -> np.ndarray:
        return values.cpu().numpy().copy()

    def choose_rows(self, stream: np.ndarray) -> None:
        if self._batch_size:
            random = np.random.default_rng(next_seed(stream))
            self._chosen = self.put(random.integers(self._problem.n_rows, size=self._batch_size))

    def evaluate(self, position: Tensor, gradient: Tensor) -> tuple[float, float]:
        density, likelihood = self._differentiate(position[None], gradient[None])
        return float(density), float(likelihood)

    def gradients(self, density: Density, positions: Tensor, gradients: Tensor, stream: np.ndarray) -> None:
        self.choose_rows(stream)
        self._differentiate(positions, gradients)

    def _differentiate(self, positions: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        torch, problem, theta = self._torch, self._problem, positions.detach().requires_grad_()
        with torch.enable_grad():
            by_row: Tensor = problem.log_likelihood(self, theta)
            likelihood = by_row.sum(dtype=torch.float64) * (problem.n_rows / by_row.shape[1])
            priors: list[Tensor] = problem.model.log_prior(self, theta)
            density = likelihood + sum(part.sum(dtype=torch.float64) for part in priors)
            gradients.copy_(torch.autograd.grad(density, theta)[0])
        return density.detach(), likelihood.detach()

    def softplus(self, x: Tensor) -> Tensor:
        return self._torch.nn.functional.softplus(x, threshold=40)

    def constant(self, values: np.ndarray) -> Tensor:
        return self._once(values, lambda: self.put(values))

    def mix(self, parameters: Tensor, matrix: np.ndarray | sparse.coo_array) -> Tensor:
        if isinstance(matrix, np.ndarray):
            return parameters @ self.constant(matrix)
        rows, columns, sizes = self._once(matrix, lambda: [self.put(own) for own in (*matrix.coords, matrix.data)])
        return parameters.new_zeros(len(parameters), matrix.shape[1]).index_add(1, columns, parameters[:, rows] * sizes)

    def scale_runs(self, weights: Tensor, scales: Tensor, lengths: np.ndarray) -> Tensor:
        return weights * scales.repeat_interleave(self.constant(lengths), dim=1, output_size=weights.shape[1])

    def log_softmax(self, units: Tensor, label: Tensor) -> Tensor:
        return units.log_softmax(1).gather(1, label.long().expand(len(units), 1, -1))[:, 0]

    def _rows(self, values: np.ndarray) -> Tensor:
        return self.constant(values)[self._chosen]

    def _once(self, owner: object, make: Callable[[], Tensor]) -> Tensor:
        """Each of the model's arrays crosses to the device once."""
        if id(owner) not in self._moved:
            self._moved[id(owner)] = owner, make()
        return self._moved[id(owner)][1]

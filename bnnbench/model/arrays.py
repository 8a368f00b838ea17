"""Where the batched engine's arrays live: NumPy, or PyTorch on any of its devices.

The engine calls only functions that the two spell alike, `out=` included. This adapter supplies
the rest: making arrays, moving them, and random numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a PyTorch tensor


class Arrays:
    """NumPy arrays of one floating type, and a stream of random numbers."""

    xp: Any = np

    def __init__(self, seed: int | Sequence[int] = 0, dtype: str = "float32") -> None:
        self.dtype = getattr(self.xp, dtype)
        self.random = np.random.default_rng(seed)  # for small draws, on every device

    def put(self, values: np.ndarray) -> Array:
        return np.ascontiguousarray(values, self.dtype)

    def get(self, values: Array) -> np.ndarray:
        return np.array(values)

    def ones(self, *shape: int) -> Array:
        return np.ones(shape, self.dtype)

    def cast(self, values: Array) -> Array:
        return values.astype(self.dtype, copy=False)

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape, self.dtype)

    def indices(self, below: int, count: int) -> Array:
        return self.random.integers(below, size=count)


class TorchArrays(Arrays):
    def __init__(self, seed: int | Sequence[int], dtype: str, device: str) -> None:
        try:
            import torch
        except ImportError:
            raise ValueError(f"device={device!r} needs PyTorch: install bnnbench's `gpu` extra.") from None
        self.xp = torch
        super().__init__(seed, dtype)
        try:
            self._device = torch.device(device.removeprefix("torch:"))
            self._generator = torch.Generator(self._device).manual_seed(int(self.random.integers(2**63)))
        except RuntimeError as error:
            raise ValueError(f"PyTorch cannot use device={device!r}: {str(error).splitlines()[0]}") from None

    def put(self, values: np.ndarray) -> Array:
        return self.xp.tensor(np.ascontiguousarray(values), dtype=self.dtype, device=self._device)

    def get(self, values: Array) -> np.ndarray:
        return values.cpu().numpy().copy()

    def ones(self, *shape: int) -> Array:
        return self.xp.ones(shape, dtype=self.dtype, device=self._device)

    def cast(self, values: Array) -> Array:
        return values.to(self.dtype)

    def normal(self, *shape: int) -> Array:
        return self.xp.randn(shape, generator=self._generator, dtype=self.dtype, device=self._device)

    def indices(self, below: int, count: int) -> Array:
        return self.xp.randint(below, (count,), generator=self._generator, device=self._device)


def arrays_on(device: str, seed: int | Sequence[int] = 0, dtype: str = "float32") -> Arrays:
    """ "cpu" is NumPy. "cuda", "cuda:1" and "torch:cpu" are PyTorch's devices."""
    return Arrays(seed, dtype) if device == "cpu" else TorchArrays(seed, dtype, device)

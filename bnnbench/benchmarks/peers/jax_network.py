"""The networks in JAX, for the peers that need a model written for them."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp

ACTIVATIONS = {"logistic": jax.nn.sigmoid, "tanh": jnp.tanh, "relu": jax.nn.relu}


def shapes(sizes: list[int]) -> dict[str, tuple[int, ...]]:
    named: dict[str, tuple[int, ...]] = {}
    for layer, (n_in, n_out) in enumerate(pairwise(sizes)):
        named |= {f"W{layer}": (n_in, n_out), f"b{layer}": (n_out,)}
    return named


def forward(weights: dict[str, Any], x: Any, activation: str) -> Any:
    n_layers = sum(name.startswith("W") for name in weights)
    for layer in range(n_layers):
        x = x @ weights[f"W{layer}"] + weights[f"b{layer}"]
        x = ACTIVATIONS[activation](x) if layer < n_layers - 1 else x
    return x


def time_gradient(log_density: Callable[[Any, Any, Any], Any], start: Any, x: Any, y: Any, steps: int) -> float:
    """Microseconds per value and gradient, in a compiled loop."""

    @jax.jit
    def loop(theta: Any, x: Any, y: Any) -> Any:
        def step(theta: Any, _: None) -> tuple[Any, Any]:
            value, gradient = jax.value_and_grad(log_density)(theta, x, y)
            return jax.tree.map(lambda at, slope: at + 1e-9 * slope, theta, gradient), value

        return jax.lax.scan(step, theta, length=steps)

    arguments, times = (start, jnp.asarray(x), jnp.asarray(y)), []
    for _ in range(4):
        began = time.perf_counter()
        jax.block_until_ready(loop(*arguments))
        times.append(time.perf_counter() - began)
    return 1e6 * min(times) / steps

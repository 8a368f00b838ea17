"""The networks in JAX, for the peers that need a model written for them."""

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

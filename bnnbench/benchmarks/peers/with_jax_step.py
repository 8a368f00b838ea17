"""Microseconds per value and gradient in JAX, as fast as we could make it: float32, rows last, and no sampler."""

import os
from itertools import pairwise
from typing import Any

from entry import Entry

if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import jax
    import jax.numpy as jnp
    from jax_network import time_gradient

    entry = Entry()
    entry.standardise()
    key, sizes = jax.random.key(0), [entry.X.shape[1], *entry.settings["hidden"], 2]
    start = [(jax.random.normal(key, (out, into)) / into**0.5, jnp.zeros((out, 1))) for into, out in pairwise(sizes)]

    def log_density(layers: list[tuple[Any, Any]], x: Any, y: Any) -> Any:
        for weights, biases in layers[:-1]:
            x = jnp.tanh(weights @ x + biases)
        mean, spread = layers[-1][0] @ x + layers[-1][1]
        prior = -0.5 * sum(jnp.sum(values**2) for values in jax.tree.leaves(layers))
        return prior + jax.scipy.stats.norm.logpdf(y, mean, 0.01 + jax.nn.softplus(spread)).sum()

    microseconds = time_gradient(log_density, start, entry.X.T.copy(), entry.y, entry.settings["steps"])
    entry.stop_clock()
    entry.finish(microseconds=microseconds)

"""Microseconds per value and gradient in JAX: float64, one core, a compiled loop with no sampler."""

import os
from typing import Any

from entry import Entry

if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax
    import jax.numpy as jnp
    from jax_network import forward, shapes, time_gradient

    entry = Entry()
    steps, key = entry.settings["steps"], jax.random.key(0)
    start = {name: 0.1 * jax.random.normal(key, shape) for name, shape in shapes(entry.settings["sizes"]).items()}

    def log_density(theta: dict[str, Any], x: Any, y: Any) -> Any:
        outputs, prior = (
            forward(theta, x, "logistic"),
            -0.5 * sum(jnp.sum(value**2) for value in theta.values()),
        )
        if entry.classifies:
            return prior + jax.nn.log_softmax(outputs)[jnp.arange(len(y)), y].sum()
        return prior + jax.scipy.stats.norm.logpdf(y, outputs[:, 0], jnp.exp(theta["sigma"])).sum()

    microseconds = time_gradient(log_density, start | {"sigma": jnp.zeros(())}, entry.X, entry.y, steps)
    entry.stop_clock()
    entry.finish(microseconds=microseconds)

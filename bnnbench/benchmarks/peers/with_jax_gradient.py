"""Microseconds per value and gradient in JAX: float64, one core, a compiled loop with no sampler."""

import os
import time
from typing import Any

from entry import Entry

if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax
    import jax.numpy as jnp
    from jax_network import forward, shapes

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

    @jax.jit
    def loop(theta: dict[str, Any], x: Any, y: Any) -> Any:
        def step(theta: dict[str, Any], _: None) -> tuple[Any, Any]:
            value, gradient = jax.value_and_grad(log_density)(theta, x, y)
            return jax.tree.map(lambda at, slope: at + 1e-9 * slope, theta, gradient), value

        return jax.lax.scan(step, theta, length=steps)

    arguments, times = (start | {"sigma": jnp.zeros(())}, jnp.asarray(entry.X), jnp.asarray(entry.y)), []
    for _ in range(4):
        began = time.perf_counter()
        jax.block_until_ready(loop(*arguments))
        times.append(time.perf_counter() - began)
    entry.stop_clock()
    entry.finish(microseconds=1e6 * min(times) / steps)

"""BlackJAX's MCLMC with its own tuning, on our network with varying noise, at one gradient a step as ours.

It has an Adam warm start like ours. Its tuning starts from a small step, since its default first step throws a chain
out of the warm start, and aims at our boldest energy variance.
"""

import os
from typing import Any

from entry import Entry

if __name__ == "__main__":
    entry = Entry()
    settings, cores = entry.settings, entry.settings["cores"]
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={cores}"
    import blackjax
    import jax
    import jax.numpy as jnp
    import optax
    from blackjax.adaptation.mclmc_adaptation import MCLMCAdaptationState
    from jax.flatten_util import ravel_pytree
    from jax_network import forward, shapes

    entry.watch_jax()
    entry.standardise()
    sizes = [entry.X.shape[1], *settings["hidden"], 2]
    n_layers, half = len(sizes) - 1, settings["steps"] // 2
    held = {"layers": jnp.zeros(n_layers), "inputs": jnp.zeros(sizes[0]), "bend": jnp.array(-1.0)}
    start = {name: jnp.zeros(shape) for name, shape in shapes(sizes).items()} | held | {"sigma": jnp.array(-0.5)}
    origin, unravel = ravel_pytree(start)
    is_weight = ravel_pytree({name: jnp.full_like(value, name in shapes(sizes)) for name, value in start.items()})[0]
    is_free = ravel_pytree({name: jnp.full_like(value, name not in held) for name, value in start.items()})[0]

    def predict(theta: Any, x: Any) -> tuple[Any, Any]:
        stored, weights = unravel(theta), {}
        for layer in range(n_layers):
            scale = jnp.exp(stored["layers"][layer])
            weights[f"W{layer}"] = stored[f"W{layer}"] * scale / sizes[layer] ** 0.5
            weights[f"b{layer}"] = stored[f"b{layer}"] * (3 if layer == n_layers - 1 else scale)
        weights["W0"] *= jnp.exp(stored["inputs"])[:, None]
        outputs = forward(weights, x, "tanh")
        bent = jax.nn.softplus(jnp.exp(stored["bend"]) * outputs[:, 1]) / jnp.log(2)
        return outputs[:, 0], settings["sigma_floor"] + jnp.exp(stored["sigma"]) * bent

    def log_density(theta: Any) -> Any:
        log_sigma = unravel(theta)["sigma"]
        prior = (
            -0.5 * (jnp.sum((theta - origin) ** 2) - (log_sigma + 0.5) ** 2) + log_sigma - 0.5 * jnp.exp(2 * log_sigma)
        )
        return prior + jax.scipy.stats.norm.logpdf(entry.y, *predict(theta, entry.X)).sum()

    integrator = blackjax.mcmc.integrators.isokinetic_velocity_verlet

    def chain(key: Any) -> Any:
        keys, adam = (
            jax.random.split(key, 4),
            optax.adam(optax.cosine_decay_schedule(0.04, settings["warm_start"], 0.02), b2=0.99),
        )

        def descend(state: Any, _: None) -> tuple[Any, None]:
            change, moments = adam.update(-jax.grad(log_density)(state[0]) * is_free, state[1])
            return (state[0] + change, moments), None

        theta = origin + 0.5 * is_weight * jax.random.normal(keys[0], origin.shape)
        (theta, _), _ = jax.lax.scan(descend, (theta, adam.init(theta)), length=settings["warm_start"])
        state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
            mclmc_kernel=blackjax.mcmc.mclmc.build_kernel(integrator),
            logdensity_fn=log_density,
            num_steps=half,
            state=blackjax.mcmc.mclmc.init(theta, log_density, keys[1]),
            rng_key=keys[2],
            frac_tune1=0.7,
            frac_tune2=0.3,
            frac_tune3=0.0,
            params=MCLMCAdaptationState(len(origin) ** 0.5, 0.002, jnp.ones(len(origin))),
            desired_energy_var=0.1,
        )
        sampler = blackjax.mclmc(
            log_density,
            L=tuned.L,
            step_size=tuned.step_size,
            integrator=integrator,
            inverse_mass_matrix=tuned.inverse_mass_matrix,
        )

        def advance(state: Any, key: Any) -> tuple[Any, Any]:
            state = sampler.step(key, state)[0]
            return state, state.position

        return jax.lax.scan(advance, state, jax.random.split(keys[3], half))[1][:: half // 50]

    keys = jax.random.split(jax.random.key(settings["seed"]), settings["chains"]).reshape(cores, -1)
    draws = jax.block_until_ready(jax.pmap(jax.vmap(chain))(keys))
    entry.stop_clock()
    entry.finish_normal(
        *jax.vmap(lambda theta: predict(theta, entry.X_test))(jax.device_get(draws).reshape(-1, len(origin)))
    )

"""BlackJAX's or NumPyro's SVGD on logistic regression with the gamma prior, in one compiled loop."""

from importlib import import_module
from typing import Any

from entry import Entry

if __name__ == "__main__":
    import jax
    import jax.numpy as jnp

    entry = Entry()
    for library in ("blackjax", "optax") if entry.settings["library"] == "blackjax" else ("numpyro.contrib.einstein",):
        import_module(library)
    entry.watch_jax()
    entry.standardise()
    settings, (n_rows, n_inputs) = entry.settings, entry.X.shape
    key, X, y = jax.random.key(settings["seed"]), jnp.asarray(entry.X), jnp.asarray(entry.y)

    def take_steps(update: Any, start: Any) -> Any:
        @jax.jit
        def loop(state: Any, X: Any, y: Any) -> Any:
            def step(state: Any, key: Any) -> tuple[Any, None]:
                rows = jax.random.randint(key, (settings["batch_size"],), 0, n_rows)
                return update(state, X[rows], y[rows]), None

            return jax.lax.scan(step, state, jax.random.split(key, settings["steps"]))[0]

        return loop(start, X, y)

    def with_blackjax() -> Any:
        import blackjax
        import optax

        def log_density(theta: Any, x: Any, y: Any) -> Any:
            weights, log_precision = theta[:-1], theta[-1]
            prior = (len(weights) / 2 + 1) * log_precision - jnp.exp(log_precision) * (0.5 * weights @ weights + 0.01)
            return prior + n_rows * jax.nn.log_sigmoid((2 * y - 1) * (x @ weights[:-1] + weights[-1])).mean()

        method = blackjax.svgd(jax.grad(log_density), optax.rmsprop(settings["rate"], decay=0.9))

        start = method.init(0.1 * jax.random.normal(key, (settings["particles"], n_inputs + 2)), {"length_scale": 1.0})
        return take_steps(lambda state, x, y: method.step(state, x=x, y=y), start).particles[:, :-1]

    def with_numpyro() -> Any:
        import numpyro
        from numpyro import distributions
        from numpyro.contrib.einstein import SVGD, RBFKernel

        def model(X: Any, y: Any) -> None:
            precision = numpyro.sample("precision", distributions.Gamma(1, 0.01))
            weights = numpyro.sample(
                "weights", distributions.Normal(0, precision**-0.5).expand([n_inputs + 1]).to_event()
            )
            # NumPyro's own subsampling passes over every row at each step, so it is handed the minibatch.
            with numpyro.plate("rows", len(y)), numpyro.handlers.scale(scale=n_rows / len(y)):
                numpyro.sample("y", distributions.Bernoulli(logits=X @ weights[:-1] + weights[-1]), obs=y)

        method = SVGD(
            model,
            numpyro.optim.RMSProp(settings["rate"]),
            RBFKernel(),
            num_stein_particles=settings["particles"],
        )
        start = method.init(key, X[: settings["batch_size"]], y[: settings["batch_size"]])
        end = take_steps(lambda state, x, y: method.update(state, x, y)[0], start)
        return method.get_params(end)["weights_auto_loc"]

    particles = jax.block_until_ready(with_blackjax() if settings["library"] == "blackjax" else with_numpyro())
    entry.stop_clock()
    p = jax.nn.sigmoid(entry.X_test @ particles[:, :-1].T + particles[:, -1]).mean(axis=1)
    entry.finish_classes(jnp.column_stack([1 - p, p]))

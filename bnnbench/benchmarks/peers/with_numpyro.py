"""NumPyro's NUTS with its default adaptation and Normal(0, 1) priors, a chain on each core."""

from typing import Any

from entry import Entry

if __name__ == "__main__":
    import numpyro

    entry = Entry()
    settings = entry.settings
    numpyro.set_host_device_count(settings["chains"])
    import jax
    import numpy as np
    from jax_network import forward, shapes
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    entry.watch_jax()
    entry.standardise()
    is_logistic = not settings["hidden"]
    sizes = [
        entry.X.shape[1],
        *settings["hidden"],
        int(entry.y.max()) + 1 if entry.classifies and not is_logistic else 1,
    ]

    def model(x: Any, y: Any) -> None:
        weights = {
            name: numpyro.sample(name, distributions.Normal().expand(shape).to_event())
            for name, shape in shapes(sizes).items()
        }
        outputs = forward(weights, x, settings["activation"])
        if is_logistic:
            likelihood = distributions.Bernoulli(logits=outputs[:, 0])
        elif entry.classifies:
            likelihood = distributions.Categorical(logits=outputs)
        else:
            likelihood = distributions.Normal(outputs[:, 0], numpyro.sample("sigma", distributions.HalfNormal()))
        numpyro.sample("y", likelihood, obs=y)

    sampler = MCMC(
        NUTS(model, max_tree_depth=settings["max_depth"]),
        num_warmup=settings["warmup"],
        num_samples=settings["draws"],
        num_chains=settings["chains"],
        progress_bar=False,
    )
    sampler.run(jax.random.key(settings["seed"]), entry.X, entry.y)
    draws = jax.block_until_ready(sampler.get_samples())
    entry.stop_clock()
    outputs = jax.vmap(lambda weights: forward(weights, entry.X_test, settings["activation"]))(draws)
    if is_logistic:
        p = jax.nn.sigmoid(outputs).mean(axis=0)
        by_chain = np.hstack([draws["W0"][:, :, 0], draws["b0"]]).reshape(settings["chains"], settings["draws"], -1)
        entry.finish_classes(np.hstack([1 - p, p]), draws=by_chain)
    elif entry.classifies:
        entry.finish_classes(jax.nn.softmax(outputs).mean(axis=0))
    else:
        entry.finish_normal(outputs[:, :, 0], draws["sigma"][:, None])

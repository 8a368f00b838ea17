"""bde, at the settings in its README but for the lengths of its chains."""

import os

from entry import Entry

if __name__ == "__main__":
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
    import jax
    import numpy as np
    from bde import BdeRegressor
    from bde.loss import GaussianNLL

    entry = Entry()
    entry.watch_jax()
    entry.standardise()
    model = BdeRegressor(
        hidden_layers=[16, 16],
        n_members=8,
        seed=entry.settings["seed"],
        loss=GaussianNLL(),
        epochs=200,
        validation_split=0.15,
        lr=1e-3,
        weight_decay=1e-4,
        warmup_steps=entry.settings["warmup_steps"],
        n_samples=entry.settings["n_samples"],
        n_thinning=2,
        patience=10,
    )
    model.fit(x=entry.X, y=entry.y[:, None])
    jax.block_until_ready(model.positions_eT_)
    entry.stop_clock()
    raw = np.asarray(model.predict(entry.X_test, raw=True)).reshape(-1, len(entry.X_test), 2)
    entry.finish_normal(raw[..., 0], np.logaddexp(0, raw[..., 1]) + 1e-6)

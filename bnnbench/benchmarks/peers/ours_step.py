"""Microseconds per MCLMC step of one chain, from a long fit's time less a short one's. It runs on 0.1.0 too."""

import time
import warnings

from entry import Entry

from bnnbench import MCLMC, BNNRegressor

CHAINS = 8  # as 0.1.0 has by default: it takes their steps together

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    entry = Entry()
    short, long = entry.settings["steps"] // 5, entry.settings["steps"]

    def seconds(steps: int) -> float:
        method = MCLMC(CHAINS, steps, draws=2, warm_start=5)
        options = {"noise": "varying", "scaling": "columns", "n_jobs": entry.settings["cores"], "verbose": False}
        model = BNNRegressor(entry.settings["hidden"], method=method, random_state=0, **options)
        began = time.perf_counter()
        model.fit(entry.X, entry.y)
        return time.perf_counter() - began

    seconds(short)
    shortest, longest = map(min, zip(*[(seconds(short), seconds(long)) for _ in range(3)]))
    entry.stop_clock()
    entry.finish(microseconds=1e6 * (longest - shortest) / (CHAINS * (long - short)))

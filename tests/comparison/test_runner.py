import os
import threading

import pandas as pd
from support import QUICK, ROOT, curve, python, wait_for

from bnnbench import BNNRegressor, compare, compile_model

SCORES = ["rmse", "log_likelihood", "crps", "coverage", "behind_best"]


def grid(**options):
    models = {name: BNNRegressor(4, method=QUICK[name]) for name in ("mclmc", "nuts")}
    return compare(models, *curve(), cv=4, **options)


def test_a_killed_run_resumes_to_the_same_table(tmp_path):
    compile_model("nn_flexible")  # which takes longer than the wait below
    folders = [str(ROOT / "tests"), str(ROOT / "tests" / "comparison")]
    process = python(f"import sys; sys.path += {folders}; from test_runner import grid; grid(out={str(tmp_path)!r})")
    wait_for(lambda: len(list(tmp_path.glob("[!.]*.json"))) >= 3)
    process.kill()
    process.communicate()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*.json")}
    assert len(kept) < 8

    pd.testing.assert_frame_equal(grid(out=tmp_path)[SCORES], grid()[SCORES], check_exact=True)
    assert len(list(tmp_path.glob("[!.]*.json"))) == 8
    assert {path: path.stat().st_mtime_ns for path in kept} == kept


def test_a_changed_setting_or_table_never_reuses_a_result(tmp_path):
    X, y = curve()
    changed = y.copy()
    changed[5] += 1e-9
    for hidden, target, expected in [(3, y, 2), (3, y, 2), (4, y, 4), (4, changed, 6)]:
        compare({"net": BNNRegressor(hidden, method=QUICK["mclmc"])}, X, target, cv=2, out=tmp_path)
        assert len(list(tmp_path.iterdir())) == expected


def test_a_dask_cluster_gives_the_same_scores_and_survives_losing_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def lose_a_worker():
            wait_for(lambda: list(tmp_path.glob("[!.]*.json")))
            os.kill(victim, 9)

        (killer := threading.Thread(target=lose_a_worker)).start()
        table = grid(scheduler=cluster.scheduler_address, out=tmp_path)
        killer.join()
        assert victim not in client.run(os.getpid, on_error="ignore").values()
    pd.testing.assert_frame_equal(table[SCORES], grid()[SCORES], rtol=1e-12)

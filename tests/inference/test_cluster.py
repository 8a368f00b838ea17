"""One fit's chains on a local Dask cluster."""

import threading

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from support import curve, wait_for

from bnnbench import MCLMC, BNNRegressor


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
        yield own


def draws(method, scheduler=None):
    model = BNNRegressor(method=method, scheduler=scheduler, random_state=0)
    return model.fit(*curve(300, noise=0.1)).posterior_.draws


def test_a_cluster_gives_what_one_machine_gives(cluster):
    np.testing.assert_array_equal(draws("auto", cluster.scheduler_address), draws("auto"))


def test_a_fit_survives_a_lost_worker(cluster):
    method, killed = MCLMC(steps=20_000), []

    def kill_a_busy_worker():
        with Client(cluster, set_as_default=False) as client:
            address = wait_for(lambda: next((own for own, tasks in client.processing().items() if tasks), None))
        killed.extend(nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == address)
        psutil.Process(killed[0]).kill()

    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    spread = draws(method, cluster.scheduler_address)
    assert killed
    killer.join()
    np.testing.assert_array_equal(spread, draws(method))

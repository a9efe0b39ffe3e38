"""A real Dask cluster grows with a study, and a fit that kills workers never leaves the run waiting."""

import os
import subprocess
import sys
import time

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

import anysampler
from anysampler import InputError, Model, Normal, UntrustedFit
from anysampler.execution import cluster as watching

QUIET = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "threads_per_worker": 1}


def study(client, ys, seconds=0.0, **more):
    class Mean(Model):
        columns = {"y": float}

        def priors(self, data):
            return {"mu": Normal()}

        def log_likelihood(self, p, data):
            return -((data["y"] - p["mu"]) ** 2)

        def tables(self, p, data, rng):
            if len(p["mu"]) == 50:
                if data["y"][0] < 0:
                    os._exit(1)
                time.sleep(seconds)
            return {"where": {"pid": [os.getpid()]}}

    table = {"id": np.arange(len(ys)), "y": np.array(ys, float)}
    return anysampler.fit(Mean, table, by="id", sampler="grid", draws=50, client=client, **more)


def test_an_adaptive_cluster_grows():
    with LocalCluster(n_workers=0, **QUIET) as cluster, Client(cluster) as client:
        cluster.adapt(maximum=2, interval="100ms")
        result = study(client, [1] * 50, seconds=0.3)
    assert result.table("where")["pid"].nunique() == 2


def test_a_local_cluster_replaces_a_worker_that_it_has_given_up_on(monkeypatch):
    """Dask closes the nanny of one that is away 15 s after it died, which repeated crashes make likely."""
    monkeypatch.setattr(watching, "_BEFORE_ASKING", 0.5)
    hasty = {"distributed.deploy.lost-worker-timeout": "10ms", "distributed.scheduler.allowed-failures": 1}
    with dask.config.set(hasty), LocalCluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:
        cluster.workers[0].close_gracefully()  # It will not restart its worker.
        with pytest.warns(UntrustedFit, match="killed its worker"):
            result = study(client, [1, -1, 1])
    assert result.table("fits")["status"].tolist() == ["ok", "failed", "ok"]


def test_a_run_stops_when_no_worker_will_return(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_BEFORE_STOPPING", 1.0)
    with (
        LocalCluster(n_workers=0, **QUIET) as cluster,
        Client(address := cluster.scheduler_address) as client,
    ):
        options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        worker = subprocess.Popen([sys.executable, "-m", "dask", "worker", address, *options])
        try:
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(InputError, match=r"has had no worker for \d+ s"):
                study(address, [1, 1, 1, -1], seconds=0.1, out=tmp_path)
        finally:
            worker.kill()
            worker.wait()
    with pytest.raises(InputError, match=r"only [123] of its 4 fits"):
        anysampler.load(tmp_path)

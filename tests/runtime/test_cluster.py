import os

import psutil
import pytest
from distributed import Client, LocalCluster
from prefect import flow, task

from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime import cluster, dask_cluster
from hedgerow.flows.runtime.cluster import dask_runner


def refusal(where, workspace):
    with pytest.raises(HedgerowError) as caught, dask_runner(where, workspace):
        pass
    return str(caught.value)


def test_a_cluster_that_cannot_work_is_refused(prefect_server, closed_port, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.5)
    assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{closed_port}", tmp_path)
    assert "is not an address" in refusal("tcp://127.0.0.1:port", tmp_path)
    assert "is not an address" in refusal("carrier-pigeon://127.0.0.1:1", tmp_path)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        assert "has no workers" in refusal(empty.scheduler_address, tmp_path)
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    assert "hedgerow[dask]" in refusal("local", tmp_path)


def test_a_local_cluster_stays_on_loopback_and_gives_up_without_workers(
    prefect_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(dask_cluster, "CPU_COUNT", 1)
    monkeypatch.setattr(dask_cluster, "DESERTED_SECONDS", 0)
    before = dict(os.environ)

    @task
    def process_id():
        return os.getpid()

    @flow
    def search():
        return process_id.submit().result()

    with pytest.raises(HedgerowError, match="all its workers"), dask_runner("local", tmp_path) as runner:
        worker = psutil.Process(search.with_options(task_runner=runner)())
        sockets = worker.net_connections() + psutil.Process().net_connections()
        listening = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
        children = worker.children()
        with Client(runner.address, set_as_default=False) as client:
            client.retire_workers(list(client.nthreads()), close_workers=True)
        search.with_options(task_runner=runner)()
    assert listening == {"127.0.0.1"}
    assert worker.pid != os.getpid() and children == []
    assert dict(os.environ) == before

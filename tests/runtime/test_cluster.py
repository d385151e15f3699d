import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from pipelines import EVERY_FAMILY, artifact, loans, write_spec
from prefect import flow, tags, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from waiting import eventually, posted

import hedgerow
from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime import cluster, settings
from hedgerow.flows.runtime.cluster import dask_runner

pytestmark = pytest.mark.slow


def refusal(where, workspace):
    with pytest.raises(HedgerowError) as caught, dask_runner(where, workspace):
        pass
    return str(caught.value)


def test_a_cluster_that_cannot_work_is_refused(prefect_server, closed_port, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{closed_port}", tmp_path)
    assert "is not an address" in refusal("tcp://127.0.0.1:port", tmp_path)
    assert "is not an address" in refusal("carrier-pigeon://127.0.0.1:1", tmp_path)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        assert "has no workers" in refusal(empty.scheduler_address, tmp_path)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, cluster.__name__)
    monkeypatch.setitem(sys.modules, "prefect_dask.task_runners", None)
    with pytest.raises(HedgerowError, match=r"hedgerow\[dask\]"):
        import_module(cluster.__name__)


@pytest.mark.parametrize("form", ["tcp://{}", "tcp://{}x", "tls://{}", "pigeon://{}"])
def test_a_failed_connection_leaves_no_client_open(form, closed_port, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    clients, start = [], Client.start
    monkeypatch.setattr(Client, "start", lambda self, **more: clients.append(self) or start(self, **more))
    refusal(form.format(f"127.0.0.1:{closed_port}"), tmp_path)
    assert [client.status for client in clients] == ["closed"]


def test_a_local_cluster_stays_on_loopback_and_gives_up_without_workers(
    prefect_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "CPU_COUNT", 1)
    monkeypatch.setattr(cluster, "DESERTED_SECONDS", 0)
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


@pytest.fixture(scope="module")
def real_cluster(tmp_path_factory):
    """A client of a real `dask scheduler`, and its two `dask worker` processes by address."""
    folder = tmp_path_factory.mktemp("cluster")
    common = [
        "--scheduler-file=scheduler.json",
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
    ]
    # As on other machines, nothing here tells the workers where Prefect is.
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port=0")
        workers = [start("worker", "--nthreads=1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(
            Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False)
        )
        client.wait_for_workers(2, timeout=60)
        by_id = {worker.pid: worker for worker in workers}
        yield client, {address: by_id[pid] for address, pid in client.run(os.getpid).items()}


def test_the_arguments_of_a_task_around_the_search_stay_off_the_workers(
    prefect_server, real_cluster, tmp_path
):
    @task
    def names():
        return flow_run.flow_name, flow_run.tags

    @flow(name="inner")
    def search():
        return names.submit().result()

    @task(cache_policy=NO_CACHE)
    def around(cannot_be_sent):
        with dask_runner(real_cluster[0].scheduler.address, tmp_path) as runner, tags("ours"):
            return search.with_options(task_runner=runner)()

    assert flow(lambda: around(threading.Lock()), name="outer")() == ("inner", ["ours"])


def test_workers_are_checked_and_losing_one_changes_nothing(
    prefect_server, real_cluster, closed_port, tmp_path, monkeypatch
):
    client, workers = real_cluster
    address = client.scheduler.address
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_versions", lambda: {"hedgerow": "0.0.0"})
        assert "of hedgerow, not 0.0.0" in refusal(address, tmp_path)
    with settings.overridden({"PREFECT_API_URL": f"http://127.0.0.1:{closed_port}/api"}):
        assert f"{closed_port}/api does not answer" in refusal(address, tmp_path)
    if sys.platform == "linux":  # Where one path can mean another folder to each process.
        monkeypatch.chdir(tmp_path)
        assert "cannot see or write to the workspace" in refusal(address, Path("/proc/self/cwd"))

    ended = threading.Event()

    def kill_a_busy_worker():
        while not ended.wait(0.05):
            if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                return workers[busy[0]].kill()

    local = hedgerow.run(write_spec(tmp_path / "local", loans(), search=EVERY_FAMILY))
    spread = write_spec(tmp_path / "spread", loans(), name="spread", search=EVERY_FAMILY | {"dask": address})
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_a_busy_worker)
        try:
            record = hedgerow.run(spread)
        finally:
            ended.set()
        killing.result()

    assert record.model.digest == local.model.digest
    scores = ["trial", "settings", "train_score", "validation_score"]
    assert artifact(record, "trials")[scores].equals(artifact(local, "trials")[scores])
    (survivor,) = client.nthreads()
    assert psutil.Process(workers[survivor].pid).children() == []

    def trial_states():
        wanted = {"flow_runs": {"name": {"any_": ["spread 0001 trials"]}}}
        return {run["state_name"] for run in posted(f"{prefect_server}/task_runs/filter", wanted)}

    eventually(lambda: trial_states() == {"Completed"}, seconds=20)

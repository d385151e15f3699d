"""A workspace in a bucket, used from several machines. A machine is a HEDGEROW_HOME of its own."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import httpx
import pandas as pd
import pytest
from pipelines import artifact, command_here, loans, states, write_spec
from s3_server import BUCKET

import hedgerow
from hedgerow.flows import steps
from hedgerow.flows.run import Run
from hedgerow.home import local_copy
from hedgerow.spec_file import load_job
from hedgerow.workspace.bucket import Bucket
from hedgerow.workspace.workspace import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def move_to(name):
        monkeypatch.setenv("HEDGEROW_HOME", str(tmp_path / name))

    move_to("first")
    return move_to


@pytest.fixture
def spec(tmp_path, bucket, machine):
    return write_spec(tmp_path / "work", loans(200), workspace=bucket)


def grown(spec, bucket):
    return write_spec(spec.parent, pd.concat([loans(200), loans(100, 1, 200)]), workspace=bucket)


def opened(bucket):
    return Workspace.open(local_copy(bucket))


def keys(s3_server, bucket):
    prefix = bucket.removeprefix(f"s3://{BUCKET}/") + "/"
    listed = s3_server.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix)["Contents"]
    return {one["Key"].removeprefix(prefix): one["Key"] for one in listed}


def test_one_machine_trains_and_another_with_nothing_on_its_disk_does_the_rest(
    spec, bucket, machine, s3_server, tmp_path
):
    first = hedgerow.run(spec)
    assert first.model == hedgerow.run(write_spec(tmp_path / "plain", loans(200))).model
    assert not list(spec.parent.glob("*.hedgerow"))

    machine("second")
    for line in (
        ["predict", spec, spec.with_name("loans.csv"), "-o", tmp_path / "out.csv", "--record"],
        ["promote", spec, "--run", 1, "--by", "Model risk"],
        ["explain", spec],
        ["check", spec],
        ["runs", spec],
    ):
        assert command_here(*line).returncode == 0, line

    machine("third")
    assert "Model risk" in Path(command_here("report", spec).stdout.strip()).read_text()
    assert len(hedgerow.load(bucket).predict(loans(3))) == 3
    again = hedgerow.run(spec)
    assert (again.run, again.test.look, states(again)["search"]) == ("0002", 1, "cached")
    assert any(name.startswith("monitoring/scores/") for name in keys(s3_server, bucket))
    secret = s3_server.environment["AWS_SECRET_ACCESS_KEY"].encode()
    assert not any(secret in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("made", ["now", "format-2.zip"])
def test_a_folder_that_is_copied_in_opens_whole_and_so_does_the_copy_back(
    made, spec, bucket, s3_server, tmp_path
):
    if made == "now":
        hedgerow.run(write_spec(tmp_path / "here", loans(200)))
    else:
        shutil.unpack_archive(Path(__file__).parents[1] / "formats" / made, tmp_path / "here")
    here, prefix = tmp_path / "here" / "loans.hedgerow", bucket.removeprefix(f"s3://{BUCKET}/")
    for path in filter(Path.is_file, here.rglob("*")):
        s3_server.client.upload_file(str(path), BUCKET, f"{prefix}/{path.relative_to(here).as_posix()}")

    def whole(workspace):
        record = workspace.finished_run(prefer_champion=True)
        return (
            workspace.ledger.looks,
            workspace.split_state(),
            {n: workspace.artifact(record, n).digest for n in record.digests if n != "report"},
        )

    expected = whole(Workspace.open(here))
    assert whole(opened(bucket)) == expected
    write_spec(spec.parent, workspace=bucket)
    assert command_here("promote", spec, "--run", 1).returncode == 0
    for name, key in keys(s3_server, bucket).items():
        (tmp_path / "back" / name).parent.mkdir(parents=True, exist_ok=True)
        s3_server.client.download_file(BUCKET, key, str(tmp_path / "back" / name))
    assert whole(Workspace.open(tmp_path / "back")) == expected


def test_eight_racing_writers_share_no_id(spec, bucket):
    job = load_job(spec)
    with Workspace.locked(job.workspace), ThreadPoolExecutor(8) as pool:
        ids = sorted(pool.map(lambda _: Run(opened(bucket), job).id, range(16)))
    assert ids == opened(bucket).run_ids() == [f"{number:04d}" for number in range(1, 17)]


@pytest.mark.parametrize("moment", ["read_sources", "learn", "_finish"])
def test_a_run_that_is_overtaken_starts_again_and_no_look_or_champion_is_lost(
    moment, spec, bucket, machine, monkeypatch, tmp_path
):
    step, others = getattr(steps, moment), []
    theirs = write_spec(tmp_path / "theirs", pd.concat([loans(200), loans(100, 1, 200)]), workspace=bucket)

    def overtaken(*arguments, **options):
        if not others:
            others.append(None)
            machine("second")
            others.append(hedgerow.run(theirs))
            assert hedgerow.runs(theirs)["status"].tolist() == ["running", "completed"]
            assert "freed 0.0 MB" in command_here("prune", theirs, "--keep", 1).stdout
            machine("first")
        return step(*arguments, **options)

    monkeypatch.setattr(steps, moment, overtaken)
    ours, ledger = hedgerow.run(spec), opened(bucket).ledger
    assert (ours.run, ours.status, ours.changes.since) == ("0001", "completed", "0002")
    assert [one.run for one in ledger.promotions] == ["0002", "0001"]
    assert sorted(look.run for look in ledger.looks) == ["0001", "0002"]
    parts = [artifact(record, "assignments").set_index("_key")["part"] for record in (ours, others[1])]
    assert parts[0].equals(parts[1][parts[0].index])


def test_a_run_that_dies_around_each_commit_leaves_the_last_good_state(spec, bucket, machine, monkeypatch):
    first, append = hedgerow.run(spec), Bucket.append
    grown(spec, bucket)
    for death in count():
        moments = count()

        def dying(self, position, entry, death=death, moments=moments):
            if next(moments) >= death:
                raise KeyboardInterrupt
            is_won = append(self, position, entry)
            if next(moments) >= death:
                raise KeyboardInterrupt
            return is_won

        machine(f"container {death}")
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Bucket, "append", dying)
            hedgerow.run(spec)
        champion = opened(bucket).finished_run(prefer_champion=True)
        assert len(hedgerow.load(spec).predict(loans(3))) == 3
        if champion.run != first.run:
            break
    assert death >= 5 and champion.test.look == len(opened(bucket).ledger.looks) == 2


class Relay(BaseHTTPRequestHandler):
    """Passes reads on to the test's own server, and says yes to every write."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.command == "PUT":  # As a store that ignores If-None-Match would answer.
            answer = httpx.Response(200, headers={"etag": '"1"'})
        else:
            url = self.server.upstream + self.path
            answer = httpx.request(
                self.command, url, headers=dict(self.headers), content=body, trust_env=False
            )
        self.send_response(answer.status_code)
        self.send_header("etag", answer.headers.get("etag", '"1"'))
        self.send_header("content-length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


def test_a_store_without_conditional_writes_is_refused(spec, s3_server, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.upstream = s3_server.environment["AWS_ENDPOINT_URL"]
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_port}")
        refused = command_here("run", spec)
        relay.shutdown()
    assert refused.returncode == 1 and "conditional writes" in refused.stderr


def test_a_server_that_is_lost_in_mid_run_costs_only_that_run(
    spec, bucket, s3_server, closed_port, monkeypatch
):
    hedgerow.run(spec)
    learn = steps.learn

    def without_server(run, *arguments):
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
            run.workspace.files._store = Bucket(bucket, run.workspace.root)._store
        return learn(run, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(steps, "learn", without_server)
        failed = command_here("run", grown(spec, bucket))
    assert failed.returncode == 1 and f"The workspace {bucket} cannot be used" in failed.stderr
    assert hedgerow.run(spec).champion == "0003"
    assert hedgerow.runs(spec)["status"].tolist() == ["completed", "interrupted", "completed"]


def test_a_wrong_secret_a_missing_bucket_and_a_bad_url_name_their_cause(spec, bucket, monkeypatch):
    for workspace, said in (
        ("s3://nowhere/loans", "NoSuchBucket"),
        ("gs://models/loans", "s3://bucket/path"),
    ):
        assert said in command_here("run", write_spec(spec.parent, workspace=workspace)).stderr
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refused = command_here("run", write_spec(spec.parent, workspace=bucket))
    assert refused.returncode == 1 and "403" in refused.stderr and "Traceback" not in refused.stderr


def test_two_dask_workers_fetch_their_rows_from_the_bucket_and_give_the_same_model(
    bucket, prefect_server, tmp_path
):
    expected = hedgerow.run(write_spec(tmp_path / "plain", loans(200))).model
    done = command_here(
        "run", write_spec(tmp_path / "far", loans(200), workspace=bucket), "--dask", "local", "--json"
    )
    assert json.loads(done.stdout)["model"]["digest"] == expected.digest

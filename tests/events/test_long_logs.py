"""Whole runs on a log that is many pieces long."""

import json
from datetime import date

import pandas as pd
import pytest
from pipelines import artifact, kinds
from shops import succeeds, write_churn

import hedgerow
from hedgerow.events.example_log import order_log
from hedgerow.events.starter import starter_for_log
from hedgerow.features import few_keys
from hedgerow.flows.runtime import cluster
from hedgerow.review import related_feed
from hedgerow.tables import pieces, raw_pieces

pytestmark = pytest.mark.slow
LOG = order_log(date(2024, 7, 1), 300)
EARLIER = LOG[LOG["ordered"] < "2024-06-17"]


def shop(folder, log=EARLIER, **sections):
    folder.mkdir(exist_ok=True)
    log.to_csv(folder / "orders.csv", index=False)
    return write_churn(folder, "orders.csv", **sections)


def pieces_of(record):
    return {
        digest for name, digest in record.digests.items() if name.startswith("orders.") and "quar" not in name
    }


@pytest.fixture(scope="module")
def in_one_piece(tmp_path_factory):
    return hedgerow.run(shop(tmp_path_factory.mktemp("whole")))


@pytest.fixture
def small_pieces(in_one_piece, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CELLS", LOG.size // 12)


def test_a_log_that_grows_stores_only_its_end_and_is_pruned_and_reproduced(
    in_one_piece, small_pieces, tmp_path
):
    first = hedgerow.run(spec := shop(tmp_path))
    assert first.model.digest == in_one_piece.model.digest
    assert artifact(first, "features").equals(artifact(in_one_piece, "features"))
    assert len(pieces_of(in_one_piece)) == 2 and len(pieces_of(first)) >= 20
    second = hedgerow.run(shop(tmp_path, LOG))
    outdated = pieces_of(first) - pieces_of(second)
    assert len(outdated) == 2 and "broken_feed" not in kinds(second)
    succeeds("promote", spec, "--run", second.run)
    succeeds("prune", spec, "--keep", 1)
    stored = {path.name for path in (tmp_path / "churn.hedgerow/store").iterdir()}
    assert pieces_of(second) <= stored and not outdated & stored
    (tmp_path / "orders.csv").unlink()
    succeeds("reproduce", spec)


def test_a_sample_of_a_long_log_shows_a_broken_delivery_to_a_few_customers_too(
    small_pieces, tmp_path, monkeypatch
):
    monkeypatch.setattr(related_feed, "_MOST_CELLS", LOG.size)
    monkeypatch.setattr(few_keys, "SHORT_TABLE", 100)
    old = LOG[LOG["ordered"] < "2024-05-13"]
    hedgerow.run(spec := shop(tmp_path, old))
    model, new = hedgerow.load(spec), LOG[len(old) :]
    rows = pd.DataFrame({"customer": new["customer"].unique()[:60], "as_of": "2024-07-01"})
    assert "warnings" not in model.predict(rows, related={"orders": LOG}).attrs
    with pytest.raises(hedgerow.InputError, match="not been refreshed"):
        model.predict(rows, related={"orders": old})
    in_cents = pd.concat([old, new.assign(amount=100 * new["amount"])])
    assert 'sampled new rows of "orders"' in hedgerow.run(shop(tmp_path, in_cents)).reasons[0]


def test_init_proposes_the_same_from_a_sample_of_a_long_log(tmp_path, monkeypatch):
    LOG.to_csv(file := tmp_path / "orders.csv", index=False)
    whole = starter_for_log(str(file), tmp_path / "orders.yaml")
    monkeypatch.setattr(pieces, "PIECE_CELLS", LOG.size // 12)
    monkeypatch.setattr(raw_pieces, "SAMPLE_CELLS", LOG.size // 3)
    monkeypatch.setattr(raw_pieces, "FIRST_ROWS", 100)
    assert starter_for_log(str(file), tmp_path / "orders.yaml") == whole


def test_dask_workers_compute_the_partitions_of_a_log_in_a_bucket_and_give_the_same_model(
    in_one_piece, small_pieces, bucket, prefect_server, tmp_path, monkeypatch
):
    sent, submit = [], cluster.Client.submit

    def noted(client, work, *arguments, **options):
        sent.append(getattr(getattr(work, "func", None), "__name__", None))
        return submit(client, work, *arguments, **options)

    monkeypatch.setattr(cluster.Client, "submit", noted)
    monkeypatch.setattr(cluster, "CPU_COUNT", 2)
    record = json.loads(succeeds("run", shop(tmp_path, workspace=bucket), "--dask", "local", "--json"))
    assert record["model"]["digest"] == in_one_piece.model.digest
    assert record["digests"]["features"] == in_one_piece.digests["features"]
    assert min(map(sent.count, ("_active_in", "_within", "totals_in"))) > 1

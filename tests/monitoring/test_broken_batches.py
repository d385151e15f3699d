"""A broken delivery is neither scored nor learned from, and an odd but sound one is."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, kinds, loans, write_spec

import hedgerow
from hedgerow.serving.scheduled import score_as_asked
from hedgerow.spec_file import load_job
from hedgerow.workspace.workspace import Workspace

LINEAR = {"families": ["linear"], "effort": "quick", "folds": "holdout"}
DATA = {
    "ignore": ["customer"],
    "as_of": "opened",
    "related": {"payments": {"source": "payments.csv", "key": "customer", "time": "paid"}},
}


def borrowers(rows, first, start):
    rng, table = np.random.default_rng(first), loans(rows, first, first)
    opened = pd.Timestamp(start) + pd.to_timedelta(np.arange(rows) // 5, "D")
    table = table.assign(customer="C" + table["id"], opened=opened)
    own = table.loc[table.index.repeat(6)].reset_index(drop=True)
    paid = own["opened"] - pd.to_timedelta(rng.integers(1, 90, len(own)), "D")
    amount = (100 + 8 * (own["outcome"] == "bad") + rng.normal(0, 15, len(own))).round(2)
    return table, pd.DataFrame({"customer": own["customer"], "paid": paid, "amount": amount})


OLD, OLD_PAID = borrowers(900, 0, "2024-01-01")
NEW, PAID = borrowers(300, 1000, "2024-07-01")
BROKEN_PAYMENTS = {
    "times larger": PAID.assign(amount=PAID["amount"] * 100),
    "is blank": PAID.assign(amount=np.nan),
    "not been refreshed": PAID[:0],
    "loaded twice": pd.concat([PAID, PAID]),
    "has a match for 0": PAID.assign(customer=PAID["customer"] + "-x"),
}
BROKEN_ROWS = {
    "cents": NEW.assign(income=NEW["income"] * 100),
    "yearly": NEW.assign(debt=NEW["debt"] * 12),
    "thousands": NEW.assign(income=NEW["income"] / 1000),
    "cents from some row on": NEW.assign(income=NEW["income"].mask(NEW.index > 220, NEW["income"] * 100)),
    "blank": NEW.assign(debt=np.nan),
    "all blank": NEW.assign(debt=np.nan, income=np.nan),
    "zeros": NEW.assign(income=0),
    "a filler": NEW.assign(debt=NEW["debt"].mask(NEW.index % 3 == 0, -999)),
    "recoded": NEW.assign(region=NEW["region"].str[0]),
}
SOUND_ROWS = {
    "as usual": NEW,
    "one odd row": NEW[:1].assign(income=1e6),
    "a sweep": NEW.iloc[[0] * 200].assign(income=np.linspace(0, 5000, 200)),
    "a sweep of many": NEW[:40]
    .drop(columns="debt")
    .merge(pd.DataFrame({"debt": [0, 100, 1000, 5000]}), "cross"),
    "what if all earned alike": NEW.assign(income=60),
    "one branch": NEW[NEW["region"] == "east"],
    "a new branch": NEW.assign(region="west"),
    "the most indebted": NEW.nlargest(35, "debt"),
    "drifted": NEW.assign(income=NEW["income"] + 24, debt=NEW["debt"] * 1.8),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    spec = write_spec(tmp_path_factory.mktemp("fed"), OLD, DATA, search=LINEAR)
    OLD_PAID.to_csv(spec.parent / "payments.csv", index=False)
    hedgerow.run(spec)
    return spec


@pytest.fixture(scope="module")
def model(trained):
    return hedgerow.load(trained)


@pytest.fixture
def spec(trained, tmp_path, monkeypatch):
    shutil.copytree(trained.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / trained.name


@pytest.mark.parametrize("fault", BROKEN_ROWS)
def test_broken_rows_are_refused_unless_forced(model, fault):
    with pytest.raises(hedgerow.InputError, match="looks broken"):
        model.predict(BROKEN_ROWS[fault], related={"payments": PAID})
    scores = model.predict(BROKEN_ROWS[fault], related={"payments": PAID}, force=True)
    assert scores["prediction"].notna().all() and "looks broken" in scores.attrs["warnings"][0]


@pytest.mark.parametrize("batch", SOUND_ROWS)
def test_odd_but_sound_rows_are_scored(model, batch):
    assert model.predict(SOUND_ROWS[batch], related={"payments": PAID})["prediction"].notna().all()


@pytest.mark.parametrize("fault", BROKEN_PAYMENTS)
def test_a_broken_related_table_is_refused_by_name(model, fault):
    with pytest.raises(hedgerow.InputError, match=f"payments.*{fault}"):
        model.predict(NEW, related={"payments": pd.concat([OLD_PAID, BROKEN_PAYMENTS[fault]])})


@pytest.mark.parametrize("fault", [None, *BROKEN_PAYMENTS])
def test_a_run_is_rejected_for_a_broken_related_table_and_for_no_other(spec, fault):
    pd.concat([OLD, NEW]).to_csv("loans.csv", index=False)
    pd.concat([OLD_PAID, BROKEN_PAYMENTS.get(fault, PAID)]).to_csv("payments.csv", index=False)
    record = hedgerow.run(spec)
    assert (record.champion, "labels_changed" in kinds(record)) == ("0001" if fault else "0002", False)
    assert fault is None or ("payments" in record.reasons[0] and fault in record.reasons[0])


def test_payments_in_another_currency_are_neither_scored_nor_learned_from(tmp_path):
    def in_(sign, paid):
        return paid.assign(amount=sign + paid["amount"].astype("str"))

    spec, old = write_spec(tmp_path, OLD, DATA, search=LINEAR), in_("€", OLD_PAID)
    old.to_csv(tmp_path / "payments.csv", index=False)
    hedgerow.run(spec)
    model = hedgerow.load(spec)
    same = [model.predict(NEW, related={"payments": in_(sign, PAID)}) for sign in ("€", "EUR ", "")]
    assert all(scores.equals(same[0]) for scores in same)
    with pytest.raises(hedgerow.InputError, match=r'payments.*"amount" has 20 amounts in "GBP"'):
        model.predict(NEW, related={"payments": pd.concat([old, in_("€", PAID[20:]), in_("£", PAID[:20])])})
    pd.concat([OLD, NEW]).to_csv(tmp_path / "loans.csv", index=False)
    pd.concat([old, in_("£", PAID)]).to_csv(tmp_path / "payments.csv", index=False)
    record = hedgerow.run(spec)
    assert '"payments.amount" has amounts in "GBP"' in record.reasons[0]
    pd.concat([old, in_("EUR ", PAID)]).to_csv(tmp_path / "payments.csv", index=False)
    assert hedgerow.run(spec).champion == "0003"


def test_a_run_is_rejected_when_its_own_column_changes_currency(tmp_path):
    old, new = (
        rows.assign(income=sign + rows["income"].abs().astype("str"))
        for sign, rows in (("€", OLD), ("£", NEW))
    )
    hedgerow.run(write_spec(tmp_path, old))
    record = hedgerow.run(write_spec(tmp_path, pd.concat([old, new])))
    assert record.champion == "0001" and '"income" has amounts in "GBP"' in record.reasons[0]


def test_payments_that_gain_a_currency_are_scored_with_a_note(spec):
    NEW.to_csv("new.csv", index=False)
    PAID.assign(amount="£" + PAID["amount"].astype("str")).to_csv("payments.csv", index=False)
    done = command_here("predict", spec, "new.csv", "-o", "scores.csv")
    assert done.returncode == 0 and '"amount" is now written with GBP' in done.stdout + done.stderr


def test_payments_that_are_one_week_stale_are_refused_but_not_for_a_few_rows(model):
    rows = NEW.assign(opened=pd.Timestamp("2024-07-01") + pd.to_timedelta(NEW.index % 7, "D"))
    paid = pd.concat([OLD_PAID, PAID])
    paid["paid"] = pd.Timestamp("2024-04-01") + pd.to_timedelta(np.arange(len(paid)) % 98, "D")
    assert "warnings" not in model.predict(rows, related={"payments": paid}).attrs
    stale = {"payments": paid[paid["paid"] < "2024-07-01"]}
    assert model.predict(rows[:20], related=stale)["prediction"].notna().all()
    with pytest.raises(hedgerow.InputError, match=r"payments.*not been refreshed"):
        model.predict(rows.assign(opened=pd.Timestamp("2024-07-08")), related=stale)


def test_a_row_with_a_mistyped_payment_scores_alone_as_in_a_batch(model):
    paid = PAID.astype({"amount": "str"})
    paid.loc[0, "amount"] = "1O0"
    alone = model.predict(NEW[:1], related={"payments": paid[:6]})
    together = model.predict(NEW, related={"payments": paid})
    assert alone["probability_bad"][0] == pytest.approx(together["probability_bad"][0])
    assert "warnings" not in together.attrs


def test_the_command_and_the_schedule_write_nothing_of_a_broken_batch(spec):
    BROKEN_ROWS["cents"].to_csv("new.csv", index=False)
    PAID.to_csv("payments.csv", index=False)
    line = ["predict", spec, "new.csv", "-o", "scores.csv", "--record"]
    refused = command_here(*line)
    assert (refused.returncode, "--force" in refused.stderr) == (3, True)
    write_spec(spec.parent, None, DATA, serve={"predict": {"source": "new.csv", "output": "scores.csv"}})
    job = load_job(spec)
    (error,) = score_as_asked(job, Workspace.open(job.workspace), "0001")
    assert isinstance(error, hedgerow.InputError) and "new.csv: The feed looks broken" in str(error)
    assert not [*spec.parent.glob("scores.csv"), *job.workspace.glob("monitoring/scores/*")]
    assert command_here(*line, "--force").returncode == 0
    assert len(pd.read_csv("scores.csv")) == len(NEW)


def test_a_corrected_delivery_is_promoted_and_not_told_that_nothing_came(spec):
    pd.concat([OLD, NEW]).to_csv("loans.csv", index=False)
    assert hedgerow.run(spec).status == "rejected"
    pd.concat([OLD_PAID, PAID]).to_csv("payments.csv", index=False)
    record = hedgerow.run(spec)
    assert (record.champion, "no_new_rows" in kinds(record)) == ("0003", False)


def test_rows_from_before_most_had_a_history_draw_no_warning(tmp_path):
    is_early = OLD["opened"] < "2024-03-01"
    many = pd.concat([OLD, borrowers(2500, 2000, "2024-07-01")[0]])
    paid = pd.concat([OLD_PAID, borrowers(2500, 2000, "2024-07-01")[1]])
    paid[~paid["customer"].isin(OLD["customer"][is_early][10:])].to_csv(
        tmp_path / "payments.csv", index=False
    )
    spec = write_spec(tmp_path, many, DATA, search=LINEAR, split={"time": "opened"})
    assert hedgerow.run(spec).status == "completed"
    assert not hedgerow.load(spec).predict(OLD[is_early]).attrs.get("warnings")

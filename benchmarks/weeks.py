"""Replays a year of weekly retraining and live scoring, with bad deliveries between the clean weeks.

The targets: no bad week promoted or scored, at most 1 clean week in 52 rejected or alerted, and a fall
of 0.08 in live ROC AUC on 2,000 rows alerted in its first period.

The steps are those of `hedgerow run`, with one candidate. To save time they are called without Prefect, leave
out what only the report shows, and audit the first table only, unless --whole is given.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from plain_runs import run_plainly
from sklearn.metrics import roc_auc_score

import hedgerow
from hedgerow.errors import BrokenBatchError
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.fit import diagnosis
from hedgerow.flows import curing, steps
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.watch import Watch
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.choice import choose_model
from hedgerow.spec_file import load_job
from hedgerow.tasks.audit import Audited
from hedgerow.tasks.report import Reported
from hedgerow.tasks.step import Result, Step
from hedgerow.workspace.store import Out

FALL, LIVE_ROWS, FIRST_WEEKS = 0.08, 2_000, 20
SPLITS = {"random": {}, "group": {"group": "customer"}, "time": {"time": "opened"}}
FAMILIES = {
    "tree": {"max_depth": [5], "min_leaf": [30], "criterion": ["gini"], "splits": ["binary"]},
    "linear": {"l2": [0.001], "schedule": ["cosine"], "learning_rate": [0.1], "epochs": 10},
    "boosted": {"max_depth": [3], "schedule": ["constant"], "learning_rate": [0.15], "rounds": 40},
}
USEFUL = ["income", "debt", "age", "region"]
# Each takes the whole table and which of its rows are the bad delivery's.
FAULTS = {
    "target shuffled": lambda t, _: t.assign(outcome=t["outcome"].sample(frac=1, random_state=0).to_numpy()),
    "new income x12": lambda t, new: t.assign(income=t["income"].mask(new, t["income"] * 12)),
    "useful columns ignored": lambda t, _: t,
    "new debt blank": lambda t, new: t.assign(debt=t["debt"].mask(new)),
    "all income x100": lambda t, _: t.assign(income=t["income"] * 100),
    "new regions recoded": lambda t, new: t.assign(region=t["region"].mask(new, t["region"].str[0])),
    "all debt blank": lambda t, _: t.assign(debt=np.nan),
}


def loans(rng: np.random.Generator, week: int, rows: int, name: str, grouped: bool) -> pd.DataFrame:
    """One week's loans, with incomes that rise 5% a year. If `grouped`, about two go to each customer."""
    customer = rng.integers(rows // 2, size=rows) if grouped else np.arange(rows)
    age, own_risk = rng.integers(20, 70, rows)[customer], rng.normal(0, 0.5, rows)[customer]
    wealth, debt = rng.normal(size=rows), rng.gamma(2, 5, rows)
    region = rng.choice(["north", "south", "east", "west"], rows, p=[0.4, 0.3, 0.2, 0.1])
    risk = -1.3 - 0.9 * wealth + (debt - 10) / 10 + 0.7 * (region == "east") - (age - 45) / 40 + own_risk
    return pd.DataFrame(
        {
            "id": [f"{name}{week}-{row}" for row in range(rows)],
            "customer": [f"{name}{week}-{number}" for number in customer],
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(7 * week + rng.integers(7, size=rows), "D"),
            "income": (3_000 * np.exp(0.5 * wealth) * 1.05 ** (week / 52)).round(),
            "debt": np.where(rng.random(rows) < 0.05, np.nan, debt.round(1)),
            "age": age,
            "region": region,
            "channel": rng.choice(["web", "branch", "broker"], rows),
            "visits": rng.poisson(3, rows),
            "outcome": np.where(rng.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good"),
        }
    )


def said_of(record: RunRecord) -> list[str]:
    doubts = ("drift", "worse_than_champion", "below_constant")
    return [*record.reasons, *(one.message for one in record.findings if one.kind in doubts)]


@dataclass
class Tally:
    bad_weeks: int = 0
    bad_batches: int = 0
    promoted: list[str] = field(default_factory=list)
    scored: list[str] = field(default_factory=list)
    false_alarms: dict[int, list[str]] = field(default_factory=dict)
    """By clean week: what was said of it."""
    falls: int = 0
    missed: list[int] = field(default_factory=list)


@dataclass
class Replay:
    folder: Path
    split: str
    family: str
    run: Callable[[dict], RunRecord] = hedgerow.run
    rows: int = 150
    seed: int = 0

    def __post_init__(self) -> None:
        self.rng, self.tally = np.random.default_rng(self.seed), Tally()
        self.loans = partial(loans, self.rng, grouped=self.split == "group")
        self.deliveries = [self.loans(week, self.rows, "T") for week in range(FIRST_WEEKS)]
        self.live: dict[str, pd.DataFrame] = {}

    def play(self, weeks: int, bad_every: int = 7, fall_every: int = 4) -> Tally:
        self.retrain(pd.concat(self.deliveries))
        faults = cycle(FAULTS)
        for week in range(1, weeks + 1):
            if week % bad_every == 0:
                self.bad_fortnight(next(faults))
            self.clean_week(week, with_fall=week % fall_every == 0)
        for period in monitor_job(load_job(self.spec()), pd.concat(self.live.values())).periods:
            self.note(int(period.sources[0].split()[1]), [alert.kind for alert in period.alerts])
        return self.tally

    def bad_fortnight(self, fault: str) -> None:
        """The fault comes with one delivery, and is still there when a sound one follows."""
        first = len(self.deliveries)
        rows = self.live_rows(self.rows, "B")
        spoiled = FAULTS[fault](rows, rows["id"].notna())
        if not spoiled[USEFUL].equals(rows[USEFUL]):
            self.score_broken(spoiled, fault)
        for _ in range(2):
            table = self.grown()
            spoiled = FAULTS[fault](table, table["id"].isin(self.deliveries[first]["id"]))
            record = self.retrain(spoiled, USEFUL if fault == "useful columns ignored" else [])
            self.tally.bad_weeks += 1
            self.tally.promoted += [fault] if record.champion == record.run else []

    def clean_week(self, week: int, with_fall: bool) -> None:
        self.note(week, said_of(self.retrain(self.grown())))
        self.live[f"clean {week}"] = rows = self.live_rows(LIVE_ROWS, "c")
        scores, warnings = self.watched(rows, f"clean {week}")
        self.note(week, warnings)
        if with_fall:
            self.tally.falls += 1
            is_alerted = self.alerts_on_a_fall(roc_auc_score(rows["outcome"] == "bad", scores))
            self.tally.missed += [] if is_alerted else [week]

    def alerts_on_a_fall(self, roc_auc: float) -> bool:
        """In a log of its own, so that the fallen rows share no month with clean ones."""
        log = self.folder / "workspace" / "monitoring"
        aside, rows = log.rename(self.folder / "aside"), self.live_rows(LIVE_ROWS, "f")
        self.watched(rows, "fallen")
        # Shuffling a share of the outcomes takes that share of the lift over one half.
        count = round(LIVE_ROWS * FALL / (roc_auc - 0.5))
        rows.loc[: count - 1, "outcome"] = self.rng.permutation(rows["outcome"][:count])
        periods = monitor_job(load_job(self.spec()), rows).periods
        shutil.rmtree(log)
        aside.rename(log)
        return any(alert.kind == "score_fell" for period in periods for alert in period.alerts)

    def grown(self) -> pd.DataFrame:
        self.deliveries.append(self.loans(len(self.deliveries), self.rows, "T"))
        return pd.concat(self.deliveries, ignore_index=True)

    def spec(self, ignored: list[str] | None = None) -> dict:
        unused = [name for name in ("customer", "opened") if name not in SPLITS[self.split].values()]
        return {
            "workspace": str(self.folder / "workspace"),
            "data": {
                "source": str(self.folder / "loans.parquet"),
                "target": "outcome",
                "id": "id",
                "ignore": unused + (ignored or []),
            },
            "split": SPLITS[self.split],
            "search": {"families": [self.family], "folds": "holdout", self.family: FAMILIES[self.family]},
        }

    def retrain(self, table: pd.DataFrame, ignored: list[str] | None = None) -> RunRecord:
        table.to_parquet(self.folder / "loans.parquet", index=False)
        return self.run(self.spec(ignored))

    def live_rows(self, count: int, name: str) -> pd.DataFrame:
        """With no date, each batch is a period. Under a time split the model may need one."""
        rows = self.loans(len(self.deliveries), count, name)
        return rows if self.split == "time" else rows.drop(columns="opened")

    def watched(self, rows: pd.DataFrame, name: str, logs: bool = True) -> tuple[pd.Series, list[str]]:
        """As `predict --record` does."""
        chosen = choose_model(self.spec())
        scorer = Scorer(chosen.model, chosen.contract, related=RelatedTables.of(chosen.contract, chosen.job))
        watch = Watch.of(chosen, scorer, name, logs)
        scores = pd.concat(watch.over(scorer.chunks(rows.drop(columns="outcome"), self.folder)))
        return scores["probability_bad"], watch.warnings()

    def score_broken(self, rows: pd.DataFrame, fault: str) -> None:
        self.tally.bad_batches += 1
        with suppress(BrokenBatchError):
            warnings = self.watched(rows, fault, logs=False)[1]
            self.tally.scored.append(fault + ", with a warning" * bool(warnings))

    def note(self, week: int, said: list[str]) -> None:
        if said:
            self.tally.false_alarms.setdefault(week, []).extend(said)


# Each takes the payments and which of them are the bad delivery's.
RELATED_FAULTS = {
    "payments in cents": lambda t, new: t.assign(amount=t["amount"].mask(new, t["amount"] * 100)),
    "payments blank": lambda t, new: t.assign(amount=t["amount"].mask(new)),
    "payments loaded twice": lambda t, new: pd.concat([t, t[new]]),
    "payments not refreshed": lambda t, new: t[~new],
    "payers renumbered": lambda t, _: t.assign(customer="x" + t["customer"]),
}


class HistoryReplay(Replay):
    """The same customers borrow again and again, and their payments are a related table."""

    CUSTOMERS = 1_500

    def __post_init__(self) -> None:
        self.habit = np.random.default_rng(self.seed).normal(size=self.CUSTOMERS)
        self.rng, self.tally, self.live = np.random.default_rng(self.seed + 1), Tally(), {}
        self.payments = [self.paid(week) for week in range(-10, FIRST_WEEKS)]
        self.deliveries = [self.loans(week, self.rows, "T") for week in range(FIRST_WEEKS)]

    def paid(self, week: int) -> pd.DataFrame:
        who = self.rng.integers(self.CUSTOMERS, size=self.CUSTOMERS // 3)
        days = pd.to_timedelta(7 * week + self.rng.integers(7, size=len(who)), "D")
        amount = (100 - 15 * self.habit[who] + self.rng.normal(0, 10, len(who))).round(2)
        return pd.DataFrame(
            {
                "customer": [f"C{one}" for one in who],
                "paid": pd.Timestamp("2024-01-01") + days,
                "amount": amount,
            }
        )

    def loans(self, week: int, rows: int, name: str) -> pd.DataFrame:
        table, who = loans(self.rng, week, rows, name, False), self.rng.integers(self.CUSTOMERS, size=rows)
        fails = self.rng.random(rows) < 0.4 / (1 + np.exp(2 - 2 * self.habit[who]))
        return table.assign(customer=[f"C{one}" for one in who], outcome=table["outcome"].mask(fails, "bad"))

    def play(self, weeks: int, bad_every: int = 7, fall_every: int = 4) -> Tally:
        self.deliver(pd.concat(self.payments))
        self.retrain(pd.concat(self.deliveries))
        faults = cycle(RELATED_FAULTS)
        for week in range(1, weeks + 1):
            self.payments.append(self.paid(len(self.deliveries)))
            payments = pd.concat(self.payments, ignore_index=True)
            self.live[f"clean {week}"] = rows = self.loans(len(self.deliveries), 2 * self.rows, "L")
            table = self.grown()
            if week % bad_every == 0:
                is_new = payments.index >= len(payments) - len(self.payments[-1])
                self.deliver(RELATED_FAULTS[fault := next(faults)](payments, is_new))
                record = self.retrain(table)
                self.tally.bad_weeks += 1
                self.tally.promoted += [fault] if record.champion == record.run else []
                self.score_broken(rows, fault)
            self.deliver(payments)
            self.note(week, self.watched(rows, f"clean {week}")[1])
            self.note(week, said_of(self.retrain(table)))
            # Every week, as a schedule would, so that each month is judged while it fills.
            for period in monitor_job(load_job(self.spec()), pd.concat(self.live.values())).periods:
                self.note(week, [alert.message for alert in period.alerts if alert.new])
        return self.tally

    def deliver(self, payments: pd.DataFrame) -> None:
        payments.to_parquet(self.folder / "payments.parquet", index=False)

    def spec(self, ignored: list[str] | None = None) -> dict:
        spec = super().spec(ignored)
        payments = {"source": str(self.folder / "payments.parquet"), "key": "customer", "time": "paid"}
        unused = [name for name in spec["data"]["ignore"] if name != "opened"]
        spec["data"] |= {"as_of": "opened", "ignore": unused, "related": {"payments": payments}}
        return spec


@contextmanager
def quick_runs() -> Iterator[Callable[[dict], RunRecord]]:
    """Gives a stand-in for `hedgerow.run` that needs no server, and audits only a workspace's first week."""
    audit, audits = curing.audit.work, {}

    def first_audit(out: Out, train: Artifact, *arguments: object) -> Audited:
        workspace = train.path.parents[1]
        audits[workspace] = audits.get(workspace) or audit(out, train, *arguments)
        return audits[workspace]

    def no_report(out: Out, *_: object) -> Reported:
        return Reported(sections=out.record("report_sections", Result()))

    stand_ins = [
        (curing, "audit", Step(first_audit)),
        (steps, "report", Step(no_report, sees_test_rows=True)),
        *((steps, name, lambda *_: None) for name in ("break_down", "set_against_naive", "page_of")),
        *((diagnosis, name, lambda *_: ()) for name in ("effects", "profiles")),
        (diagnosis, "worst_slices", lambda *_: None),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(mock.patch.object(*stand_in))
        yield run_plainly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=52, help="clean weeks in each replay")
    parser.add_argument("--rows", type=int, default=150, help="rows in a week's delivery")
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=list(SPLITS))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--bad-every", type=int, default=7, help="clean weeks to each bad delivery")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--related", action="store_true", help="with payments, and customers who return")
    parser.add_argument("--whole", action="store_true", help="go through hedgerow.run, with every step")
    asked = parser.parse_args()
    print("split   family   bad weeks promoted    scored  clean weeks alarmed  falls alerted  CPU s")
    with nullcontext(hedgerow.run) if asked.whole else quick_runs() as run:
        for split, family in product(asked.splits, asked.families):
            began = time.process_time()
            seed = 100 * asked.seed + 10 * list(SPLITS).index(split) + list(FAMILIES).index(family)
            with tempfile.TemporaryDirectory() as folder:
                kind = HistoryReplay if asked.related else Replay
                replay = kind(Path(folder), split, family, run, asked.rows, seed)
                tally = replay.play(asked.weeks, asked.bad_every)
            shares = (
                f"{len(tally.promoted)} of {tally.bad_weeks}",
                f"{len(tally.scored)} of {tally.bad_batches}",
                f"{len(tally.false_alarms)} of {asked.weeks}",
                f"{tally.falls - len(tally.missed)} of {tally.falls}",
            )
            print(
                f"{split:<8}{family:<9}{shares[0]:>18}{shares[1]:>10}{shares[2]:>21}{shares[3]:>15}"
                f"{time.process_time() - began:>7.0f}",
                *(f"  promoted: {fault}" for fault in tally.promoted),
                *(f"  scored: {fault}" for fault in tally.scored),
                *(f"  week {week}: {' '.join(said)}" for week, said in tally.false_alarms.items()),
                *(f"  week {week}: the fall was missed" for week in tally.missed),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()

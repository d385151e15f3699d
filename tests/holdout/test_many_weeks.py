"""Whatever happens to a table over the weeks, no fitted row is ever tested, and the rows add up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from pipelines import loans
from splitter import Splitter

pytestmark = pytest.mark.slow

SEEDS = st.integers(0, 999)
FITTED = ["train", "validation"]


class Weeks(RuleBasedStateMachine):
    def __init__(self, split, key):
        super().__init__()
        self.split, self.has_id = Splitter(split, **key), "id" in key
        self.table, self.next_id = loans(80), 80
        self.deleted = self.table.head(0)
        self.fitted = set()

    def some_rows(self, seed, share=0.1):
        return self.table.sample(frac=share, random_state=seed).index

    def extend(self, rows):
        self.table = pd.concat([self.table, rows], ignore_index=True)

    @rule(count=st.integers(1, 40), seed=SEEDS)
    def append(self, count, seed):
        self.extend(loans(count, seed + 1, self.next_id))
        self.next_id += count

    @rule(seed=SEEDS)
    def copy(self, seed):
        rows = self.table.loc[self.some_rows(seed)]
        self.extend(rows.assign(id=[f"copy{self.next_id + n}" for n in range(len(rows))]))
        self.next_id += len(rows)

    @rule(seed=SEEDS)
    def delete_and_restore(self, seed):
        gone = self.some_rows(seed, 0.3)
        returning, self.deleted = self.deleted, self.table.loc[gone]
        self.table = self.table.drop(index=gone)
        self.extend(returning)

    @rule(seed=SEEDS)
    def reorder(self, seed):
        self.table = self.table.sample(frac=1, random_state=seed).reset_index(drop=True)

    @rule(seed=SEEDS, label=st.sampled_from(["good", "bad", None]))
    def relabel(self, seed, label):
        self.table.loc[self.some_rows(seed), "outcome"] = label

    @rule(seed=SEEDS, column=st.sampled_from(["income", "opened", "customer"]))
    def edit_or_merge(self, seed, column):
        if self.has_id:  # Without one, an edited row is a new row.
            rows = self.some_rows(seed)
            self.table.loc[rows, column] = np.roll(self.table.loc[rows, column].to_numpy(), 1)

    @invariant()
    def run(self):
        rows = self.split(self.table)
        assert self.fitted.isdisjoint(rows["id"][rows["part"] == "test"])
        self.fitted |= set(rows["id"][rows["part"].isin(FITTED)])
        assert sum(self.split.made.summary.parts.values()) == len(rows) == len(self.table)
        assert (rows["part"] == "unlabelled").equals(rows["outcome"].isna())
        if "time" not in self.split.written["split"]:
            related = "customer" if "group" in self.split.written["split"] else ["income", "debt", "opened"]
            assert rows.dropna(subset="outcome").groupby(related)["part"].nunique().max() == 1


@pytest.mark.parametrize(
    "split, key",
    [
        ({}, {"id": "id", "ignore": "customer"}),
        ({}, {"ignore": ["id", "customer"]}),
        ({"group": "customer"}, {"id": "id"}),
        ({"time": "opened", "gap": "2d"}, {"id": "id"}),
    ],
    ids=["random", "no id", "group", "time"],
)
def test_no_fitted_row_ever_becomes_a_test_row(split, key):
    quick = settings(
        max_examples=4,
        stateful_step_count=12,
        derandomize=True,
        phases=["generate"],
        deadline=None,
        database=None,
    )
    run_state_machine_as_test(lambda: Weeks(split, key), settings=quick)

"""The steps that repeat the winner's settings on later rows. They come after the look, and choose nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hedgerow.errors import InputError
from hedgerow.schemas.base import Record
from hedgerow.schemas.fields import spell_time
from hedgerow.schemas.following import Backtest
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.summaries import spell_backtest
from hedgerow.tasks.policy import fitting_rules
from hedgerow.tasks.step import Result, step
from hedgerow.tasks.study import Searched, StudyPlan
from hedgerow.text import counted
from hedgerow.workspace.store import Out, load

if TYPE_CHECKING:
    from hedgerow.fit.onward import Onward


class Tested(Record):
    """A winner that has had its look, with the rows that it has not learned from."""

    plan: StudyPlan
    searched: Searched
    model: Artifact
    test: AllRows
    unused: AllRows | None
    table: AllRows
    """Every row, with the ignored columns that policy rules may read."""

    @contextmanager
    def opened(self) -> Iterator["Onward"]:
        from threadpoolctl import threadpool_limits

        from hedgerow.fit.onward import Onward
        from hedgerow.model.file import read_model
        from hedgerow.workspace.parquet import read_frame

        search, (model, _) = load(self.searched.summary, SearchSummary), read_model(self.model.path)
        with self.plan.opened() as study, threadpool_limits(1, "blas"):
            unused = read_frame(self.unused) if self.unused else None
            yield Onward(study, search, model, read_frame(self.test), unused)


class Backtested(Result):
    backtest: Backtest
    summary: Artifact
    table: Artifact
    predictions: AllRows

    def told(self) -> str:
        return spell_backtest(self.backtest)


class LastFit(Result):
    model: AllRows | None = None
    """It has learned from test rows, so no step that chooses may take it. None if it could not be fitted."""
    summary: Artifact | None = None
    facts: FitSummary | None = None
    fitted_through: str | None = None
    fault: str | None = None

    def told(self) -> str:
        if self.fault or not self.facts:
            return f"It went wrong: {self.fault}."
        return f"Fitted on {counted(self.facts.rows, 'row')}."


@step(sees_test_rows=True)
def backtest(out: Out, tested: Tested, periods: int) -> Backtested:
    """Scores each test period by the tested model, and by its settings retrained on all before it."""
    import pandas as pd

    with tested.opened() as onward:
        found, fresh = onward.backtest(periods)
    table = pd.DataFrame([dict(period) for period in found.periods]).assign(metric=found.metric)
    table = table[["period", "fitted_through", "rows", "metric", "retrained", "frozen"]]
    return Backtested(
        backtest=found,
        summary=out.record("backtest_summary", found),
        table=out.table("backtest", table.astype({"retrained": "float64", "frozen": "float64"})),
        predictions=out.all_rows("backtest_predictions", fresh.table),
    )


@step(sees_test_rows=True)
def last_fit(out: Out, tested: Tested, backtested: AllRows | None, decision: DecisionSpec) -> LastFit:
    """Repeats the winner's settings on every usable row. The result is never scored on them."""
    import numpy as np
    import pandas as pd

    from hedgerow.fit.held_out import HeldOut
    from hedgerow.model.caution import with_made_forms
    from hedgerow.model.file import read_model, write_model
    from hedgerow.tables.typing.forms import with_gaps
    from hedgerow.workspace.parquet import read_frame

    contract, ruled = read_model(tested.model.path)[1], None
    with tested.opened() as onward:
        if rules := onward.tested.output.rules:
            parts = [tested.plan.train, tested.plan.validation, tested.test, *filter(None, [tested.unused])]
            classes = np.array([*(rule.then for rule in rules), -1])
            places = pd.concat(read_frame(part, ["_row"]) for part in parts)["_row"]
            ruled = pd.Series(classes[fitting_rules(rules, contract, parts, tested.table)], pd.Index(places))
        problem, cutoff = onward.study.problem, onward.study.cutoff
        searched = HeldOut.of(onward.study.rows, read_frame(tested.searched.held_out), problem, cutoff)
        fresh = HeldOut.of(onward.test, read_frame(backtested), problem, cutoff) if backtested else None
        try:
            model, summary = onward.last_fit(searched, fresh, decision, ruled)
        except InputError as error:
            return LastFit(fault=str(error).rstrip("."))
        fault = onward.fault(model)
        latest = spell_time(onward.usable[problem.time].max()) if problem.time else None
        contract = with_made_forms(with_gaps(contract, onward.usable), onward.usable)
    return LastFit(
        model=AllRows.of(out.file("last_model.json", lambda path: write_model(path, model, contract))),
        summary=out.record("last_fit_summary", summary),
        facts=summary,
        fitted_through=latest,
        fault=fault,
    )

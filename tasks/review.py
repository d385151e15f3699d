"""The steps that set a run against its champion: the rows that arrived, and then the model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hedgerow.review.policy import Rival
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import AllRows, Artifact, Pieces
from hedgerow.schemas.review import Changes
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.tasks.step import Result, step
from hedgerow.tasks.study import StudyPlan
from hedgerow.workspace.store import Out, load

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.review.changes import Contender

_ADVICE = "Correct those rows in the source or remove them, or list the column under data.ignore."
_OF_RELATED = "Correct that table's source, and run again."


class Reviewed(Result):
    changes: Changes | None = None
    drift: Artifact | None = None

    def told(self) -> str:
        comparison = self.changes.comparison if self.changes else None
        return comparison.message if comparison else "No champion was compared."


class Delivered(Record):
    """All that a run was given."""

    rows: AllRows
    events: dict[str, Pieces]
    assignments: Artifact


@step(sees_test_rows=True)
def check_feed(
    _: Out, ours: Delivered, contract: Artifact, theirs: Delivered, their_model: Artifact
) -> Result:
    """Looks for a broken feed in the inputs of the rows that arrived. It hands on nothing but the finding."""
    from hedgerow.model.file import read_model
    from hedgerow.review.feed import breaks_since, broken_feed, in_other_currencies
    from hedgerow.review.related_feed import UsualHistory
    from hedgerow.tasks.pieces import events_in
    from hedgerow.workspace.parquet import columns_of

    model, before = read_model(their_model.path)
    now = load(contract, Contract)
    stored = set(columns_of(ours.rows)) & set(columns_of(theirs.rows))
    # A column that the spec now makes or reads in another way is no news about the feed.
    offered = {
        (name, column.type)
        for name, column in now.inputs.items()
        if name in stored and now.derived.get(name) == before.derived.get(name)
    }
    inputs = [column for column in model.problem.inputs if (column.name, column.type) in offered]
    names = [column.name for column in inputs]
    champion, today = _placed(theirs, names, before), _placed(ours, names, now)
    breaks = list(breaks_since(champion, today, before.steady(inputs)))
    breaks += in_other_currencies(before.forms, now.forms, before.raw_columns(names))
    advice = _ADVICE if breaks else _OF_RELATED
    for name in sorted(ours.events.keys() & theirs.events.keys() & before.related.keys()):
        old, new = before.related[name], now.related[name]
        is_alike = (old.key, old.time, old.known_after) == (new.key, new.time, new.known_after)
        breaks += in_other_currencies(old.forms, new.forms, old.columns_read(old.features), f"{name}.")
        if old.features and is_alike and before.moment == now.moment:
            events = events_in(theirs.events[name], name, before)
            usual = UsualHistory(name, events, champion, old.columns_read(old.features))
            breaks += usual.breaks_since(events_in(ours.events[name], name, now), today, now.moment)
    return Result(findings=tuple(broken_feed(breaks, advice)))


def _placed(delivered: Delivered, inputs: list[str], contract: Contract) -> "pd.DataFrame":
    from hedgerow.review.feed import placed
    from hedgerow.workspace.parquet import read_frame

    columns = dict.fromkeys(["_key", "_row", *inputs, *contract.joined_by])
    places = read_frame(delivered.assignments, ["_key", "part", "group", "first_run"])
    return placed(read_frame(delivered.rows, list(columns)), places, contract.moment)


class Levelled(Result):
    held_out: Artifact


@step(is_shown=False)
def level_with(
    out: Out, plan: StudyPlan, search: Artifact, ours: Mapping[str, Artifact], rival: Rival
) -> Levelled:
    """Predicts the new rows from a fit that knows as much as the champion, and no more."""
    import pandas as pd
    from threadpoolctl import threadpool_limits

    from hedgerow.fit.level import on_level_terms
    from hedgerow.model.file import read_model
    from hedgerow.workspace.parquet import read_frame

    theirs = pd.concat(read_frame(rival.files[part], ["_key"])["_key"] for part in ("train", "validation"))
    winner, (model, _) = load(search, SearchSummary).winner, read_model(ours["model"].path)
    with plan.opened() as study, threadpool_limits(1, "blas"):
        table = on_level_terms(study, winner, model, read_frame(ours["held_out"]), theirs)
    return Levelled(held_out=out.table("held_out", table))


@step()
def review(out: Out, ours: Mapping[str, Artifact], rival: Rival | None, seed: int) -> Reviewed:
    """Measures the model's skill, compares it with the champion, and finds what has changed since."""
    import pandas as pd

    from hedgerow.review.changes import judge, judge_alone

    if rival is None:
        return Reviewed(findings=judge_alone(_contender(ours), seed).findings)
    measured = judge(_contender(ours), _contender(rival.files), rival, rival.metric, seed)
    assert measured.changes
    drift = [(one.column, one.psi, one.drifted) for one in measured.changes.drift]
    return Reviewed(
        changes=rival.fairly(measured.changes),
        drift=out.table("drift", pd.DataFrame(drift, columns=["column", "psi", "drifted"])),
        # Broken inputs have drifted, and labels stop following them. The cause has been told.
        findings=tuple(
            one
            for one in measured.findings
            if not (rival.is_feed_broken and one.kind in ("labels_changed", "drift"))
        ),
    )


def _contender(files: Mapping[str, Artifact]) -> "Contender":
    import pandas as pd

    from hedgerow.model.file import read_model
    from hedgerow.review.changes import Contender
    from hedgerow.workspace.parquet import read_frame

    model, contract = read_model(files["model"].path)
    fitted = pd.concat([read_frame(files["train"]), read_frame(files["validation"])], ignore_index=True)
    assignments = read_frame(files["assignments"], ["_key", "values", "later", "part", "first_run"])
    lent: tuple[str, ...] = ()
    if "for_champion" in files:
        extra = read_frame(files["for_champion"]).drop(columns=["_key", "_row"])
        fitted, lent = pd.concat([fitted, extra], axis=1), tuple(extra.columns)
    return Contender(model, contract, assignments, fitted, read_frame(files["held_out"]), lent)

"""The gates, and what changed since the champion."""

from collections.abc import Iterable, Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Bars, Block, Check, Checks, Facts, Section
from hedgerow.report.evidence import Evidence
from hedgerow.report.plots import bars
from hedgerow.report.sections.history import history_blocks, runs_up_to
from hedgerow.review.gates import broken_gates
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import Changes
from hedgerow.schemas.run import RunRecord
from hedgerow.text import counted, listed, quoted_list, sentences, spell_number

_MOST_BARS = 8


def review_section(record: RunRecord, evidence: Evidence, records: Iterable[RunRecord]) -> Section:
    """`records` holds the workspace's runs, the newest first."""
    blocks: list[Block] = [*_gates(evidence)] if record.model else []
    lead = "There was no champion before this run, so there is nothing to compare it with."
    if not record.model:
        lead = "This run was refused, so it has no model to compare."
    elif changes := record.changes:
        lead = sentences(
            f"The champion before this run was run {changes.since}.",
            changes.comparison.message if changes.comparison else "",
        )
        blocks += [*_changed(changes, evidence.search.metric), *_drift(changes)]
    if len(runs := runs_up_to(record, records)) > 1:
        blocks += history_blocks(runs)
    return Section(title="Changes", lead=lead, blocks=blocks)


def _gates(evidence: Evidence) -> Iterator[Checks]:
    figures = evidence.search.validation
    checks = [
        Check(
            state="failed" if broken_gates({name: gate}, figures) else "passed",
            text=f"{METRICS[name].label} is "
            + listed(
                f"at {word} {b:,.15g}"
                for word, b in (("least", gate.min), ("most", gate.max))
                if b is not None
            ),
            result=spell_number(figures.get(name, Figure()).value),
        )
        for name, gate in evidence.spec.review.gates.items()
    ]
    if checks:
        caption = "The spec's bounds, on validation figures. A run that breaks one is rejected."
        yield Checks(title="Gates", checks=checks, caption=caption, wide=True)


def _changed(changes: Changes, metric: str) -> Iterator[Facts]:
    # Where the two runs could not be set side by side, the counts are zero because nothing was counted.
    if not (changes.added or changes.edited or changes.removed or changes.new_columns):
        return
    facts = {f"Rows {how}": f"{getattr(changes, how):,}" for how in ("added", "edited", "removed")}
    if changes.new_columns:
        facts["New columns"] = quoted_list(changes.new_columns)
    if changes.new_categories:
        facts["New categories"] = "; ".join(
            [
                f"{quoted_list(values, 3)} in {column}"
                for column, values in list(changes.new_categories.items())[:5]
            ]
            + ["and more"] * (len(changes.new_categories) > 5)
        )
    if changes.champion_on_new_rows is not None:
        facts["Champion on new rows"] = (
            f"{METRICS[metric].label} {spell_number(changes.champion_on_new_rows)}"
        )
    if (score := changes.score_drift) and score.psi is not None:
        facts["Its predictions there"] = (
            f"{'shifted' if score.drifted else 'no clear shift'}, PSI {score.psi:.2f}"
        )
    yield Facts(title=f"Since run {changes.since}", facts=facts)


def _drift(changes: Changes) -> Iterator[Bars]:
    measured = [(column, column.psi) for column in changes.drift if column.psi is not None]
    if measured:
        measured.sort(key=lambda pair: (not pair[0].drifted, -pair[1]))
        moved = [column.column for column, _ in measured if column.drifted]
        yield bars(
            "Drift in the new rows",
            [
                (
                    column.column,
                    psi,
                    f"{'drifted, ' * column.drifted}{psi:.2f}",
                    1 if column.drifted else "muted",
                )
                for column, psi in measured[:_MOST_BARS]
            ],
            f"The population stability index (PSI) sets new non-test rows against the champion's. Of "
            f"{counted(len(measured), 'column')}, {quoted_list(moved, 3) or 'none'} moved far and beyond "
            f"chance.",
        )

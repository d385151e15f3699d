"""What each step found, in a line for its state and the run's log."""

from collections.abc import Callable, Sequence

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.schemas.split import CopiesSummary, TableSummary
from hedgerow.summaries import spell_doubts, spell_figure, spell_looks, spell_unchecked
from hedgerow.text import counted, sentences, spell_number
from hedgerow.workspace.files import read_record


def step_result(step: str, record: RunRecord, found: Sequence[Finding]) -> str:
    """`found` holds the findings that this step added."""
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in found))
    result = _RESULTS[step](record) if step in _RESULTS else ""
    return sentences(result, f"Found {kinds}." if kinds else "") or "Nothing was found."


def score_on_test(record: RunRecord) -> str:
    if not (record.test and record.resolved):
        return "The test rows were not scored."
    metric = record.resolved.metric
    figure = spell_figure(record.test.metrics[metric])
    return f"Test {METRICS[metric].label}: {figure}, {spell_looks(record.test)}."


def score_on_validation(record: RunRecord) -> str:
    if not (record.validation and record.resolved and record.resolved.metric in record.validation.metrics):
        return ""
    metric = record.resolved.metric
    score = spell_number(record.validation.metrics[metric].value)
    return f"Validation {METRICS[metric].label}, which is optimistic: {score}."


def not_checked(record: RunRecord) -> str:
    return f"Not checked: {spell_unchecked(record)}" if record.unchecked else ""


def _ingest(record: RunRecord) -> str:
    import pyarrow.parquet as pq

    return f"Read {counted(pq.read_metadata(record.artifacts['snapshot']).num_rows, 'row')}."


def _ingest_related(record: RunRecord) -> str:
    import pyarrow.parquet as pq

    return " ".join(
        f'Read {counted(pq.read_metadata(path).num_rows, "row")} of "{name.removesuffix(".snapshot")}".'
        for name, path in record.artifacts.items()
        if name.endswith(".snapshot")
    )


def _features(record: RunRecord) -> str:
    return f"Computed {counted(len(read_record(record.artifacts['contract'], Contract).made), 'column')}."


def _validate(record: RunRecord) -> str:
    table = read_record(record.artifacts["table_summary"], TableSummary)
    columns = counted(len(table.contract.columns), "column")
    return f"Typed {columns}, and quarantined {table.quarantined:,} of {counted(table.read, 'row')}."


def _find_copies(record: RunRecord) -> str:
    together = read_record(record.artifacts["copies_summary"], CopiesSummary).rule.together
    return "Any equal rows stay in one part." if together else "Equal rows are not treated as copies."


def _split(record: RunRecord) -> str:
    return (
        ", ".join(f"{count:,} {part}" for part, count in record.rows or () if count and part != "read") + "."
    )


def _search(record: RunRecord) -> str:
    tried = read_record(record.artifacts["search_summary"], SearchSummary).trials
    return sentences(f"Tried {counted(tried, 'candidate')}.", score_on_validation(record))


def _review(record: RunRecord) -> str:
    comparison = record.changes.comparison if record.changes else None
    return comparison.message if comparison else "No champion was compared."


_RESULTS: dict[str, Callable[[RunRecord], str]] = {
    "ingest": _ingest,
    "ingest_related": _ingest_related,
    "validate": _validate,
    "find_copies": _find_copies,
    "split": _split,
    "features": _features,
    "audit": not_checked,
    "search": _search,
    "fit": lambda record: record.model.description if record.model else "",
    "review": _review,
    "evaluate": lambda record: sentences(score_on_test(record), spell_doubts(record)),
    "report": lambda record: f"Wrote {record.artifacts['report']}",
}

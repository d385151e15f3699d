"""The few lines that end a run, in a terminal or a notebook."""

import re
import shlex
from collections.abc import Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.doubts import doubts_in_words, looks_in_words, unchecked_in_words
from hedgerow.schemas.evaluation import spell_figure
from hedgerow.schemas.run import Resolved, RunRecord
from hedgerow.text import quoted_list, spell_number

Line = tuple[str, str, str]


def summary_lines(record: RunRecord) -> Iterator[Line]:
    assert record.rows and record.resolved and record.model and record.validation
    warnings = (f.message for f in record.findings if f.severity == "warning")
    yield from (("Warning", "bold yellow", text) for text in warnings if text not in " ".join(record.reasons))
    parts = ", ".join(f"{count:,} {name}" for name, count in record.rows if count and name != "read")
    yield "Rows", "bold", f"{record.rows.read:,} read: {parts}"
    yield "Task", "bold", _task(record.resolved)
    yield from (("Note", "cyan", _first_sentence(f.message)) for f in record.findings if f.severity == "info")
    yield "Winner", "bold", record.model.description
    name = record.resolved.metric
    label = METRICS[name].label
    if name in record.validation.metrics:
        best = ", ".join(
            f"{family} {spell_number(score)}" for family, score in record.validation.families.items()
        )
        score = spell_number(record.validation.metrics[name].value)
        yield (
            "Validation",
            "bold",
            f"{label} {score}, optimistic since it chose the winner. Best by family: {best}",
        )
    if record.validation.readable_cost:
        yield "Readable", "bold", record.validation.readable_cost
    if record.changes and (changes := record.changes).comparison and changes.comparison.verdict != "worse":
        yield "Champion", "bold", changes.comparison.message
    if record.test:
        yield (
            "Test",
            "bold yellow" if record.doubts else "bold green",
            f"{label} {spell_figure(record.test.metrics[name])}, {looks_in_words(record.test)}",
        )
    else:
        why = (
            "The test rows stay sealed."
            if record.rows.test
            else "There are no test rows, so there is no estimate."
        )
        yield "Test", "bold", why
    if doubts := doubts_in_words(record):
        yield "In doubt", "bold yellow", doubts
    if unchecked := unchecked_in_words(record):
        yield "Not checked", "cyan", unchecked
    yield from (("Rejected", "bold red", reason) for reason in record.reasons)
    if record.champion == record.run:
        yield "Run", "bold", f"{record.run} completed, and is the champion."
    else:
        standing = (
            f"The champion is still run {record.champion}."
            if record.champion
            else "There is no champion yet."
        )
        yield "Run", "bold", f"{record.run} {record.status}. {standing}"
    if record.awaits_sign_off:
        command = f"hedgerow promote {shlex.quote(record.spec_file or 'SPEC')} --run {record.run} --by NAME"
        yield "Sign-off", "bold yellow", f"It waits for `{command}`."
    yield "Report", "bold", str(record.artifacts["report"])


def _task(resolved: Resolved) -> str:
    task = f'{resolved.task} of "{resolved.target}"'
    if resolved.positive is not None:
        return f'{task}; "{resolved.positive}" is positive, predicted above {resolved.cutoff:.3g}'
    return (
        f"{task} into {len(resolved.classes)} classes: {quoted_list(resolved.classes)}"
        if resolved.classes
        else task
    )


def _first_sentence(message: str) -> str:
    """The report has the rest.

    >>> _first_sentence('"No. of rooms" is empty. It is left out.')
    '"No. of rooms" is empty.'
    """
    found = re.match(r'(?:"[^"]*"|[^"])*?\.(?= [A-Z"`]|$)', message)
    return found[0] if found else message

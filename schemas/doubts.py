"""What stands beside a score, wherever it is shown: the doubts about it, and what was not checked."""

from hedgerow.schemas.run import RunRecord, TestFacts
from hedgerow.text import counted, listed, quoted_list

_DOUBTED = {
    "target_leak": "the target may leak through {}",
    "oversampled": "a class seems oversampled",
    "near_copies": "the split divides near copies",
    "hidden_groups": "the split divides rows that share {}",
    "immature_labels": "the newest outcomes seem not to be known yet",
    "time_matters": "the rows change with {}, which the split ignores",
    "too_good": "the model seems too good to be true",
}
_SOUGHT = {
    "target_leak": "leaks",
    "oversampled": "oversampling",
    "near_copies": "near copies",
    "hidden_groups": "hidden groups",
    "immature_labels": "immature outcomes",
    "time_matters": "change over time",
}


def doubts_in_words(record: RunRecord) -> str:
    """Empty if no doubt is unsettled."""
    columns: dict[str, list[str]] = {}
    for doubt in record.doubts:
        columns.setdefault(doubt.kind, []).extend(doubt.columns)
    causes = (f"{_DOUBTED[kind].format(quoted_list(names, 3))} ({kind})" for kind, names in columns.items())
    said = "; ".join(causes)
    return said and f"{said[0].upper()}{said[1:]}, so do not rely on this score until that is settled."


def unchecked_in_words(record: RunRecord) -> str:
    """Empty if every check was made."""
    by_reason: dict[str, list[str]] = {}
    for kind, reason in record.unchecked.items():
        by_reason.setdefault(reason, []).append(_SOUGHT.get(kind, kind))
    return " ".join(f"{listed(names).capitalize()}, since {reason}." for reason, names in by_reason.items())


def looks_in_words(test: TestFacts) -> str:
    """A rerun of an earlier model keeps its look's number, so the total is told too.

    >>> [looks_in_words(TestFacts(look=n, looks=3, specs=1, metrics={})) for n in (3, 1)]
    ['look 3', 'look 1 (these test rows have had 3 looks)']
    """
    if test.looks is None or test.looks == test.look:
        return f"look {test.look:,}"
    return f"look {test.look:,} (these test rows have had {counted(test.looks, 'look')})"

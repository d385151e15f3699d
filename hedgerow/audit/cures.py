"""From a doubt to its cure or its refusal, and from cures to the spec that a run really follows."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from hedgerow.schemas.findings import ACCEPTABLE, Cure, Cured, Finding, spell_lines
from hedgerow.schemas.spec import Spec
from hedgerow.text import quoted_list, sentences

_DECIDING = ("group", "time", "column")
_DONE = {
    "oversampled": "The made-up rows are left out, so the score and probabilities are for real rows.",
    "hidden_groups": "Each one's rows stay in one part, so the score is for new ones.",
    "time_matters": "The latest rows are the test.",
    "near_copies": "Copies stay in one part.",
    "placeholder": "It is read as missing.",
}
_MEND = {
    "oversampled": "The real rows cannot be told from the made ones. Give the table as it was and run with "
    "--resplit; decision.costs can weigh a rare class.",
    "immature_labels": "Give every row its date, and set data.as_of and data.outcome_after.",
    "time_matters": "Give every row a date or period number for split.time, and run with --resplit.",
    "near_copies": "Remove them from the source, or give them a split.group.",
}


def settled(doubt: Finding, accepted: Mapping[str, str]) -> Finding:
    """An accepted doubt becomes a note, with the user's reason."""
    if doubt.kind not in accepted or doubt.kind not in ACCEPTABLE or doubt.severity != "warning":
        return doubt
    reason = accepted[doubt.kind].strip().rstrip(".")
    message = f"audit.accept settles {doubt.kind}: {reason}. The doubt was: {doubt.message}"
    return doubt.model_copy(update={"severity": "info", "message": message})


def cure_of(doubt: Finding) -> Cured:
    lines: Any = doubt.cure
    done = _DONE.get(doubt.kind)
    if doubt.kind == "target_leak":
        done = f"{quoted_list(doubt.columns, 8)} {'is' if len(doubt.columns) == 1 else 'are'} left out."
    elif doubt.kind == "immature_labels":
        done = f"Rows younger than {lines['data']['outcome_after']} are left out."
    return Cured(
        kind=doubt.kind,
        columns=doubt.columns,
        spec=doubt.cure,
        message=sentences(doubt.message.partition(" If it is a code,")[0], done),
        evidence=doubt.evidence,
        **(doubt.scores.model_dump() if doubt.scores else {}),
    )


def refusal_of(doubt: Finding, declared: Spec) -> Finding:
    """The doubt with what to do about it, since this run cannot."""
    lines = spell_lines(doubt.cure)
    if doubt.kind == "target_leak":
        advice = "Nothing else is left to learn from. Add columns that are known before the outcome."
    elif not doubt.cure:
        advice = _MEND.get(doubt.kind, "")
    elif rivals := _overruled(doubt.cure, declared):
        advice = f"Set {lines} in place of {' and '.join(rivals)}, and run with --resplit."
    elif "split" in doubt.cure and declared.split.is_declared:
        advice = f"Set {lines}, and run with --resplit."
    else:
        advice = f"The remembered split is false for this table. Run with --resplit, which sets {lines}."
    message = sentences(
        doubt.message,
        f"Once that is allowed for, a quick model's {doubt.scores.change}." if doubt.scores else None,
        advice,
        f'If this is as it should be, say why in audit.accept: {{{doubt.kind}: "your reason"}}.',
    )
    return doubt.model_copy(update={"message": message})


def beside_own_split(doubt: Finding) -> Finding:
    """A declared split says what the score is for, and that may well be the table's own period."""
    message = sentences(
        doubt.message,
        f"On the latest rows, a quick model's {doubt.scores.change}." if doubt.scores else None,
        "Your split is kept, so the score speaks for the table's own period. For later rows, set split.time.",
    )
    return doubt.model_copy(update={"kind": "not_out_of_time", "message": message})


def standing(
    cures: Iterable[Cured], declared: Spec, accepted: Container[str] | None = None
) -> tuple[Cured, ...]:
    """Those that the spec has neither undone, nor declared, nor overruled."""
    kept, accepted = [], declared.audit.accept if accepted is None else accepted
    for cure in cures:
        if cure.kind == "target_leak":
            settled_here = {*declared.audit.allow_leaks, *declared.data.ignore}
            cure = narrowed(cure, set(cure.columns) - settled_here)
        is_open = cure.kind not in accepted and not _overruled(cure.spec, declared)
        if is_open and cured_spec(declared, [cure]) != declared:
            kept.append(cure)
    return tuple(kept)


def narrowed(cure: Cured, columns: Container[str]) -> Cured:
    """A leak's cure, for those of its columns that are among these."""
    if cure.kind != "target_leak":
        return cure
    names = [name for name in cure.columns if name in columns]
    return cure.model_copy(update={"columns": tuple(names), "spec": {"data": {"ignore": [*names]}}})


def cured_spec(declared: Spec, cures: Iterable[Cured]) -> Spec:
    written = declared.model_dump()
    for cure in cures:
        written = _merged(written, cure.spec)
    data = written["data"]
    if data["features"] is not None:  # A column cannot be both asked for and left out.
        key = [group] if isinstance(group := written["split"]["group"], str) else []
        taken = {*data["ignore"], *key} - {*declared.data.ignore, *declared.split.grouping}
        data["features"] = [name for name in data["features"] if name not in taken] or data["features"]
    return Spec.model_validate(written)


def _merged(written: Any, lines: Any) -> Any:
    if isinstance(written, dict) and isinstance(lines, dict):
        return written | {key: _merged(written.get(key), value) for key, value in lines.items()}
    if isinstance(written, list | tuple) and isinstance(lines, list):
        return list(dict.fromkeys([*written, *lines]))
    return lines


def is_overruled(cure: Cure, declared: Spec) -> bool:
    return bool(_overruled(cure, declared))


def _overruled(cure: Cure, declared: Spec) -> list[str]:
    """The declared keys that the cure would have to replace."""
    lines: Any = cure
    split, data = lines.get("split", {}), lines.get("data", {})
    keys = [key for key in _DECIDING if split.keys() & set(_DECIDING) and getattr(declared.split, key)]
    keys += ["copies"] if "copies" in split and declared.split.copies == "independent" else []
    keys += ["column"] if "copies" in split and declared.split.column else []
    keys += ["oversampled"] if "oversampled" in split and declared.split.oversampled else []
    dating = [key for key in ("as_of", "outcome_after") if key in data and getattr(declared.data, key)]
    return [*(f"split.{key}" for key in dict.fromkeys(keys)), *(f"data.{key}" for key in dating)]

"""How the rows were divided, and what was measured to show that nothing crossed."""

from collections.abc import Iterator

from hedgerow.report.blocks import Check, Checks, Facts, Section
from hedgerow.report.evidence import Evidence
from hedgerow.schemas.contract import spell_group
from hedgerow.schemas.fields import spell_duration, spell_time
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.split import Protection
from hedgerow.text import counted


def split_section(evidence: Evidence) -> Section:
    contract, split = evidence.table.contract, evidence.split
    lead = {
        "random": "Rows were assigned at random"
        + (", class by class." if contract.task == "classification" else "."),
        "group": f"Rows were assigned at random, and those that share a "
        f"{spell_group(contract.grouping)} stay together.",
        "time": f'Rows were divided by "{contract.time}": the latest are the test rows.',
        "column": f'Rows were assigned by the table\'s own column "{contract.part}".',
    }[split.method]
    facts = Facts(title="The split", facts=dict(_facts(evidence)))
    if not split.parts.get("test"):
        return Section(title="Split", lead="No row is held out for a test.", blocks=[facts])
    checks = Checks(
        title="Leak protections",
        checks=[*(_measured(one, split.generation) for one in split.protections), *_unmeasured(evidence)],
        caption=f"Each count was measured on this run's {counted(split.parts['test'], 'test row')}.",
    )
    lead += " The workspace remembers each row's part, so a row once fitted on never becomes a test row"
    lead += "." if split.generation == 1 else " of the same generation."
    return Section(title="Split", lead=lead, blocks=[checks, facts])


def with_earlier_generations(section: Section, record: RunRecord) -> Section:
    """With what the run's record knows of the splits before a --resplit."""
    checks, *others = section.blocks
    if not record.split or record.split.generation == 1 or not isinstance(checks, Checks):
        return section
    count, text = record.split.fitted_before, "Test rows that were fitted on before --resplit"
    check = Check(state="noted" if count else "passed", text=text, result=f"{count or 0:,}")
    if count is None:
        check = Check(state="noted", text=f"{text}: those runs are gone, or had other keys", result="unknown")
    checks = checks.model_copy(update={"checks": [*checks.checks, check]})
    return section.model_copy(update={"blocks": [checks, *others]})


def _measured(protection: Protection, generation: int) -> Check:
    is_narrow = protection.name == "history" and generation > 1
    return Check(
        state="passed" if not protection.crossing else "failed" if protection.enforced else "noted",
        text="Test rows that were fitted on since --resplit" if is_narrow else protection.question,
        result=f"{protection.crossing:,}",
    )


def _unmeasured(evidence: Evidence) -> Iterator[Check]:
    """So that a reviewer sees what was not checked, too."""
    copies = "no row is a copy" if evidence.copies.rule.together else "repeats count as separate rows"
    reasons = {"copies": copies, "groups": "split.group is not set", "dates": "split.time is not set"}
    measured = {protection.name for protection in evidence.split.protections}
    for name, reason in reasons.items():
        if name not in measured:
            yield Check(state="idle", text=f"{name.capitalize()}: {reason}", result="n/a")


def _facts(evidence: Evidence) -> Iterator[tuple[str, str]]:
    split, settings, rule = evidence.split, evidence.spec.split, evidence.copies.rule
    if split.method != "column":
        yield "Shares asked for", f"{settings.validation * 100:g}% validation, {settings.test * 100:g}% test"
    for part, start in split.boundaries:
        if start is not None:
            yield f"{part.capitalize()} from", spell_time(start)
    if spans := split.spans:
        for part in spans.parts:
            yield f"{part.capitalize()} rows", f'{spans.spell(part)}, by "{spans.column}"'
    if gap := split.gap or settings.gap:
        why = "" if settings.gap else ", which is how long an outcome takes"
        yield "Gap", f"{spell_duration(gap)} before each boundary{why}"
    yield "A row is known by", f'"{split.keyed_by}"' if split.keyed_by else "a digest of its values"
    if rule.together:
        yield "Copies", f"rows that agree on all of {counted(len(rule.columns), 'column')}"
    if split.method in ("random", "group"):
        yield "Seed", str(settings.seed)
    yield (
        "Generation",
        "1, the original split" if split.generation == 1 else f"{split.generation}, after --resplit",
    )

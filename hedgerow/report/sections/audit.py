"""What the audit found, with training rows that show it."""

from collections.abc import Sequence

from hedgerow.audit.run import CHECKS
from hedgerow.report.blocks import Block, Check, Checks, Notes, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.schemas.audit import AuditSummary, ExampleRow
from hedgerow.text import counted, listed, sentences

_ZERO = "A zero means that none was found, not that there is none."


def audit_section(evidence: Evidence) -> Section:
    audit, dropped = evidence.audit, evidence.spec.audit.drop
    checks = [_outcome(kind, audit) for kind in CHECKS]
    fate = "Flagged rows stay in the fit." if any(audit.flagged.values()) else ""
    if dropped:
        fate = f"Each fit leaves out the {listed(kind.replace('_', ' ') for kind in dropped)}."
        fate += " No held-out row is ever dropped."
    blocks: list[Block] = [Checks(checks=checks, caption=sentences(_ZERO, fate), wide=True)]
    for kind, check in CHECKS.items():
        if findings := [finding for finding in audit.findings if finding.kind == kind]:
            blocks.append(Notes(title=check.title, findings=findings))
        if examples := audit.examples.get(kind):
            blocks.append(_examples(examples, evidence))
    if others := [finding for finding in audit.findings if finding.kind not in CHECKS]:
        blocks.append(Notes(title="Columns", findings=others))
    rows = counted(evidence.split.parts.get("train", 0), "training row")
    lead = f"The audit read the {rows}, and no test row."
    if "immature_labels" not in audit.skipped:
        lead += " To see whether outcomes have matured, it also read the dates and targets of the other rows."
    if not evidence.spec.split.is_declared:
        lead += " The survey that chose the kind of split read every row, and kept nothing else."
    return Section(title="Audit", lead=lead, blocks=blocks)


def _outcome(kind: str, audit: AuditSummary) -> Check:
    """It counts the flagged rows, or else the columns named, or else the findings."""
    if reason := audit.skipped.get(kind):
        return Check(state="idle", text=f"{CHECKS[kind].looks_for}: not checked, since {reason}", result="")
    findings = [finding for finding in audit.findings if finding.kind == kind]
    count = audit.flagged.get(kind, len({name for one in findings for name in one.columns}) or len(findings))
    has_failed = kind not in audit.flagged and any(finding.severity == "warning" for finding in findings)
    return Check(
        state="failed" if has_failed else "noted" if count else "passed",
        text=CHECKS[kind].looks_for,
        result=f"{count:,}",
    )


def _examples(examples: Sequence[ExampleRow], evidence: Evidence) -> Table:
    contract = evidence.table.contract
    columns = [("Row", "r", [f"{example.row:,}" for example in examples])]
    if contract.id:
        columns.append((contract.id, "l", [example.key for example in examples]))
    for name in dict.fromkeys([contract.target, *examples[0].values]):
        values = [one.target if name == contract.target else one.values[name] for one in examples]
        is_number = name in contract.columns and contract.columns[name].type == "number"
        columns.append((name, "r" if is_number else "l", ["(missing)" if v is None else v for v in values]))
    if any(example.note for example in examples):
        columns.append(("Why", "l", [example.note for example in examples]))
    header, align, cells = zip(*columns, strict=True)
    return Table(
        header=list(header),
        align="".join(align),
        rows=[list(row) for row in zip(*cells, strict=True)],
        caption="Examples among the training rows, numbered as the source's data rows, from 1.",
    )

"""Where every row went, and what each column is."""

from collections import Counter
from collections.abc import Iterator

from hedgerow.features.descriptions import definitions, scopes
from hedgerow.model.explain import strongest_words
from hedgerow.model.file import read_model
from hedgerow.report.blocks import Block, Section, Stack, Table, Tone
from hedgerow.report.evidence import Evidence
from hedgerow.report.plots import stack
from hedgerow.report.sections.decisions import stability_table
from hedgerow.schemas.contract import ColumnContract
from hedgerow.schemas.diagnosis import ColumnProfile
from hedgerow.schemas.split import TableSummary
from hedgerow.tables.rules import describe_rule
from hedgerow.text import counted, listed, percent, sentences

_PARTS: dict[str, Tone] = {
    "train": 9, "validation": 2, "test": 0, "unused": 1, "unlabelled": "muted", "quarantined": 3,
    "immature": 4, "filtered": 5,
}  # fmt: skip
_SET_ASIDE = {
    "unused": "Unused rows lie in the gap before a time boundary.",
    "unlabelled": "Unlabelled rows have no target.",
    "immature": "Immature rows are too young for their outcome to be known.",
    "filtered": "Filtered rows lie outside data.where, and the score says nothing about them.",
    "quarantined": "Quarantined rows break the contract.",
}
_MOST_COLUMNS = 2_000
_MOST_REASONS = 200


def data_section(evidence: Evidence) -> Section:
    table = evidence.table
    blocks: list[Block] = [
        _rows(evidence),
        *_quarantine(table),
        _columns(evidence),
        *stability_table(evidence),
        *_made(evidence),
        *_words(evidence),
    ]
    size = f"{counted(table.read, 'row')} and {counted(len(table.contract.of_source.columns), 'column')}"
    return Section(title="Data", lead=f"The table has {size}.", blocks=blocks)


def _rows(evidence: Evidence) -> Stack:
    read, fit = evidence.table.read, evidence.fit if evidence.has_model else None
    set_aside = {"quarantined": evidence.table.quarantined, "filtered": evidence.table.filtered}
    counts = Counter(evidence.split.parts | set_aside)
    entries = [
        (name.capitalize(), counts[name], f"{counts[name]:,} ({percent(counts[name] / read)})", tone)
        for name, tone in _PARTS.items()
    ]
    fitted = "train and validation" if counts["validation"] else "train"
    caption = sentences(
        f"The parts add up to the {counted(read, 'row')} read.",
        *(meaning for name, meaning in _SET_ASIDE.items() if counts[name]),
        f"The final model was fitted on {fit.rows:,} {fitted} rows." if fit else "",
        f"audit.drop left out {fit.dropped:,} more." if fit and fit.dropped else "",
    )
    return stack("Where every row went", entries, caption)


def _quarantine(table: TableSummary) -> Iterator[Table]:
    if table.reasons:
        columns = table.contract.columns
        yield Table(
            title="Why rows were quarantined",
            header=["Column", "Reason", "Rows"],
            align="llr",
            rows=[
                [
                    reason.column or "-",
                    ("The value " if reason.column else "The row ")
                    + describe_rule(reason.rule, columns.get(reason.column)),
                    f"{reason.rows:,}",
                ]
                for reason in table.reasons[:_MOST_REASONS]
            ],
            caption=f"{counted(table.quarantined, 'row')} in all, counted under each rule that they break. "
            "No values are shown, since such a row could be a test row.",
        )


def _columns(evidence: Evidence) -> Table:
    contract, audit = evidence.contract, evidence.audit
    given = {
        contract.as_of: "time of the prediction",
        contract.id: "row key", contract.weight: "weight", contract.exposure: "exposure",
        contract.group: "group of the split",
        contract.time: "time of the split", contract.part: "part of the split", contract.target: "target",
    }  # fmt: skip
    roles = {name: "not in data.features" for name in contract.columns if name not in contract.inputs}
    roles |= dict.fromkeys(contract.ignored, "ignored")
    if (found := evidence.decisions) and found.comparison:
        roles[found.comparison.benchmark.name] = "benchmark"
    roles |= dict.fromkeys(audit.leaks, "input, and a likely leak")
    for finding in audit.findings:
        left_out = set(finding.columns).intersection(audit.unusable)
        roles |= dict.fromkeys(left_out, f"left out: {finding.kind.replace('_', ' ')}")
    roles |= {name: role for name, role in given.items() if name is not None}
    names = sorted(contract.columns, key=lambda name: (name != contract.target, name not in roles))
    profiles = {one.column: one for one in evidence.diagnosis.columns}
    rows = [
        [name, column.type, roles.get(name, "input"), *_profile(profiles.get(name)), _rules(column)]
        for name in names[:_MOST_COLUMNS]
        for column in [contract.columns[name]]
    ]
    width = 7 if any(row[-1] for row in rows) else 6 if evidence.has_model else 3
    types = Counter(column.type for name, column in contract.inputs.items() if name not in audit.unusable)
    kinds = listed([counted(count, f"{kind} column") for kind, count in types.most_common()] or ["the time"])
    return Table(
        title="Columns",
        header=["Column", "Type", "Role", "Missing", "Distribution", "Values", "Rules"][:width],
        align="lllrsll"[:width],
        sparks=[list(profiles[name].heights) if name in profiles else [] for name, *_ in rows],
        rows=[row[:width] for row in rows],
        marked=[0],
        shown=24,
        caption=sentences(
            f"The candidates learned from {kinds}." if evidence.has_model else "",
            "Missing rates and distributions are of the training rows, with the commonest category first."
            if profiles
            else "",
            f"Only the first {len(rows):,} are listed." if len(rows) < len(names) else "",
        ),
    )


def _made(evidence: Evidence) -> Iterator[Table]:
    contract = evidence.contract
    if meanings := definitions(contract, contract.made):
        yield Table(
            title="How the computed columns are defined",
            header=["Column", "Definition"],
            align="ll",
            rows=[[name, meaning] for name, meaning in meanings.items()][:_MOST_COLUMNS],
            shown=12,
            caption=sentences(*scopes(contract)),
        )


def _words(evidence: Evidence) -> Iterator[Table]:
    if evidence.has_model and any(column.use for column in evidence.contract.inputs.values()):
        found = strongest_words(read_model(evidence.paths["model"])[0])
        yield Table(
            title="The strongest words",
            header=["Column", "Speaks", "Words and pairs"],
            align="lll",
            rows=[[one.column, one.direction, ", ".join(one.terms)] for one in found],
            caption="They were learned from the fitted rows. The strongest come first.",
        )


def _profile(profile: ColumnProfile | None) -> list[str]:
    return [percent(profile.missing), "", profile.summary] if profile else [""] * 3


def _rules(column: ColumnContract) -> str:
    rules = {
        f"at least {column.min}": column.min is not None,
        f"at most {column.max}": column.max is not None,
        "never missing": not column.nullable,
        f"one of {counted(len(column.values or ()), 'value')}": column.values,
        f"written {column.format}": column.format,
        f"{column.monotone} effect": column.monotone,
        "declared bins": column.bins is not None,
        "its words are used": column.use,
    }
    return ", ".join(text for text, applies in rules.items() if applies)

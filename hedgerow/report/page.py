"""The page: the drawn sections, and what the run's record adds to them. It loads no heavy library."""

import re
from collections import defaultdict
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hedgerow.report.blocks import Drawn, Notes
from hedgerow.report.evidence import Evidence
from hedgerow.report.first_screen import first_screen
from hedgerow.report.sections.provenance import provenance_section
from hedgerow.report.sections.review import review_section
from hedgerow.report.sections.split import with_earlier_generations
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.run import RunRecord
from hedgerow.text import counted, spell_number

_SECTION_OF_KIND = {"moved_rows": "split", "no_new_rows": "changes", "drift": "changes"}
_LONGEST_WORD = 24


def render_page(record: RunRecord, evidence: Evidence, drawn: Drawn, records: Iterable[RunRecord]) -> str:
    """`records` holds the workspace's runs, the newest first. Those after this one play no part."""
    sections = drawn.sections | {
        "split": with_earlier_generations(drawn.sections["split"], record),
        "changes": review_section(record, evidence, records),
        "provenance": provenance_section(record, drawn.spec),
    }
    for name, findings in _notes(record, evidence).items():
        blocks = [*sections[name].blocks, Notes(title="Notes", findings=findings)]
        sections[name] = sections[name].model_copy(update={"blocks": blocks})
    return (
        page_templates()
        .get_template("page.html.j2")
        .render(
            run=record,
            screen=first_screen(record, evidence),
            warnings=[
                finding
                for finding in record.findings
                if finding.severity == "warning" and finding not in record.refusals
            ],
            sections=sections,
        )
    )


def page_templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("hedgerow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": spell_number, "counted": counted, "prose": _prose, "breaks": _breaks}
    return templates


def _notes(record: RunRecord, evidence: Evidence) -> dict[str, list[Finding]]:
    """The findings that neither the first screen nor the audit shows, by section."""
    made_by = {"split": evidence.split.findings + evidence.copies.findings}
    if evidence.has_model:
        made_by |= {"search": evidence.search.findings, "model": evidence.fit.findings}
    homes = {finding: name for name, findings in made_by.items() for finding in findings}
    notes = defaultdict(list)
    for finding in record.findings:
        if finding.severity == "info" and finding not in evidence.audit.findings:
            notes[homes.get(finding) or _SECTION_OF_KIND.get(finding.kind, "data")].append(finding)
    return notes


def _prose(text: str) -> Markup:
    """Escaped, with hedgerow's commands and keys set as code.

    >>> print(_prose("<b> and `hedgerow check`"))
    &lt;b&gt; and <code>hedgerow check</code>
    """
    # Users' text stands in quotes, and keeps its backticks.
    pieces = re.split(r'("[^"]*"|`[^`"]+`)', text)
    return Markup().join(
        Markup("<code>{}</code>").format(one[1:-1]) if at % 2 and one[0] == "`" else one
        for at, one in enumerate(pieces)
    )


def _breaks(text: str) -> str:
    """The class of a cell with a word too long to keep whole."""
    return " breaks" * any(len(word) > _LONGEST_WORD for word in text.split())

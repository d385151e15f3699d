"""The slow half of the report: the sections that need the trials, the model or pandas."""

from hedgerow.report.blocks import Drawn
from hedgerow.report.evidence import Evidence
from hedgerow.report.sections.audit import audit_section
from hedgerow.report.sections.classes import class_tones
from hedgerow.report.sections.data import data_section
from hedgerow.report.sections.decisions import decisions_section
from hedgerow.report.sections.model import model_section
from hedgerow.report.sections.provenance import spec_block
from hedgerow.report.sections.scores import scores_section
from hedgerow.report.sections.search import ranked_trials, search_section
from hedgerow.report.sections.segments import segments_section
from hedgerow.report.sections.split import split_section
from hedgerow.report.sections.time import time_section
from hedgerow.schemas.run import Resolved


def draw(evidence: Evidence, resolved: Resolved) -> Drawn:
    spec = spec_block(evidence.spec, resolved)
    of_the_table = {
        "data": data_section(evidence),
        "split": split_section(evidence),
        "audit": audit_section(evidence),
    }
    if not evidence.has_model:
        return Drawn(sections=of_the_table, spec=spec)
    tones = class_tones(evidence, resolved.classes)
    sections = {
        "model": model_section(evidence, tones),
        "test": scores_section(evidence, tones),
        **({"decisions": decisions_section(evidence, resolved)} if evidence.decisions else {}),
        "time": time_section(evidence),
        "segments": segments_section(evidence, resolved),
        **of_the_table,
        "search": search_section(evidence, ranked_trials(evidence)),
    }
    if not (sections["time"].lead or sections["time"].blocks):
        del sections["time"]
    return Drawn(sections=sections, spec=spec)

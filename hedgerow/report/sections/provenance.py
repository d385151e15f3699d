"""What went in, and how to get the same out again."""

import shlex

import yaml

from hedgerow.report.blocks import Code, Facts, Section
from hedgerow.schemas.run import Resolved, RunRecord
from hedgerow.schemas.spec import Spec


def spec_block(spec: Spec, resolved: Resolved) -> Code:
    """Without the workspace's path, which says where the run lies and not what it is."""
    written = spec.model_dump(mode="json", exclude_none=True, exclude={"workspace"})
    written["data"] |= resolved.model_dump(include={"task", "positive"}, exclude_none=True)
    written["search"]["metric"] = resolved.metric
    text = yaml.safe_dump(
        _filled(written), sort_keys=False, allow_unicode=True, default_flow_style=None, width=44
    )
    caption = "With its defaults, and the task, class and metric as resolved. Secrets are redacted."
    return Code(title="The resolved spec", text=text, caption=caption)


def provenance_section(record: RunRecord, spec: Code) -> Section:
    assert record.model
    digests = f"data   {record.digests['snapshot']}\nmodel  {record.model.digest}"
    command = Code(
        title="Reproduce this run",
        text=f"hedgerow reproduce {shlex.quote(record.spec_file or 'SPEC')} --run {record.run}",
        caption="It replays the run from its own snapshot of the data, without the cache, and spends no look."
        + (
            ""
            if record.spec_file
            else " The spec was a dict: SPEC is any spec file that names the same workspace."
        ),
        wide=True,
    )
    return Section(
        title="Provenance",
        lead="The workspace keeps the data as it was read, the spec and the state that the run started from.",
        blocks=[
            command,
            Code(title="SHA-256 digests", text=digests, wide=True),
            spec,
            Facts(title="Versions", facts=record.versions),
        ],
    )


def _filled(written: object) -> object:
    """Less the sections and lists that hold nothing."""
    if not isinstance(written, dict):
        return written
    return {key: kept for key, value in written.items() if (kept := _filled(value)) not in ({}, [])}

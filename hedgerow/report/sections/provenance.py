"""What went in, and how to get the same out again."""

import shlex
from pathlib import PurePath

import yaml

from hedgerow.report.blocks import Code, Section
from hedgerow.schemas.run import Resolved, RunRecord
from hedgerow.schemas.spec import Spec


class _Dumper(yaml.SafeDumper):
    """Writes lists on one line, as people write them in a spec."""


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def spec_block(spec: Spec, resolved: Resolved) -> Code:
    """Without the workspace's path, which says where the run lies and not what it is."""
    written = spec.model_dump(mode="json", exclude_none=True, exclude={"workspace"})
    written["data"] |= resolved.model_dump(include={"task", "positive"}, exclude_none=True)
    written["search"]["metric"] = resolved.metric
    text = yaml.dump(
        _tidy(written),
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=110,
    )
    caption = "With its defaults, and the task, class and metric as resolved. Secrets are redacted."
    return Code(title="The resolved spec", text=text, caption=caption, wide=True)


def provenance_section(record: RunRecord, spec: Code) -> Section:
    digests = f"data   {record.digests['snapshot']}" + (
        f"\nmodel  {record.model.digest}" if record.model else ""
    )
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
            Code(title="SHA-256 digests", text=digests),
            Code(title="Versions", text=", ".join(map(" ".join, record.versions.items()))),
            spec,
        ],
    )


def _tidy(written: object, key: str = "") -> object:
    """Less the sections and lists that hold nothing, and the folders of the machine that ran it."""
    if isinstance(written, dict):
        return {name: kept for name, value in written.items() if (kept := _tidy(value, name)) not in ({}, [])}
    if key in ("source", "output") and isinstance(written, str) and PurePath(written).is_absolute():
        return f".../{PurePath(written).name}"
    return written

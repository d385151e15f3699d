"""The formats that a model is exported in, which models each takes, and how an export reaches its path."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hedgerow.errors import HedgerowError, InputError
from hedgerow.export.rules import to_rules
from hedgerow.export.sql import to_sql
from hedgerow.families import FAMILIES
from hedgerow.features.descriptions import made_columns_text
from hedgerow.model.fitted import FittedModel
from hedgerow.model.outputs import columns_read
from hedgerow.schemas.contract import Contract
from hedgerow.sql.dialects import dialect_named
from hedgerow.text import did_you_mean, listed, quoted, quoted_list

_ORIGIN = re.compile(rb"hedgerow (run \d+, )?model [0-9a-f]{12}")


@dataclass(frozen=True)
class ExportRequest:
    model: FittedModel
    contract: Contract
    origin: str
    """Names the run and the model, for the export's first line."""
    table: str
    dialect: str
    adverse: bool = False


@dataclass(frozen=True)
class Exporter:
    write: Callable[[ExportRequest], str] | None = None
    """For an export that is text."""
    save: Callable[[ExportRequest, Path], list[str]] | None = None
    """For any other. It makes the path, and gives what the user must know."""
    is_folder: bool = False
    takes_any_family: bool = False
    """Otherwise a family must declare it."""
    takes_blends: bool = True
    takes_words: bool = False
    takes_rules: bool = True
    is_code: bool = False
    """A file of it needs each name exactly, whatever a terminal would make of that."""


def exporter_for(name: str, model: FittedModel) -> Exporter:
    """Refuses a model with a member whose family does not declare this export."""
    if name not in EXPORTERS:
        raise InputError(
            f'--format "{name}" is not one that hedgerow writes. {did_you_mean(name, EXPORTERS)}'
        )
    worded = dict.fromkeys(feature.source for feature in model.features if feature.kind == "words")
    if worded and not EXPORTERS[name].takes_words:
        able = [other for other in EXPORTERS if EXPORTERS[other].takes_words]
        raise InputError(
            f"--format {name} cannot hold the words that this model reads in {quoted_list(worded)}. Use "
            f"`hedgerow predict` or --format {' or '.join(able)}, or remove `use: words` and run again."
        )
    if model.output.rules and not EXPORTERS[name].takes_rules:
        raise InputError(
            f"--format {name} cannot hold decision.rules, and without them it would decide otherwise than "
            "`hedgerow predict`. Use --format sql or mlflow, or remove the rules and run again."
        )
    if EXPORTERS[name].takes_any_family:
        return EXPORTERS[name]
    able = [family for family in FAMILIES if name in FAMILIES[family].abilities.exports]
    unable = [member.family for member in model.members if member.family not in able]
    is_refused_blend = model.lone is None and not EXPORTERS[name].takes_blends
    if unable or is_refused_blend:
        usable = [family for family in able if FAMILIES[family].obstacle(model.problem) is None]
        raise InputError(
            f"--format {name} is for {listed(able)} models, and this model is "
            f"{'a blend' if is_refused_blend else unable[0]}. To get one, set "
            f"`search: {{families: [{', '.join(usable)}], select: simplest}}` and run again."
        )
    return EXPORTERS[name]


def save_export(exporter: Exporter, asked: ExportRequest, form: str, path: Path) -> list[str]:
    """Whole or not at all, and never over a file of another kind. Gives what the user must know of it."""
    if not _may_replace(path, exporter, form):
        raise InputError(f"{path} already exists, and will not be replaced. Give -o a new name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
        draft, notes = Path(scratch, path.name), []
        if exporter.save:
            notes = exporter.save(asked, draft)
        elif exporter.write:
            draft.write_bytes(f"{exporter.write(asked)}\n".encode())
        if path.is_dir():
            path.rmdir()
        draft.replace(path)
    return notes


def _may_replace(path: Path, exporter: Exporter, form: str) -> bool:
    if not path.exists():
        return True
    if exporter.is_folder or not path.is_file():
        return exporter.is_folder and path.is_dir() and not any(path.iterdir()) and not path.samefile(".")
    with path.open("rb") as file:
        start = file.read(1_000)
    return path.suffix.lower() == f".{form}" or not start or bool(_ORIGIN.search(start))


def _write_sql(asked: ExportRequest) -> str:
    sql = to_sql(asked.model, asked.contract, asked.table, asked.dialect, asked.adverse)
    return f"-- From {asked.origin}, for {dialect_named(asked.dialect).title}.\n{sql}"


def _write_rules(asked: ExportRequest) -> str:
    rules = to_rules(asked.model)
    named = [name for name in columns_read(asked.model) if name in rules or quoted(name) in rules]
    made = made_columns_text(asked.contract, named)
    return f"From {asked.origin}.\n{rules}" + (f"\n\n{made}" if made else "")


def _save_onnx(asked: ExportRequest, path: Path) -> list[str]:
    with _extra("onnx"):
        from hedgerow.export.onnx_graph.model import to_onnx

    graph, notes = to_onnx(asked.model, asked.contract, asked.origin)
    path.write_bytes(graph.SerializeToString())
    usage = (
        'Give it a vector for each column: numbers as doubles with NaN for missing, the rest as text with "".'
    )
    return [usage, *notes]


def _save_mlflow(asked: ExportRequest, path: Path) -> list[str]:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with _extra("mlflow"):
        from hedgerow.export.mlflow_folder import save_folder

    return save_folder(asked.model, asked.contract, asked.origin, path)


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HedgerowError(
            f'--format {name} needs "{error.name}", which is not installed. '
            f'In hedgerow\'s folder, run `pip install ".[{name}]"`.'
        ) from None


EXPORTERS = {
    "sql": Exporter(write=_write_sql, is_code=True),
    "rules": Exporter(write=_write_rules, takes_blends=False),
    "onnx": Exporter(save=_save_onnx, takes_any_family=True, takes_rules=False),
    "mlflow": Exporter(save=_save_mlflow, is_folder=True, takes_any_family=True, takes_words=True),
}

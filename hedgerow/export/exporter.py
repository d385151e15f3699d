"""What every exporter takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.families import FAMILIES
from hedgerow.model.fitted import FittedModel
from hedgerow.registries import EXPORTERS
from hedgerow.schemas.contract import Contract
from hedgerow.text import did_you_mean, listed, quoted_list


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


def unknown_predictor(predictor: object) -> TypeError:
    return TypeError(f"{type(predictor).__name__} has no form here, though its family declares one.")

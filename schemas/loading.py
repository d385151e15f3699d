"""From a spec file or a dict to a job, or to one message that says what is wrong with it."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hedgerow.errors import InputError
from hedgerow.schemas.job import Job
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.spec_yaml import read_yaml
from hedgerow.text import did_you_mean


def load_job(spec: str | os.PathLike[str] | Mapping[str, Any]) -> Job:
    """A dict's paths are relative to the current folder."""
    if isinstance(spec, Mapping):
        written, folder, origin, stem = dict(spec), Path.cwd(), "the spec", str(spec.get("name") or "model")
    else:
        path = Path(spec).expanduser()
        written, folder, origin, stem = read_yaml(path), path.absolute().parent, path.name, path.stem
    if not isinstance(written, dict):
        raise InputError(f"{origin}: a spec is a YAML mapping with data.source and data.target. {_INIT}")
    try:
        parsed = Spec.model_validate(written)
    except ValidationError as error:
        raise InputError(f"{origin}: {_explain(error.errors())}") from None
    defaults = {"name": parsed.name or stem, "workspace": parsed.workspace or f"{stem}.hedgerow"}
    return Job(
        spec=parsed.model_copy(update=defaults),
        folder=folder,
        file=None if isinstance(spec, Mapping) else origin,
    )


_INIT = "`hedgerow init TABLE --target COLUMN` writes one."


def _explain(errors: list[ErrorDetails]) -> str:
    # A list whose values are all refused is also called too short.
    errors = [error for error in errors if error["type"] != "too_short" or not error["input"]] or errors
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    first = min(errors, key=lambda error: (error["type"] != "extra_forbidden", error["type"] != "missing"))
    keys, model = _place(first["loc"])
    place = ".".join(keys)
    if first["type"] == "extra_forbidden":
        return f'unknown key "{place}". {_suggestion(keys[-1], model)}'
    if first["type"] == "missing":
        return f"{place} is missing. Add it; {_INIT}"
    if first["type"] == "value_error":
        return f"{place}: {first['msg'].removeprefix('Value error, ')}"
    if first["type"] == "too_short":
        return f"{place} is empty. List one value at least, or remove the key."
    if first["type"] in ("model_type", "dict_type"):
        return f"{place} is {first['input']!r:.60}, but should hold keys with values, as in {{key: value}}."
    same_place = (error for error in errors if _place(error["loc"])[0] == keys)
    wanted = dict.fromkeys(
        error["msg"].removeprefix("Input should be ").split(", unable")[0] for error in same_place
    )
    return f"{place} is {first['input']!r:.60}, but should be {', or '.join(wanted)}."


def _place(location: tuple[int | str, ...]) -> tuple[list[str], type[BaseModel]]:
    """The keys as written, without pydantic's names for a union's branches, and the last one's model."""
    keys: list[str] = []
    owner: type[BaseModel] = Spec
    inside: type[BaseModel] | None = Spec
    named_by_user = False
    for step in location:
        if named_by_user:
            keys.append(str(step))
            named_by_user = False
        elif inside is not None and step not in (inside.__name__, "str", "[key]") and isinstance(step, str):
            keys.append(step)
            owner, field = inside, inside.model_fields.get(step)
            inside = next(_models_in(field.annotation), None) if field else None
            named_by_user = field is not None and field.default_factory is dict
    return keys, owner


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _suggestion(key: str, model: type[BaseModel]) -> str:
    """A key that belongs to another section is usually a slip of indentation."""
    if key in Spec.model_fields:
        return f'"{key}" belongs at the top level.'
    for section, field in Spec.model_fields.items():
        if any(key in part.model_fields for part in _models_in(field.annotation)):
            return f'Did you mean "{section}.{key}"?'
    return did_you_mean(key, model.model_fields)

"""From a spec file or a dict to a job, or to one message that says what is wrong with it."""

import os
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hedgerow.errors import InputError
from hedgerow.schemas.job import Job
from hedgerow.schemas.spec import Spec
from hedgerow.text import did_you_mean

_INIT = "`hedgerow init TABLE --target COLUMN` writes one."
MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000
"""After aliases are expanded."""


def load_job(spec: str | os.PathLike[str] | Mapping[str, Any]) -> Job:
    """A dict's paths are relative to the current folder."""
    if isinstance(spec, Mapping):
        written, folder, origin, stem = dict(spec), Path.cwd(), "the spec", str(spec.get("name") or "model")
    else:
        path = Path(spec).expanduser()
        written, folder, origin, stem = _read_yaml(path), path.absolute().parent, path.name, path.stem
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


def _read_yaml(path: Path) -> Any:
    """Values stay text, so that `yes` and `010` reach pydantic as they were written."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name}: a spec may hold at most {MAX_BYTES:,} bytes. Is this the table?")
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        return {} if root is None else _Unpacker(path.name).unpack(root, 0)
    except OSError as error:
        advice = "Check the path, or write a spec with `hedgerow init`."
        raise InputError(f"{path}: the spec cannot be read ({error.strerror}). {advice}") from None
    except RecursionError:
        raise InputError(f"{path.name}: the spec nests more than {MAX_DEPTH} levels deep.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "Indent with spaces, and quote values that hold : # * or %."
        raise InputError(f"{path.name}{line}: this is not valid YAML ({error.problem}). {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{path.name}: the spec is not UTF-8 text. Save it as UTF-8.") from None


class _Unpacker:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.seen = count(1)

    def unpack(self, node: yaml.Node, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(node, f"the spec nests more than {MAX_DEPTH} levels deep.")
        if next(self.seen) > MAX_VALUES:
            raise self._error(node, f"the spec holds more than {MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, yaml.SequenceNode):
            return [self.unpack(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        return node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text. Put it in quotes.")
            if key.value in written:
                raise self._error(key, f'"{key.value}" is given twice. Merge the two.')
            if key.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
                merged |= self.unpack(value, depth)
            else:
                written[key.value] = None if value.tag.endswith(":null") else self.unpack(value, depth)
        return merged | {key: value for key, value in written.items() if value is not None}

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.origin}, line {node.start_mark.line + 1}: {message}")

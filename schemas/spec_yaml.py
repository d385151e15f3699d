"""A spec's YAML as plain text values, so that `yes` and `010` reach pydantic as they were written."""

from itertools import count
from pathlib import Path
from typing import Any

import yaml

from hedgerow.errors import InputError

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000
"""After aliases are expanded."""


def read_yaml(path: Path) -> Any:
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

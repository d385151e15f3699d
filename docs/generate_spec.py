"""Writes spec.md and spec.schema.json from the spec's models: python docs/generate_spec.py"""

import json
from pathlib import Path

from hedgerow.schemas.spec import Spec

INTRODUCTION = """\
# The spec

<!-- Written by docs/generate_spec.py from the models in schemas/. Edit those. -->

A table needs only `data.source` and `data.target`.
Paths are relative to the spec. An unknown key is an error.

Values are read as they are written, so `positive: yes` and `target: 010` mean those words. Where a key
takes a list, one value may stand alone. A key left empty has its default. An editor can complete and check
the keys from [spec.schema.json](spec.schema.json).
"""
WORDS = {"string": "text", "integer": "integer", "boolean": "`true`, `false`", "object": "mapping"}


def values_of(schema):
    if "enum" in schema or "const" in schema:
        return [f"`{value}`" for value in schema.get("enum", [schema.get("const")])]
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        options = options[:1] if options[0].get("type") == "array" else options
        return [value for option in options for value in values_of(option)]
    kind = schema.get("type", "object")
    if kind == "array":
        return ["list: " + ", ".join(values_of(schema["items"]))]
    return ["text" if isinstance(kind, list) else WORDS.get(kind, kind)]


def section_in(name, schema):
    """The path and the model of the keys nested under this one, if it has any."""
    for option in schema.get("anyOf", [schema]):
        if "$ref" in option:
            return name, option["$ref"].rpartition("/")[2]
        if isinstance(entries := option.get("additionalProperties"), dict) and "$ref" in entries:
            return f"{name}.NAME", entries["$ref"].rpartition("/")[2]
    return None


def sections(path, model, models):
    lines, nested = [], []
    for key, schema in model["properties"].items():
        inner = section_in(f"{path}.{key}".lstrip("."), schema)
        if inner and path != "data.related.NAME":  # Its nested keys are those of the main table.
            nested.append(inner)
        if "description" in schema:
            default = schema.get("default")
            shown = "" if default in (None, "", []) or inner else f" Default: `{str(default).lower()}`."
            meaning = " ".join(schema["description"].split()).replace("<", "&lt;")
            lines.append(f"| `{key}` | {', '.join(values_of(schema))} | {meaning}{shown} |\n")
    if lines:
        yield f"\n## {path or 'Top level'}\n\n| Key | Takes | Meaning |\n|---|---|---|\n"
        yield from lines
    for name, inner in nested:
        yield from sections(name, models[inner], models)


def generated():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
    page = INTRODUCTION + "".join(sections("", schema, schema["$defs"]))
    return {"spec.md": page, "spec.schema.json": json.dumps(schema, indent=1) + "\n"}


if __name__ == "__main__":
    for file, text in generated().items():
        (Path(__file__).parent / file).write_text(text, encoding="utf-8")

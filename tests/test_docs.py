import json
import re
import runpy
import tomllib
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import yaml
from guides import follow
from pipelines import command_here

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_server")
@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guide/*.md")), ids=lambda page: page.name)
def test_a_guide_page_works_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page)


def test_version_prints_what_is_installed():
    done = command_here("--version")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"hedgerow {version('hedgerow')}\n", "")


def test_the_changelog_opens_with_this_release():
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert newest == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_spec_reference_is_up_to_date():
    for name, text in runpy.run_path(str(ROOT / "docs/generate_spec.py"))["generated"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run python docs/generate_spec.py"


def test_the_json_schema_passes_the_examples_and_catches_a_slip():
    schema = json.loads((ROOT / "docs/spec.schema.json").read_text())
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    validate = kind(schema).validate
    for spec in ROOT.glob("data/examples/*/*.yaml"):
        validate(yaml.safe_load(spec.read_text()))
    validate({"data": {"target": 1, "ignore": "a"}, "search": {"tree": {"max_depth": 3}}})
    with pytest.raises(jsonschema.ValidationError):
        validate({"data": {"target": "y"}, "search": {"metric": "auc"}})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]

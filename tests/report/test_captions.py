"""Each caption against its own chart, and against figures that are worked out here."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from pipelines import ONE_TREE, artifact, write_spec
from sklearn.metrics import roc_auc_score

import hedgerow
from hedgerow.report.blocks import Drawn
from hedgerow.report.page import page_templates
from hedgerow.schemas.evaluation import Figure
from hedgerow.summaries import spell_figure
from hedgerow.text import percent
from hedgerow.workspace.store import load


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """14 classes, 28 towns of which the last by name is the largest, and a count that is mostly 0."""
    rng, rows = np.random.default_rng(0), 2400
    town = np.where(rng.random(rows) < 0.4, 27, rng.integers(0, 27, rows))
    built, claims = (
        rng.integers(1900, 2010, rows),
        np.where(rng.random(rows) < 0.04, rng.integers(1, 40, rows), 0),
    )
    kind = np.where(claims > 0, 13, (town + (built > 1950) + (rng.random(rows) < 0.3)) % 13)
    table = pd.DataFrame(
        {"id": range(rows), "town": [f"t{n:02d}" for n in town], "built": built, "claims": claims}
    )
    table["outcome"] = [f"Greengrocer{n:02d}" for n in kind]
    search = ONE_TREE | {"tree": ONE_TREE["tree"] | {"max_depth": [6]}}
    spec = write_spec(
        tmp_path_factory.mktemp("shops"),
        table,
        {"ignore": []},
        search=search,
        evaluate={"segments": ["town"]},
    )
    record = hedgerow.run(spec)
    sections = load(record.artifacts["report_sections"], Drawn).sections
    return record, {block.title: block for section in sections.values() for block in section.blocks}


def test_a_share_of_rows_is_that_of_the_value_named_and_a_year_has_no_comma(shops):
    record, blocks = shops
    fitted = pd.concat([artifact(record, part) for part in ("train", "validation")])
    labels = [label for label, _ in blocks["Effect of claims"].rows]
    values = [int(label.split()[0]) for label in labels]
    assert labels == [f"{value} ({percent((fitted['claims'] == value).mean())} of rows)" for value in values]
    assert not re.search(r"\b[12],[09]\d\d\b", repr([blocks["Effect of built"], blocks["Columns"]]))


def test_extremes_are_named_among_what_is_drawn_and_say_so(shops):
    record, blocks = shops
    assert "Only the 10 commonest of its 28 values were tried" in blocks["Effect of town"].caption
    for title in ("ROC", "Precision and recall", "Calibration", "Lift"):
        assert blocks[title].caption.startswith("Only the 6 commonest of the 14 classes")
    rows, drawn = artifact(record, "predictions"), [line.name for line in blocks["ROC"].series[:6]]
    areas = {name: roc_auc_score(rows["actual"] == name, rows[f"probability_{name}"]) for name in drawn}
    assert f'"{min(areas, key=areas.get)}" the hardest ({min(areas.values()):.2f})' in blocks["ROC"].caption


def test_a_class_has_one_colour_and_no_other_class_has_it(shops):
    record, blocks = shops
    pairs = {(line.name, line.tone) for block in blocks.values() for line in getattr(block, "series", ())}
    pairs = {pair for pair in pairs | set(blocks["The tree"].legend) if pair[0] in record.resolved.classes}
    assert len(pairs) == len({name for name, _ in pairs}) == len({tone for _, tone in pairs}) == 10


def test_the_largest_segment_is_not_folded_away(shops):
    assert shops[1]["By town"].rows[0][0] == "t27"


def test_every_sum_in_the_tree_follows_from_what_is_shown(weeks):
    page = html.unescape(weeks[2].artifacts["report"].read_text(encoding="utf-8"))
    tree = next(
        b
        for b in load(weeks[2].artifacts["report_sections"], Drawn).sections["model"].blocks
        if b.kind == "diagram"
    )
    assert "0.9 × its parent's probability + 0.1 × the first node's" in page

    def check(twig, parent=None, first=None):
        own, more, share, whole = map(
            float, re.search(r"\((\S+) \+ (\S+) × (\S+)\) / \((\S+) ", twig.working).groups()
        )
        assert whole == int(twig.rows.split()[0])
        assert share == pytest.approx(0.5 if parent is None else 0.9 * parent + 0.1 * first, abs=2e-3)
        chance = (own + more * share) / (whole + more)
        assert float(re.search(r"bad ([\d.]+)", twig.outcome + twig.working)[1]) == pytest.approx(
            chance, abs=2e-3
        )
        return 1 + sum(check(child, chance, first or chance) for child in twig.children)

    assert check(tree.root) > 7


def test_code_is_set_as_code_but_users_backticks_stay_and_no_reason_is_said_twice():
    prose = page_templates().filters["prose"]
    assert prose('"a`b`" or `use: <words>`') == "&#34;a`b`&#34; or <code>use: &lt;words&gt;</code>"
    assert spell_figure(Figure(value=1, reason="No interval: too few.")) == "1.000 (no interval: too few)"

import re

import pytest

from hedgerow.errors import InputError
from hedgerow.spec_file import load_job

LEAST = "data: {source: a.csv, target: y}\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "my.yaml").write_text(text, encoding=encoding)
        return load_job(tmp_path / "my.yaml")

    return load


def test_scalars_reach_the_spec_as_written(load, tmp_path):
    job = load("data: {source: a.csv, target: 010, positive: yes, missing: [null, '-1']}\nsplit:\nseed: 010")
    assert (job.spec.data.target, job.spec.data.positive, job.spec.data.missing) == (
        "010",
        "yes",
        ("null", "-1"),
    )
    assert (job.spec.seed, job.spec.name, job.workspace) == (10, "my", tmp_path / "my.hedgerow")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_from_notepad_loads(load, encoding):
    assert load("data:\r\n  target: prêt\r\n", encoding).spec.data.target == "prêt"


def test_anchors_share_settings(load):
    job = load("data: {target: y, columns: {a: &size {type: number, min: 0}, b: {<<: *size, min: 1}}}")
    assert (job.spec.data.columns["b"].type, job.spec.data.columns["b"].min) == ("number", "1")


@pytest.mark.parametrize(
    "text, said",
    [
        ("data: {source: a.csv, targt: y}", 'unknown key "data.targt". Did you mean "target"?'),
        (LEAST + "target: y", 'Did you mean "data.target"?'),
        (LEAST + "serch: {}", 'Did you mean "search"?'),
        ("data: {target: y, columns: {a: {typ: number}}}", '"data.columns.a.typ". Did you mean "type"?'),
        ("data: {target: y, source: {url_env: A, qery: b}}", '"data.source.qery". Did you mean "query"?'),
        ("data: {target: y, source: {url_env: A}}", "data.source.query is missing"),
        ("data: {source: a.csv}", "data.target is missing"),
        ("", "data is missing"),
        ("a,b\n1,2", "a spec is a YAML mapping"),
        (LEAST + "split: {test: 20}", "split.test is '20', but should be less than 1"),
        (LEAST + "split: {test: 0.5, validation: 0.5}", "no rows to train on"),
        (LEAST + "split: 0.2", "split is '0.2', but should hold keys"),
        (LEAST + "split: {time: t, gap: 30}", 'split.gap: "30" is not a duration'),
        (LEAST + "search: {effort: fast}", "'quick', 'standard' or 'thorough'"),
        (
            LEAST + "search: {folds: many}",
            "search.folds is 'many', but should be 'auto' or 'holdout', or a valid integer",
        ),
        (LEAST + "search: {tree: {max_depth: [2, 0]}}", "search.tree.max_depth is '0'"),
        (LEAST + "search: {linear: {schedule: [cosin]}}", 'Did you mean "cosine"?'),
        (LEAST + "review: {gates: {auc_roc: {min: 0.7}}}", "review.gates.auc_roc"),
        (LEAST + "format: 2", "format"),
        (LEAST + "seed: 1\nseed: 2", 'line 3: "seed" is given twice'),
        (LEAST + "split:\n\ttest: 0.1", "line 3: this is not valid YAML"),
        ("a: " + "[" * 50 + "]" * 50, "nests more than 20"),
        ("a:\n" + "- " * 5000, "nests more than 20"),
        ("a: &a [*a]", "nests more than 20"),
        (LAUGHS, "more than 500,000 values"),
        ("#" * 2_000_001, "at most 2,000,000 bytes"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_spec_gets_one_clear_message(load, text, said):
    with pytest.raises(InputError, match=rf"^my\.yaml.*{re.escape(said)}"):
        load(text)

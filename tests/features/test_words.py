"""`use: words`."""

import json

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, kinds, write_spec
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import hedgerow
from features.histories import linear_model, with_features
from hedgerow.errors import InputError
from hedgerow.export.formats import exporter_for
from hedgerow.learners.words import tf_idf, vectoriser
from hedgerow.model.examples import learn_examples
from hedgerow.model.features import encode, read_features
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.problem import Input, Problem

WORDS = {"columns": {"note": {"use": "words"}}}


def notes(rows=400, seed=0):
    """The pair "not paid" and the word "arrears" speak for a bad outcome, amid words that say nothing."""
    rng = np.random.default_rng(seed)
    phrases = rng.choice(["in ARREARS", "not paid", "paid not late", "all fine"], rows)
    filler = [" ".join(f"w{number}" for number in rng.integers(0, 300, 8)) for _ in range(rows)]
    is_bad = np.isin(phrases, ["in ARREARS", "not paid"]) ^ (rng.random(rows) < 0.1)
    return pd.DataFrame(
        {"note": phrases + ", " + np.array(filler), "outcome": np.where(is_bad, "bad", "good")}
    )


def learned(table, classes=("good", "bad"), groups=None):
    inputs = (Input(name="note", type="text", use="words"),)
    problem = Problem(task="classification", target="outcome", classes=classes, inputs=inputs)
    return learn_examples(table.assign(_group=table.index if groups is None else groups), problem, 0)


def test_the_weighting_is_scikit_learns_tf_idf():
    texts = notes(50)["note"]
    theirs = TfidfVectorizer(ngram_range=(1, 2), binary=True).fit(texts)
    ours = tf_idf(vectoriser(theirs.get_feature_names_out()).transform(texts), theirs.idf_)
    np.testing.assert_allclose(ours.toarray(), theirs.transform(texts).toarray())


def test_words_and_pairs_carry_over_to_new_rows():
    (words,), _ = learned(notes())
    new = notes(seed=1)
    assert roc_auc_score(new["outcome"] == "bad", words.encode(new)) > 0.85
    assert dict(zip(words.terms, words.weights, strict=True))["not paid"] > 0


def test_a_learner_sees_no_score_that_knew_its_rows_label_or_its_groups():
    noise = notes().assign(outcome=notes(seed=5)["outcome"])
    twice = pd.concat([noise, noise], ignore_index=True)
    (words,), examples = learned(twice, groups=twice.index % len(noise))
    assert roc_auc_score(examples.target, words.encode(twice)) > 0.95
    assert roc_auc_score(examples.target, examples.values[:, 0]) == pytest.approx(0.5, abs=0.08)


def learned_together(table):
    inputs = tuple(Input(name=name, type="text", use="words") for name in table.columns.drop("y"))
    return learn_examples(
        table.assign(_group=table.index), Problem(task="regression", target="y", inputs=inputs), 0
    )


def test_a_name_that_was_seen_once_speaks_for_its_next_row_and_not_for_its_own():
    table = pd.DataFrame({"maker": [f"studio m{at}" for at in range(300)]})
    table["y"] = np.random.default_rng(0).normal(size=300)
    (words,), examples = learned_together(table)
    assert np.corrcoef(words.encode(table), table["y"])[0, 1] > 0.95
    assert np.corrcoef(examples.values[:, 0], table["y"])[0, 1] < 0.15


def test_a_short_text_counts_as_a_whole_where_its_words_and_pairs_cannot_tell():
    table = pd.DataFrame({"title": ["no no", "no no no"] * 50, "y": [0.0, 1.0] * 50})
    (words,), _ = learned_together(table)
    assert np.diff(words.encode(table[:2])) == pytest.approx(1, abs=0.35)


def test_columns_share_the_credit_for_what_both_say_and_may_be_blank_or_wordless():
    rng = np.random.default_rng(0)
    metal, size = rng.integers(2, size=(2, 600))
    table = pd.DataFrame({"title": np.array(["tin cup", "gold cup"])[metal], "sign": "?"})
    table["medium"] = np.array(["tin small", "tin large", "gold small", "gold large"])[2 * metal + size]
    table["y"] = 10.0 * metal + size
    table.loc[0, "title"] = None
    features, examples = learned_together(table)
    assert [bool(one.terms) for one in features] == [True, False, True]
    assert [column.monotone for column in examples.columns] == [1, 1, 1]
    assert np.argwhere(np.isnan(examples.values)).tolist() == [[0, 0]]
    for values in (examples.values, encode(table, features)):
        np.testing.assert_allclose(values.sum(axis=1)[1:], (table["y"] - table["y"].mean())[1:], atol=0.3)


def test_each_of_several_classes_has_its_words():
    table = notes().assign(outcome=lambda table: table["note"].str[:3])
    features, examples = learned(table, classes=("all", "in ", "not", "pai"))
    assert not any(column.monotone for column in examples.columns)
    new = pd.DataFrame({"note": ["all fine", "arrears", "not paid", "late"]})
    assert encode(new, features).argmax(axis=1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("texts", [["?!", "…"], ["one", "two"], [None, None]])
def test_a_column_with_no_repeated_word_teaches_nothing(texts):
    (words,), examples = learned(pd.DataFrame({"note": pd.array(texts, "str"), "outcome": ["good", "bad"]}))
    assert not words.terms
    assert not np.nan_to_num(examples.values).any()


def test_a_stored_model_scores_each_row_alike_alone_or_together_and_only_mlflow_holds_it():
    table = notes().assign(y=lambda table: (table.pop("outcome") == "bad") * 1e6).filter(["note", "y"])
    table.loc[:2, "note"] = [None, "nothing known", "欠款 ARREARS"]
    rows, contract, _ = with_features(table, **WORDS)
    model = linear_model(rows, contract)
    again = FittedModel.from_json(json.loads(json.dumps(model.to_json())))
    alone = [again.predict_one({"note": note}).outputs[0, 0] for note in [None, *rows["note"][1:9]]]
    assert alone == model.score(rows)[:9, 0].tolist()
    assert len(again.score(rows[:0])) == 0
    assert exporter_for("mlflow", model)
    for form in ("sql", "rules", "onnx"):
        with pytest.raises(InputError, match=f'--format {form} cannot hold the words .* in "note"'):
            exporter_for(form, model)


@pytest.mark.slow
def test_words_are_suggested_and_the_advice_works(tmp_path):
    table = notes().assign(noise=np.random.default_rng(0).normal(size=400))
    plain = {"id": None, "ignore": [], "positive": "bad"}
    spec = write_spec(tmp_path, table, plain)
    command_here("init", tmp_path / "loans.csv", "--target", "outcome", "-o", tmp_path / "first.yaml")
    assert "note: {type: text}  # to learn from its words" in (tmp_path / "first.yaml").read_text()
    without = hedgerow.run(spec, no_test=True)
    assert "use: words" in next(one.message for one in without.findings if one.kind == "free_text")

    record = hedgerow.run(write_spec(tmp_path, None, plain | WORDS | {"features": "note"}))
    assert "free_text" not in kinds(record)
    assert record.test.metrics["roc_auc"].value > 0.8
    assert hedgerow.load(spec).predict({"note": "In arrears"}, reasons=1)["reason_1"][0] == "note"
    assert '"arrears"' in command_here("explain", spec).stdout
    assert command_here("reproduce", spec).returncode == 0


@pytest.mark.parametrize(
    ("good", "bad", "gap"),
    [
        ("ข้าว", "ข่าว", " "),
        ("ข้าว", "ข่าว", ""),
        ("😀", "😡", ""),
        ("🇩🇪", "🇩🇰", " "),
        ("عَلِمَ", "عُلِمَ", " "),
        ("好", "坏", ""),
    ],
)
def test_marks_and_emoji_tell_texts_apart(good, bad, gap):
    rng = np.random.default_rng(0)
    filler = rng.choice(["ลูกค้า", "บัญชี", "ธนาคาร", "วันนี้"], (200, 4))
    texts = [gap.join([*row[:2], (good, bad)[at % 2], *row[2:]]) for at, row in enumerate(filler)]
    table = pd.DataFrame({"note": texts, "outcome": ["good", "bad"] * 100})
    (words,), examples = learned(table)
    assert roc_auc_score(examples.target, examples.values[:, 0]) == 1
    (stored,) = read_features(json.loads(json.dumps([words.model_dump(mode="json")])))
    assert stored.encode(table).tolist() == words.encode(table).tolist()
    assert not gap or words.terms[np.argmax(words.weights)] == bad


def test_a_stored_model_cuts_words_as_it_did_when_it_was_fitted():
    stored = {
        "kind": "words",
        "source": "note",
        "terms": ["าว", "ok fine"],
        "rarities": [1, 1],
        "weights": [2, 3],
    }
    (words,) = read_features([stored])
    assert words.encode(pd.DataFrame({"note": ["ข้าว", "ok 😀 fine"]})).tolist() == [2, 3]
    assert "by_unicode" not in learned(notes().replace("paid", "payé", regex=True))[0][0].model_dump()

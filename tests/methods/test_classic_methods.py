"""Rules, counts, embeddings and networks from scratch."""

import gzip
import json
import math
import struct
from dataclasses import replace

import pytest
import torch

from clues_eval import CluesError, Query, TaskInfo, evaluate, load_method
from clues_eval.methods.scratch.word_vectors import read_vectors
from clues_eval.text.words import words_of
from tests.support import cli, example, examples, queries, saved
from tests.support.tasks import TAGGED, TOPICS

MOOD = TaskInfo("mood", "classification", labels=("bad", "good"))
RULES = r"""
rules:
  good: {keywords: [great, well done], patterns: ['\b5/5']}
  bad:
    keywords: [awful]
  person:
    patterns: ['Dr (\w+)']
"""


def labelled(task, *pairs):
    return [example(text, "", label, candidates=task.labels) for text, label in pairs]


def answers(predictor, *texts, question=""):
    found = predictor.predict([Query(text, question) for text in texts])
    return [sorted(getattr(one, "answer", one)) for one in found]


def test_naive_bayes_gives_the_textbooks_figures():
    task = TaskInfo("china", "classification", labels=("c", "j"))
    texts = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]
    predictor = load_method("naive-bayes").fit(task, labelled(task, *zip(texts, "cccj", strict=True)), 0)
    asked = Query("Chinese Chinese Chinese Tokyo Japan", "")
    [joint] = predictor.features.rows([asked]) @ predictor.weights + predictor.bias
    assert list(map(math.exp, predictor.bias)) == pytest.approx([3 / 4, 1 / 4])
    assert [round(math.exp(score), 4) for score in joint] == [0.0003, 0.0001]
    assert predictor.predict([asked])[0].answer == ["c"]


def test_rules_count_whole_words_and_fall_back_on_the_commonest_label(tmp_path):
    method = load_method("rules", file=str(saved(tmp_path / "rules.yaml", RULES)))
    predictor = method.fit(MOOD, labelled(MOOD, ("x", "bad")), 0)
    texts = ["GREAT!", "awful, but well done: 5/5", "greatly", "great and awful"]
    assert answers(predictor, *texts) == [["good"], ["good"], ["bad"], ["bad"]]
    names = TaskInfo("names", "ner", allows_empty=True, max_answers=None, entity_types={"Who?": "person"})
    predictor = method.fit(names, [example("Ann Lee ran", "Who?", "Ann Lee")], 0)
    assert answers(predictor, "Dr Ann Lee met Dr Kim", question="Who?") == [["Ann Lee", "Kim"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("rules:\n  a:\n    patterns:\n      - ok\n      - '('", "line 5: rules.a.patterns.1: not a regular"),
        ("rules:\n  a:\n    keyword: [x]", "line 3: .*Did you mean 'keywords'"),
        ("format: 2\nrules: {}", "newer"),
        ("- a", "at least 'rules'"),
    ],
)
def test_a_bad_file_of_rules_is_refused_by_line(tmp_path, content, message):
    with pytest.raises(CluesError, match=message):
        load_method("rules", file=str(saved(tmp_path / "rules.yaml", content)))


def test_an_edited_file_of_rules_does_not_resume_a_run(tmp_path):
    command = ["run", "rules", "--set", f"file={tmp_path}/r.yaml", "--suite", "starter", "--tasks", "sentiment"]
    for word, code in [("good", 0), ("fine", 2)]:
        saved(tmp_path / "r.yaml", f"rules: {{positive: {{keywords: [{word}]}}}}")
        assert cli(*command, "--out", tmp_path / "run").code == code


@pytest.mark.parametrize("shape", ["sentiment", "inference", "topics"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tfidf", {"classifier": "svm"}),
        ("tfidf", {"classifier": "knn", "neighbours": 1, "analyzer": "char"}),
        *((name, {"learning_rate": 3e-3}) for name in ("cnn", "rnn", "transformer")),
        ("cnn", {"stacked": True}),
    ],
)
def test_a_classifier_fits_its_examples_whatever_is_asked_beside_them(starter, name, settings, shape):
    task, train = (TOPICS, TAGGED) if shape == "topics" else (starter[shape].info, examples(starter[shape])[:5])
    predictor, asked = load_method(name, **settings).fit(task, train, 0), [e.query for e in train]
    together = predictor.predict(asked)
    assert [frozenset(found.answer) for found in together] == [e.answer for e in train]
    for query, found in zip(asked, together, strict=True):
        assert predictor.predict([query])[0].scores == pytest.approx(found.scores, abs=1e-4)
    assert len(predictor.predict([Query("", "", ("",) * len(asked[0].segments))])) == 1


def test_chinese_is_segmented_and_only_its_runs_need_starting_again(tmp_path, starter):
    assert words_of("这家酒店的WiFi很好", segmented=True) == ["这家", "酒店", "的", "wifi", "很", "好"]
    method, chinese = load_method("tfidf"), replace(MOOD, language="zh")
    assert (
        "0 酒店"
        in method.fit(chinese, labelled(MOOD, ("酒店很好", "good"), ("太吵", "bad")), 0).features.state()["terms"]
    )
    evaluate(method, "starter", out=tmp_path, tasks=["sentiment"], shots=[10], splits=[1])
    manifest = json.loads((tmp_path / "run.json").read_text())
    assert (manifest["method"]["settings"], manifest["method"]["identity"]) == ({"analyzer": "word"}, {"version": 1})
    assert (method.version_on(chinese), "method_version" in manifest["tasks"]["sentiment"]) == (2, False)


def test_contrastive_tuning_draws_a_labels_texts_together(tiny, starter):
    task = starter["sentiment"]
    train = examples(task)
    alike = torch.tensor([[a.answer == b.answer for a in train] for b in train])

    def contrast(**settings):
        predictor = load_method("embed", model=tiny("bert"), **settings).fit(task.info, train, 0)
        rows = torch.tensor(predictor.features.rows([e.query for e in train]))
        assert len(predictor.predict(queries(task, 2))) == 2
        return (rows @ rows.T)[alike].mean() - (rows @ rows.T)[~alike].mean()

    assert contrast(contrastive=True) > contrast()


VECTORS = {"Good": [1.0, 0.0], "fine": [0.875, 0.125], "bad": [0.0, 1.0], "café": [0.125, 1.0]}
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items()).encode()
BINARY = b"4 2\n" + b"".join(word.encode() + b" " + struct.pack("<2f", *xy) + b"\n" for word, xy in VECTORS.items())


@pytest.mark.parametrize(
    "content",
    [GLOVE, b"4 2\n" + GLOVE, BINARY, gzip.compress(BINARY, mtime=0), b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n")],
)
def test_each_form_of_vectors_reads_the_same(tmp_path, content):
    found = read_vectors(saved(tmp_path / "vectors", content))
    assert {word: found.table[row].tolist() for word, row in found.rows.items()} == {
        w.lower(): v for w, v in VECTORS.items()
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + b"odd 1\n", "line 5"),
        (GLOVE + b"odd 1 nan", "line 5"),
        (BINARY[:-5], "vector 4 of 4"),
        (b"", "no word"),
    ],
)
def test_damaged_vectors_are_refused(tmp_path, content, message):
    with pytest.raises(CluesError, match=message):
        read_vectors(saved(tmp_path / "vectors", content))


def test_frozen_vectors_carry_over_to_words_that_no_example_has(tmp_path):
    path = saved(tmp_path / "vectors.txt", GLOVE)
    predictor = load_method("cnn", vectors=str(path)).fit(MOOD, labelled(MOOD, ("good", "good"), ("bad", "bad")), 0)
    assert answers(predictor, "fine", "café") == [["good"], ["bad"]]
    assert read_vectors(path).table[1].tolist() == [1, 0]
    assert predictor.facts()["parameters"] - predictor.facts()["trainable_parameters"] == 10

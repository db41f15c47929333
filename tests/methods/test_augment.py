"""EDA, its synonyms, and the command that writes copies."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import CluesError, TaskInfo, augmented, evaluate, load_method
from clues_eval.methods.augment import augmenter
from clues_eval.methods.augment.synonyms import for_language, from_path, synonyms_of
from tests.support import EXAMPLES, cli, example, examples, read_rows, saved

MOOD = TaskInfo("mood", "classification", labels=("bad", "good"))
NAMES = TaskInfo("names", "ner", allows_empty=True, max_answers=None)
TEXT = "Quick dogs don't chase the big red car, and quick cats nap on a big mat"
OFF = dict.fromkeys(["replace", "insert", "swap", "delete"], 0)


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return str(saved(tmp_path_factory.mktemp("own") / "synonyms.txt", "quick, fast\nbig\tlarge\n# a note\n酒店 宾馆\n"))


def copies(task, text, *answer, seed=0, **settings):
    found = augmenter("eda", settings).copies_of(task, [example(text, "?", *answer)], seed)
    return [copy.examples[0].query.context for copy in found]


def test_each_operation_touches_its_share_of_the_words(words):
    original = Counter(TEXT.replace(",", "").lower().split())

    def changes(**rate):
        counts = [
            Counter(t.replace(",", " ").lower().split())
            for t in copies(MOOD, TEXT, "good", **OFF | rate, synonyms=words, copies=200)
        ]
        return [((count - original).total(), (original - count).total()) for count in counts]

    assert (set(changes(replace=0.2)), set(changes(insert=0.2)), set(changes(swap=0.2))) == (
        {(3, 3)},
        {(3, 0)},
        {(0, 0)},
    )
    assert sum(gone for _, gone in changes(delete=0.2)) / 200 == pytest.approx(3, abs=0.4)
    assert TEXT not in copies(MOOD, TEXT, "good", **OFF | {"swap": 0.5})


def test_copies_follow_the_seed_and_use_each_operation(words):
    assert (
        copies(MOOD, TEXT, synonyms=words)
        == copies(MOOD, TEXT, synonyms=words)
        != copies(MOOD, TEXT, synonyms=words, seed=1)
    )
    made = augmenter("eda", {"synonyms": words}).copies_of(MOOD, [example(TEXT, "?", "good")], 0)
    assert sorted(Counter(copy.operation for copy in made).values()) == [2, 2, 2, 3]


PARTS = st.lists(
    st.sampled_from(["quick", "big", " ", " ", ", ", "U.S.", "-", "'s", "酒店", "很好", "42", "é\u0301", "\n"])
)


@given(PARTS, PARTS, PARTS, st.sampled_from(["en", "zh"]))
def test_an_answer_stays_whole_and_no_text_becomes_empty(words, before, answer, after, language):
    answer = "".join(answer).strip() or "7"
    text = f"{''.join(before)} {answer} {''.join(after)}"
    for copy in copies(replace(NAMES, language=language), text, answer, synonyms=words, delete=1):
        assert answer in copy
    assert all(copy.strip() for copy in copies(replace(MOOD, language=language), answer, synonyms=words, delete=1))


def test_chinese_words_are_replaced_whole_from_cilin():
    assert "宾馆" in synonyms_of("旅馆", for_language("zh"))
    for copy in copies(replace(MOOD, language="zh"), "这家旅馆非常干净", **OFF | {"replace": 0.3}):
        assert (" " in copy, sum(word in copy for word in ("这家", "旅馆", "非常", "干净")) >= 3) == (False, True)


def test_english_synonyms_come_from_wordnet():
    try:
        wordnet = for_language("en")
    except CluesError:
        pytest.skip("needs WordNet: on Debian, wordnet-base")
    assert ("automobile" in synonyms_of("Cars", wordnet), synonyms_of("can", wordnet)) == (True, ())


def test_only_the_lines_of_cilin_that_are_marked_as_equal_are_synonyms(tmp_path):
    path = saved(
        tmp_path / "cilin.txt", "Aa01A01= 人物 人士\nAa01B03# 良民 顺民\nAa01C05@ 众学生\n".encode("gb18030") * 9
    )
    assert from_path(path) == {"人物": ("人士",), "人士": ("人物",)}


class Watching:
    def fit(self, task, train, seed):
        self.train = train
        return self

    def predict(self, queries):
        self.queries = queries
        return [[] for _ in queries]

    def facts(self):
        return {"learned_from": len(self.train), "asked": [query.context for query in self.queries]}


def test_the_wrapper_adds_to_the_training_set_alone_and_is_part_of_the_key(words, starter, tmp_path):
    grid, task = {"suite": "starter", "tasks": ["entities"], "shots": [10], "splits": [1]}, starter["entities"]
    run = evaluate(augmented(Watching(), synonyms=words), out=tmp_path, **grid)
    [row] = run.rows
    assert (run.label, row["learned_from"], row["shots_used"]) == ("Watching+eda", 10 * len(examples(task)), 10)
    assert row["asked"] == [item.query.context for item in task.test]
    with pytest.raises(CluesError, match="copies: 9 -> 2"):
        evaluate(augmented(Watching(), synonyms=words, copies=2), out=tmp_path, **grid)


def test_a_wrapped_method_still_skips_the_kinds_that_it_does_not_take(words, tmp_path):
    flags = ["--augment", "eda", "--augment-set", f"synonyms={words}", "--shots", 10, "--splits", 1]
    done = cli("run", "tfidf", "--suite", "starter", *flags, "--out", tmp_path)
    assert (done.code, "Skipping" in done.err, "tfidf+eda" in done.out) == (0, True, True)
    with pytest.raises(CluesError, match="Did you mean 'copies'"):
        augmented(load_method("tfidf"), copie=1)


def test_the_command_writes_copies_that_import_again_and_counts_changed_labels(words, tmp_path):
    flags = ["--kind", "classification", "--set", f"synonyms={words}", "--set", "copies=4", "--classifier", "majority"]
    done = cli("augment", EXAMPLES / "reviews.csv", *flags, "--out", tmp_path / "more.jsonl")
    rows = read_rows(tmp_path / "more.jsonl")
    originals = {row["original"]: row["label"] for row in rows if row["operation"] == "original"}
    assert (len(rows), all(row["label"] == originals[row["original"]] for row in rows)) == (5 * len(originals), True)
    assert f"all: 0.0% (0 of {4 * len(originals)})" in done.err
    assert (
        cli(
            "import", tmp_path / "more.jsonl", "--kind", "classification", "--name", "more", "--out", tmp_path / "s"
        ).code
        == 0
    )
    saved(
        tmp_path / "two.jsonl", "\n".join(json.dumps({"text": t, "label": t[:3]}) for t in ("quick thing", "big thing"))
    )
    saved(tmp_path / "swap.txt", "quick, big")
    flags = ["--kind", "classification", "--set", f"synonyms={tmp_path}/swap.txt", "--classifier", "naive-bayes"]
    said = cli("augment", tmp_path / "two.jsonl", *flags).err
    assert "replace: 100.0%" in said
    assert re.search(r"all: .* of 18\) \[[\d.]+, [\d.]+\]", said)

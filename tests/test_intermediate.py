"""Intermediate training: its data holds no test text, and its models reach the answers."""

import shutil
from collections import Counter

import pytest

from clues_eval import train
from clues_eval.backends.usage import recording_models
from clues_eval.suites.contamination import find_contamination, read_cards, tuning_data
from clues_eval.suites.suite import open_suite
from studies.intermediate import data
from studies.intermediate.__main__ import MODELS
from studies.intermediate.method import Intermediate
from tests.support import SHARED, made_up, write_rows


@pytest.fixture
def downloads():
    if not (SHARED / "intermediate").is_dir():
        pytest.skip("needs the data sets in ../shared/intermediate")
    return SHARED / "intermediate"


def test_rows_that_share_text_with_a_test_item_are_dropped(starter):
    words = starter["reading"].test[0].query.context.split()
    shared, short, near = (" ".join(words[:count]).upper() for count in (9, 3, 5))
    rows = [
        {"premise": "Nothing known here", "hypothesis": f"So they say: {shared} !", "label": "neutral"},
        {"tokens": short.split(), "ner_tags": ["O"] * 3},
        {"text": f"{near} quux quux quux quux", "label": "positive"},
    ]
    assert data.without_test_text(rows, starter.values()) == rows[2:]


def test_a_paragraph_of_the_official_test_sets_is_dropped(downloads, official):
    squad = open_suite("clues", official).task("squad2")
    rows = [{"text": squad.test[7].query.context[40:240], "label": "positive"}, *data.imdb(downloads)[:5]]
    assert data.without_test_text(rows, [squad]) == rows[1:]


def test_the_data_sets_are_read_whole(downloads):
    assert len(data.nli_wiki(downloads)) == 2740
    assert len(data.wikigold(downloads)) == 1696
    assert {row["label"] for row in data.imdb(downloads)} == {"negative", "positive"}


def test_about_half_the_questions_are_spoiled(downloads):
    rows = data.qamr(downloads)
    assert 0.4 < Counter(row["label"] for row in rows)["wrong"] / len(rows) <= 0.5
    assert not [row for row in rows if "-LRB-" in row["premise"]]


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    """The four models, tiny, and with the labels of the real ones."""
    folder = tmp_path_factory.mktemp("intermediate")

    def labelled(make, *labels):
        return [row | {"label": labels[n % len(labels)]} for n, row in enumerate(made_up.rows(make, 24))]

    files = {
        "inference": labelled(made_up.pair, "entailment", "neutral", "contradiction"),
        "names": made_up.rows(made_up.names, 24),
        "answers": labelled(made_up.pair, "right", "wrong"),
        "sentiment": labelled(made_up.single, "negative", "positive"),
    }
    for name, practice in MODELS.items():
        file = write_rows(folder / f"{practice.read.__name__}.jsonl", files[name])
        train(file, practice.kind, tiny("bert"), folder / name, settings={"epochs": 1, "batch_size": 24}, language="en")
    return folder


@pytest.mark.parametrize(
    ("task", "trained"),
    [
        ("sentiment", ["sentiment"]),
        ("inference", ["inference"]),
        ("entities", ["names"]),
        ("reading", ["inference", "answers"]),
    ],
)
def test_each_task_draws_on_its_models(folder, tiny, starter, task, trained):
    task = starter[task]
    examples, queries = [item.example for item in task.train(10, 1)], [item.query for item in task.test[:3]]
    method = Intermediate(model=str(tiny("bert")), without="tuning", folder=str(folder))
    with recording_models() as models:
        predictor = method.fit(task.info, examples, 0)
    assert [name for name in models if name != method.model] == [str(folder / name) for name in trained]
    assert [one.status for one in predictor.predict(queries)] == ["ok"] * 3


def test_the_models_are_flagged_for_outside_data_and_are_not_taken_for_contaminated(folder, monkeypatch):
    monkeypatch.chdir(folder)
    cards = read_cards("starter", MODELS, {})
    assert tuning_data(MODELS, cards)["inference"] == ["nli_wiki.jsonl"]
    for task in ("sst2", "mnli", "conll03", "squad2"):
        assert not find_contamination("clues", task, list(MODELS), cards).known


def test_another_model_is_another_method(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    method = Intermediate(folder=str(tmp_path))
    before = method.identity()
    shutil.copy(tmp_path / "inference/model.safetensors", tmp_path / "sentiment")
    assert method.identity() != before

"""Intermediate training: its data holds no test text, and its models reach the answers."""

import shutil
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

from clues_eval import Query, TaskInfo, train
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.training import Recipe
from clues_eval.backends.usage import recording_models
from clues_eval.methods.stacking.entity_sources import Sentence
from clues_eval.suites.contamination import find_contamination, read_cards, tuning_data
from clues_eval.suites.suite import open_suite
from clues_eval.text.words import word_spans
from studies.intermediate import clozes, data
from studies.intermediate.__main__ import CLOZES, MODELS
from studies.intermediate.method import Intermediate
from studies.intermediate.sources import TrainedTags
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
    """The two models, tiny, and with the labels of the real ones."""
    folder = tmp_path_factory.mktemp("intermediate")

    def labelled(task):
        rows = made_up.rows(made_up.pair if task.kind == "pair" else made_up.single, 12)
        return [row | {"label": task.labels[n % len(task.labels)]} for n, row in enumerate(rows)]

    sets = {read.__name__: (task, labelled(task)) for read, task in CLOZES.items()}
    clozes.tune(Checkpoint.resolve(str(tiny("bert"))), sets, 1, Recipe(epochs=1, batch_size=12), folder / "clozes")
    rows = [*made_up.rows(made_up.names, 23), {"text": "Acme hired nobody.", "label": [[0, 4, "ORG"]]}]
    file = write_rows(folder / "wikigold.jsonl", rows)
    train(file, "ner", tiny("bert"), folder / "names", settings={"epochs": 1, "batch_size": 24}, language="en")
    return folder


def test_the_clozes_change_only_the_top_layers(folder, tiny):
    before, after = (load_file(f"{model}/model.safetensors") for model in (tiny("bert"), folder / "clozes"))
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert {".".join(name.split(".")[:4]) for name in changed} == {"bert.encoder.layer.1"}


@pytest.mark.parametrize(
    ("task", "shots", "trained"),
    [
        ("sentiment", 10, "clozes"),
        ("inference", 10, "clozes"),
        ("entities", 10, "names"),
        ("entities", 0, "names"),
        ("reading", 10, "clozes"),
    ],
)
def test_each_task_draws_on_its_model(folder, tiny, starter, task, shots, trained):
    task = starter[task]
    examples = [item.example for item in task.train(shots, 1)] if shots else []
    method = Intermediate(model=str(tiny("bert")), without="tuning", folder=str(folder))
    with recording_models() as models:
        predictor = method.fit(task.info, examples, 0)
    assert [name for name in models if name != method.model] == [str(folder / trained)]
    assert [one.status for one in predictor.predict([item.query for item in task.test[:3]])] == ["ok"] * 3


@pytest.mark.hub
def test_a_gap_is_also_filled_by_the_likelihood_of_the_whole_sentence(folder, tiny):
    task = TaskInfo("gaps", "mrc", placeholder="@placeholder")
    method = Intermediate(
        model=str(tiny("bert")), folder=str(folder), causal_model="HuggingFaceTB/SmolLM2-135M", causal_revision=None
    )
    query = Query("Oslo beat Rome.", "@placeholder is the capital of Italy.", candidates=("Oslo", "Rome"))
    [(oslo, rome)] = method.fit(task, [], 0).rankers[-1].margins([query])
    assert oslo < rome == 0


def test_the_tags_odds_are_the_taggers_own(folder):
    text = "Ada went to Oslo"
    source = TrainedTags(Checkpoint.resolve(str(folder / "names"), dtype="float32"), ["person"])
    [evidence] = source.read([Sentence(text, word_spans(text))])
    tagged = pipeline("token-classification", str(folder / "names"), ignore_labels=[])(text)
    first_tokens = [one["score"] for one in tagged if not one["word"].startswith("##")]
    assert source.log_probs(evidence).exp().amax(1).tolist() == pytest.approx(first_tokens, abs=1e-3)


def test_the_models_are_flagged_for_outside_data_and_are_not_taken_for_contaminated(folder, monkeypatch):
    monkeypatch.chdir(folder)
    cards = read_cards("starter", MODELS, {})
    assert tuning_data(MODELS, cards) == {"clozes": ["nli_wiki", "qamr", "imdb"], "names": ["wikigold.jsonl"]}
    for task in ("sst2", "mnli", "conll03", "squad2"):
        assert not find_contamination("clues", task, list(MODELS), cards).known


def test_another_model_is_another_method(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    method = Intermediate(folder=str(tmp_path))
    before = method.identity()
    shutil.copy(tmp_path / "names/model.safetensors", tmp_path / "clozes")
    assert method.identity() != before

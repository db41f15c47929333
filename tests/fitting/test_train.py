"""`train`: a folder that transformers loads by itself, with our answers, a card, and a way to resume."""

import json
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from transformers import AutoModelForQuestionAnswering, AutoTokenizer, pipeline

from clues_eval import CluesError, evaluate, fit, load_fitted, load_method, train
from clues_eval.backends import training
from clues_eval.suites.contamination import read_cards, tuning_data
from tests.support import cli, made_up, read_rows, saved, write_rows

QUICK = {"learning_rate": 1e-2, "epochs": 30, "batch_size": 32}
SET = ["--set", "learning_rate=1e-2", "--set", "epochs=30", "--set", "batch_size=32"]


def share_right(found, rows):
    return sum(answer == row["label"] for answer, row in zip(found, rows, strict=True)) / len(rows)


@pytest.fixture(scope="module")
def weather(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weather")
    file = write_rows(folder / "my_[weather].jsonl", made_up.rows(made_up.single, 150))
    done = cli("train", file, "--kind", "classification", "--model", tiny("bert"), *SET, "--out", folder / "model")
    assert done.code == 0, done.err
    assert "held-out texts" in done.out
    return folder / "model"


def test_the_pipeline_gives_our_labels(weather):
    new = made_up.rows(made_up.single, 40, seed=1)
    texts = [row["text"] for row in new]
    ours = list(load_fitted(weather).predict(texts)["prediction"])
    assert share_right(ours, new) > 0.9
    assert [one["label"] for one in pipeline("text-classification", model=str(weather))(texts)] == ours


@pytest.mark.parametrize("base", ["roberta", "gpt2", "nli"])
def test_the_pipeline_gives_our_probabilities_on_pairs(tiny, tmp_path, base):
    result = train(made_up.rows(made_up.pair, 20), "pair", tiny(base), tmp_path / "model", settings={"epochs": 1})
    new = made_up.unlabelled(made_up.pair, 10)
    fitted = result.load()
    labeller = fitted._labeller(new, {})
    queries = [labeller.queries(record)[0] for record in labeller.records()]
    asked = [{"text": row["premise"], "text_pair": row["hypothesis"]} for row in new]
    theirs = pipeline("text-classification", model=str(result.folder), top_k=None, function_to_apply="none")(asked)
    for own, other in zip(fitted._state.predictor.predict(queries), theirs, strict=True):
        assert own.scores == pytest.approx({one["label"]: one["score"] for one in other}, abs=1e-4)


def test_a_model_that_has_the_labels_keeps_their_order(tiny, tmp_path):
    names = {"wet": "entailment", "dry": "neutral", "cold": "contradiction"}
    rows = [row | {"label": names[row["label"]]} for row in made_up.rows(made_up.pair, 20)]
    train(rows, "pair", tiny("nli"), tmp_path / "model", settings={"epochs": 1})
    labels = json.loads((tmp_path / "model/config.json").read_text())["id2label"]
    assert list(labels.values()) == ["contradiction", "neutral", "entailment"]


@pytest.mark.hub
def test_several_labels_a_text(tmp_path):
    rows, new = made_up.rows(made_up.several, 200), made_up.rows(made_up.several, 30, seed=1)
    result = train(rows, "classification", made_up.MINILM, tmp_path / "model", settings=made_up.FOR_MINILM)
    texts = [row["text"] for row in new]
    ours = [sorted(labels) for labels in result.load().predict(texts)["prediction"]]
    theirs = pipeline("text-classification", model=str(result.folder), top_k=None)(texts)
    assert share_right(ours, new) > 0.8
    assert [sorted(one["label"] for one in row if one["score"] > 0.5) for row in theirs] == ours


def assert_the_pipeline_finds_our_names(result, strategy):
    assert f'aggregation_strategy="{strategy}"' in (result.folder / "README.md").read_text()
    texts = [row["text"] for row in made_up.rows(made_up.names, 20, seed=1)] + ["Zorblatt went to Quuxville, Oslo."]
    tagger = pipeline("token-classification", model=str(result.folder), aggregation_strategy=strategy)
    for text, ours in zip(texts, result.load().predict(texts)["prediction"], strict=True):
        theirs = {(one["entity_group"], text[one["start"] : one["end"]].strip()) for one in tagger(text)}
        assert {(tag, name) for tag, some in ours.items() for name in some} == theirs


@pytest.mark.hub
def test_a_tagger_of_whole_words_also_reads_a_long_text(tmp_path):
    rows, settings = made_up.rows(made_up.names, 80), made_up.FOR_MINILM | {"window": 32}
    result = train(rows, "ner", made_up.MINILM, tmp_path / "model", settings=settings)
    assert result.score.metric == "entity-f1"
    assert result.score.mean > 90
    assert_the_pipeline_finds_our_names(result, "first")
    [found] = result.load().predict([f"{' '.join(made_up.FILLERS * 60)} Farid went to Kyoto."])["prediction"]
    assert found == {"PER": ["Farid"], "LOC": ["Kyoto"]}


def test_a_cased_tagger_of_tokens_also_finds_names_in_lower_case(tiny, tmp_path):
    result = train(made_up.rows(made_up.names, 200), "ner", tiny("roberta"), tmp_path / "model", settings=QUICK)
    assert_the_pipeline_finds_our_names(result, "simple")
    found = result.load().predict([row["text"].lower() for row in made_up.rows(made_up.names, 20, seed=1)])
    places = [place for names in found["prediction"] for place in names["LOC"]]
    assert sum(place.title() in made_up.PLACES for place in places) > 14


@pytest.mark.hub
def test_a_reader_is_a_standard_one_and_can_abstain(tmp_path):
    rows = made_up.rows(made_up.questions, 80)
    result = train(rows, "mrc", made_up.MINILM, tmp_path / "model", settings=made_up.FOR_MINILM)
    new = made_up.rows(made_up.questions, 20, seed=1)
    ours = list(result.load().predict(made_up.unlabelled(made_up.questions, 20))["prediction"])
    assert ours == [row["answers"]["text"] for row in new]
    model = AutoModelForQuestionAnswering.from_pretrained(result.folder)
    row = next(row for row in new if row["answers"]["text"])
    inputs = AutoTokenizer.from_pretrained(result.folder)(row["question"], row["context"], return_tensors="pt")
    first = int(model(**inputs).start_logits.argmax())
    assert inputs.token_to_chars(first).start == row["answers"]["answer_start"][0]


@pytest.mark.hub
def test_the_end_of_a_text_beyond_the_window_decides(tmp_path):
    rows = made_up.rows(made_up.single, 60)
    result = train(rows, "classification", made_up.MINILM, tmp_path / "model", settings=made_up.FOR_MINILM)
    preamble = "This message is meant only for the person who is named above. " * 60
    found = result.load().predict([f"{preamble}Later now {word} there north." for word in ("rain", "sun", "ice")])
    assert list(found["prediction"]) == ["wet", "dry", "cold"]


def test_the_card_names_the_model_the_data_and_the_score(weather, tiny):
    card = ModelCard.load(weather / "README.md")
    stored = json.loads((weather / "clues_eval.json").read_text())
    assert card.data.base_model == [tiny("bert")]
    assert card.data.datasets == ["my_[weather].jsonl"]
    assert stored["training_hash"] in card.text
    assert f"Accuracy {stored['score']['mean']:.1f}" in card.text
    assert "my\\_\\[weather\\]" in card.text
    cards = read_cards("starter", [str(weather)], {})
    assert tuning_data([str(weather)], cards) == {str(weather): ["my_[weather].jsonl"]}


@pytest.mark.parametrize("method", ["classic-ft", "prompt-ft", "auto", "embed"])
def test_other_methods_take_the_folder_as_their_model(weather, method):
    settings = {"model": str(weather)} | ({"epochs": 1} if method.endswith("ft") else {})
    fitted = fit(made_up.rows(made_up.single, 12), "classification", method, settings=settings, calibration_folds=0)
    assert set(fitted.predict(["rain here"])["prediction"]) <= set(made_up.WORDS)
    assert fitted.models == [str(weather)]


def test_a_model_for_another_task_is_refused(weather):
    with pytest.raises(CluesError, match="was not trained on"):
        fit(
            [{"text": f"t {n}", "label": "ab"[n % 2]} for n in range(12)],
            "classification",
            load_method("trained", model=str(weather)),
        )
    with pytest.raises(CluesError, match="of kind classification, not ner"):
        evaluate(load_method("trained", model=str(weather)), "starter", tasks=["entities"], shots=[10], splits=[1])


def test_predict_takes_the_folder_after_a_move_and_an_edit_of_its_card(weather, tmp_path):
    moved = shutil.copytree(weather, tmp_path / "moved")
    saved(moved / "README.md", "Mine.")
    rows = saved(tmp_path / "new.csv", "text\nrain here today\nsnow there again\n")
    done = cli("predict", "--load", moved, "--input", rows, "--out", tmp_path / "out.jsonl")
    assert done.code == 0, done.err
    assert [row["prediction"] for row in read_rows(tmp_path / "out.jsonl")] == ["wet", "cold"]
    assert all(0.4 < row["confidence"] < 1 for row in read_rows(tmp_path / "out.jsonl"))


def test_only_the_top_layers_are_tuned_if_so_asked(tiny, tmp_path):
    settings = {"epochs": 1, "layers": 1}
    train(made_up.rows(made_up.single, 20), "classification", tiny("bert"), tmp_path / "model", settings=settings)
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (tiny("bert"), tmp_path / "model"))
    changed = [name for name in before.keys() & after.keys() if not torch.equal(before[name], after[name])]
    assert {".".join(name.split(".")[:4]) for name in changed} == {"bert.encoder.layer.1"}


def test_many_examples_on_few_texts_are_not_trained_on_twice(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("clues_eval.fitting.train._SMALL_FILE", 20)
    rows = [row | {"premise": f"Premise {n % 15}."} for n, row in enumerate(made_up.rows(made_up.pair, 45))]
    assert train(rows, "pair", tiny("bert"), tmp_path / "many", settings={"epochs": 1}).texts == 12
    assert train(rows[:15], "pair", tiny("bert"), tmp_path / "few", settings={"epochs": 1}).texts == 15


def test_numbers_come_back_as_numbers(tiny, tmp_path):
    rows = [row | {"label": list(made_up.WORDS).index(row["label"])} for row in made_up.rows(made_up.single, 20)]
    result = train(rows, "classification", tiny("bert"), tmp_path / "model", settings={"epochs": 1})
    assert result.load().predict(["rain"])["prediction"][0] in (0, 1, 2)


def test_a_stopped_training_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch):
    def run(name):
        train(
            made_up.rows(made_up.single, 40),
            "classification",
            tiny("headless"),
            tmp_path / name,
            settings={"epochs": 3},
        )
        return load_file(tmp_path / name / "model.safetensors")

    whole, steps, step = run("whole"), [], training._Step.__call__

    def counted(self, batch):
        steps.append(batch)
        if len(steps) in (12, 37):  # inside an epoch, of each of the two trainings
            raise KeyboardInterrupt
        return step(self, batch)

    monkeypatch.setattr(training, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training._Step, "__call__", counted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run("resumed")
    resumed = run("resumed")
    assert len(steps) < 55
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


def test_nothing_of_the_users_is_replaced(weather, tiny, tmp_path):
    def refusal(folder, *flags):
        file = write_rows(tmp_path / "rows.jsonl", made_up.rows(made_up.single, 12))
        done = cli("train", file, "--kind", "classification", "--model", tiny("bert"), "--out", folder, *flags)
        assert done.code == 2
        return done.err

    copy = shutil.copytree(weather, tmp_path / "copy")
    saved(copy / "model.onnx", "mine")
    assert "--force" in refusal(copy)
    assert "would lose model.onnx" in refusal(copy, "--force").replace("'", "")
    assert "something other than a trained model" in refusal(tmp_path, "--force")
    assert "bad setting epochs=0" in refusal(tmp_path / "new", "--set", "epochs=0")
    assert not list(tmp_path.glob("new*"))


def test_nested_names_are_refused_and_not_dropped(tiny, tmp_path):
    rows = made_up.rows(made_up.names, 20)
    nested = [row | {"label": [*row["label"], [row["label"][0][0], row["label"][1][1], "TRIP"]]} for row in rows]
    with pytest.raises(CluesError, match="lie inside others"):
        train(nested, "ner", tiny("bert"), tmp_path / "model")
    assert list(tmp_path.iterdir()) == []

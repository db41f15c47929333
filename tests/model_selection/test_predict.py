import csv
import json
import math
import tracemalloc

import openpyxl
import pandas as pd
import pytest

from clues_eval import Prediction, Query, TaskInfo, load_method
from clues_eval.stats.probabilities import confidence
from tests.support import EXAMPLES, cli, example, read_rows, saved, table_text, write_rows

TRAIN = ["--train", EXAMPLES / "reviews.csv", "--kind", "classification"]
RECIPES = ["--train", EXAMPLES / "recipes.conll", "--kind", "ner"]
NEW = [
    ["Id", "Review", "Note"],
    ["007", "Lovely, and\nvery good", "NA"],
    ["2", "", "-5"],
    ["3", "=1+1 broke", "@ann hi"],
]


def test_naive_bayes_gives_the_textbook_figures():
    task = TaskInfo("place", "classification", labels=("c", "j"))
    texts = {
        "Chinese Beijing Chinese": "c",
        "Chinese Chinese Shanghai": "c",
        "Chinese Macao": "c",
        "Tokyo Japan Chinese": "j",
    }
    predictor = load_method("naive-bayes").fit(task, [example(text, "", label) for text, label in texts.items()], 0)
    prior, found = predictor.predict([Query("unseen", ""), Query("Chinese Chinese Chinese Tokyo Japan", "")])
    c, j = 3 / 4 * (3 / 7) ** 3 / 14**2, 1 / 4 * (2 / 9) ** 5
    assert (math.exp(prior.scores["c"]), found.answer) == (pytest.approx(3 / 4), ["c"])
    assert confidence(found, task) == pytest.approx(c / (c + j))


@pytest.mark.parametrize("method", ["naive-bayes", "tfidf", "embed"])
@pytest.mark.parametrize("several", [False, True])
def test_the_linear_methods_fit_empty_single_and_several_labels(method, several):
    task = TaskInfo(
        "t", "classification", labels=("房间", "food", "unseen"), allows_empty=True, max_answers=None if several else 1
    )
    rows = {"房间很大": ["房间"], "tasty soup": ["food"], "hello there": []} | (
        {"房间很大 tasty soup": ["房间", "food"]} if several else {}
    )
    train = [example(text, "", *labels) for text, labels in rows.items()] * 3
    found = load_method(method).fit(task, train, 0).predict([e.query for e in train])
    assert [frozenset(prediction.answer) for prediction in found] == [e.answer for e in train]


def test_the_gazetteer_finds_whole_names_of_the_asked_type():
    train = [example("New York Times", "org", "New York Times"), example("York", "place", "York")]
    predictor = load_method("rules").fit(TaskInfo("t", "ner"), train, 0)
    asked = [("New York Times, Yorkshire", "place"), ("New York Times, Yorkshire", "org"), ("In York.", "place")]
    assert predictor.predict([Query(*pair) for pair in asked]) == [set(), {"New York Times"}, {"York"}]


def test_a_run_skips_the_kinds_that_a_method_does_not_take(tmp_path):
    ran = cli("run", "tfidf", "--suite", "starter", "--shots", 10, "--out", tmp_path)
    assert (ran.code, "entities (ner), reading (mrc)" in ran.err, "sentiment" in ran.out) == (0, True, True)


@pytest.mark.parametrize(
    ("extension", "read"),
    [
        ("csv", lambda path: list(csv.DictReader(path.open(newline="")))),
        ("tsv", lambda path: list(csv.DictReader(path.open(newline=""), delimiter="\t"))),
        ("jsonl", read_rows),
        ("json", lambda path: json.loads(path.read_text())),
        ("parquet", lambda path: pd.read_parquet(path).fillna({"prediction": ""}).to_dict("records")),
        ("xlsx", lambda path: pd.read_excel(path, dtype=str, keep_default_na=False).to_dict("records")),
    ],
)
def test_rows_and_columns_are_kept_in_each_format(tmp_path, extension, read):
    out = tmp_path / f"out.{extension}"
    done = cli("predict", "tfidf", *TRAIN, "--input", saved(tmp_path / "new.csv", table_text(NEW, ";")), "--out", out)
    assert (done.code, "1 rows are left blank (no text); the first is line 4" in done.err) == (0, True)
    rows, expected = read(out), [list(row) for row in NEW[1:]]
    if extension in ("csv", "tsv"):
        expected[2][1] = "'=1+1 broke"
    elif extension == "xlsx":
        assert openpyxl.load_workbook(out).active["B4"].data_type == "s"
    assert list(rows[0]) == [*NEW[0], "prediction", "confidence"]
    assert [[row[name] for name in NEW[0]] for row in rows] == expected
    assert [row["prediction"] in ("positive", "negative") for row in rows] == [True, False, True]
    assert 0.5 <= float(rows[0]["confidence"]) <= 1


def test_without_scores_there_is_no_confidence_and_a_text_file_is_a_text_a_line(tmp_path):
    printed = cli("predict", "majority", *TRAIN, "--input", saved(tmp_path / "new.txt", "One, two\nThree, four\n")).out
    assert [row[:1] + row[2:] for row in csv.reader(printed.splitlines())] == [["text"], ["One, two"], ["Three, four"]]


@pytest.mark.parametrize(
    ("scores", "answer", "declared", "expected"),
    [
        ({"a": 0.7, "b": 0.3}, ["a"], {}, 0.7),
        ({"a": 5 + math.log(3), "b": 5}, ["a"], {}, 0.75),
        ({"a": -math.log(3)}, [], {"allows_empty": True}, 0.75),
        ({"a": 9, "b": -math.log(3)}, ["a"], {"max_answers": None}, 0.75),
    ],
)
def test_confidence_reads_probabilities_and_logits(scores, answer, declared, expected):
    assert confidence(Prediction(answer, scores=scores), TaskInfo("t", "classification", **declared)) == pytest.approx(
        expected
    )


def test_entities_are_written_by_type_or_as_a_column_of_tags(tmp_path):
    new = saved(tmp_path / "new.conll", "Add VB\nolive NN\noil NN\n\nThe DT\nwok NN\n")
    cli("predict", "rules", *RECIPES, "--input", new, "--out", tmp_path / "out.jsonl")
    assert read_rows(tmp_path / "out.jsonl")[0]["prediction"] == {"INGREDIENT": ["olive oil"], "UTENSIL": []}
    cli("predict", "rules", *RECIPES, "--input", new, "--out", tmp_path / "out.conll")
    expected = "Add VB O\nolive NN B-INGREDIENT\noil NN I-INGREDIENT\n\nThe DT O\nwok NN B-UTENSIL\n\n"
    assert (tmp_path / "out.conll").read_text() == expected.replace(" ", "\t")


ADAPTER = """
import json
from clues_eval import Prediction

class Asks:
    def fit(self, task, train, seed):
        self.said = task.description
        return self

    def predict(self, queries):
        return [Prediction([], "refused") if "no" in q.context else [f"{self.said} {q.question}"] for q in queries]

    def save(self, folder):
        (folder / "said.json").write_text(json.dumps(self.said + " (saved)"))

    def load(self, folder):
        self.said = json.loads((folder / "said.json").read_text())
        return self

class Breaks(Asks):
    def predict(self, queries):
        raise RuntimeError("no luck")
"""


def test_a_task_file_words_the_task_and_a_failure_is_left_blank(tmp_path):
    adapter, new = (
        saved(tmp_path / "mine.py", ADAPTER),
        write_rows(tmp_path / "new.jsonl", [{"text": "yes"}, {"text": "no"}]),
    )
    declared = saved(
        tmp_path / "t.yaml", "kind: classification\nlabels: [positive, negative]\ndescription: D\nquestion: Q"
    )
    command = [
        "predict",
        f"{adapter}:Asks",
        *TRAIN,
        "--task-file",
        declared,
        "--input",
        new,
        "--out",
        tmp_path / "out.jsonl",
    ]
    done = cli(*command, "--save", tmp_path / "kept")
    assert (done.code, "(refused); the first is line 2" in done.err) == (1, True)
    assert [row["prediction"] for row in read_rows(tmp_path / "out.jsonl")] == ["D Q", None]
    assert "D (saved) Q" in cli("predict", "--load", tmp_path / "kept", "--input", new).out
    saved(adapter, ADAPTER + "# edited")
    assert "has changed since" in cli("predict", "--load", tmp_path / "kept", "--input", new).err
    saved(declared, "kind: classification\nlabels: [positive, other]")
    assert "its labels lack 'negative'" in cli(*command).err


@pytest.mark.parametrize(
    ("method", "model", "train"),
    [
        *((method, None, TRAIN) for method in ("majority", "naive-bayes", "tfidf")),
        ("embed", "headless", TRAIN),
        ("prompt-ft", "roberta", [*TRAIN, "--set", "epochs=1", "--set", "demonstrations=true"]),
        ("classic-ft", "bert", [*RECIPES, "--set", "epochs=3", "--set", "learning_rate=0.003"]),
        ("classic-ft", "t5", [*TRAIN, "--set", "epochs=1"]),
        ("icl", "gpt2", TRAIN),
    ],
)
def test_a_saved_method_predicts_the_same_and_holds_no_pickle(tmp_path, tiny, method, model, train):
    new = ["--input", EXAMPLES / ("new-recipes.txt" if "ner" in train else "new-reviews.csv")]
    first = cli(
        "predict", method, *train, *(["--model", tiny(model)] if model else []), *new, "--save", tmp_path / "kept"
    )
    again = cli("predict", "--load", tmp_path / "kept", *new)
    assert (first.code, again.code, again.out) == (0, 0, first.out)
    assert {path.suffix for path in (tmp_path / "kept").rglob("*.*")} <= {".json", ".safetensors"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade clues-eval"),
        ({"method": "os:mkdir", "settings": {"path": "made"}}, "not a method's class"),
        ({"method": "kept/method/mine.py:Asks"}, "never run"),
        ({"task": None}, "could not be loaded"),
    ],
)
def test_a_saved_folder_is_only_data(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    cli("predict", "tfidf", *TRAIN, "--save", "kept")
    path = tmp_path / "kept/fitted.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    refused = cli("predict", "--load", "kept", "--input", EXAMPLES / "new-reviews.csv")
    assert (refused.code, message in refused.err, (tmp_path / "made").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("method", "setting", "content"),
    [("rules", "file", "rules: {positive: {keywords: [WORD]}}"), ("cnn", "vectors", "the 1 0\nWORD 0 1\n")],
)
def test_a_saved_method_says_when_its_file_has_changed(tmp_path, method, setting, content):
    file = saved(tmp_path / "words", content)
    assert cli("predict", method, *TRAIN, "--set", f"{setting}={file}", "--save", tmp_path / "kept").code == 0
    load = ["predict", "--load", tmp_path / "kept", "--input", EXAMPLES / "new-reviews.csv"]
    assert "is not as it was" not in cli(*load).err
    saved(file, content.replace("WORD", "good"))
    assert f"{file} is not as it was" in cli(*load).err


def test_nothing_of_the_users_is_lost(tmp_path):
    new, out = saved(tmp_path / "new.csv", table_text(NEW)), saved(tmp_path / "out.csv", "earlier")
    command = ["predict", "tfidf", *TRAIN, "--input", new]
    assert "would overwrite" in cli(*command, "--out", new).err
    assert "something other than a saved method" in cli(*command, "--save", tmp_path).err
    assert [cli(*command, "--save", tmp_path / "kept", *more).code for more in ([], [], ["--force"])] == [0, 2, 0]
    broken = cli("predict", f"{saved(tmp_path / 'mine.py', ADAPTER)}:Breaks", *command[2:], "--out", out)
    assert (broken.code, "no luck" in broken.err) == (1, True)
    saved(new, table_text([*NEW, *[NEW[1]] * 3000, [1, 2, 3, 4]]))
    assert (cli(*command, "--out", out).code, out.read_text()) == (2, "earlier")
    assert "already" in cli(*command[:-1], saved(new, "Review,Prediction\nFine,x\n")).err


def test_memory_does_not_grow_with_the_input(tmp_path):
    def peak(count):
        new = saved(tmp_path / "new.csv", "Review\n" + "".join(f"review number {n}\n" for n in range(count)))
        tracemalloc.start()
        assert cli("predict", "empty", *TRAIN, "--input", new, "--out", tmp_path / "out.csv").code == 0
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)
    assert peak(30_000) < 1.3 * peak(3000)

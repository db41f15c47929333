"""The measures beside S1, against scikit-learn and seqeval; and the words that a method leans on."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from clues_eval import evaluate, load_method
from clues_eval.stats import classes
from tests.support import Oracle, cli, read_rows, saved, write_rows

LABELS = ["a", "b", "c", "d"]
ONE, SOME = st.sampled_from(LABELS), st.frozensets(st.sampled_from(LABELS))


@given(st.lists(st.tuples(ONE, ONE), min_size=1), st.sampled_from([0.5, 1, 2]))
@pytest.mark.filterwarnings("ignore:A single label")
def test_single_labels_match_scikit_learn(rows, beta):
    found, gold = map(list, zip(*rows, strict=True))
    pairs = [(frozenset(a), frozenset(b)) for a, b in rows]
    tallies, matrix = classes.by_label(pairs, LABELS), classes.confusion(pairs, LABELS)
    expected = metrics.precision_recall_fscore_support(gold, found, beta=beta, labels=LABELS, zero_division=0)
    for index, tally in enumerate(tallies.values()):
        assert list(tally.measures(beta).values()) == pytest.approx([100 * some[index] for some in expected[:3]])
    for name, ours in classes.averages(tallies, beta).items():
        theirs = metrics.precision_recall_fscore_support(gold, found, beta=beta, average=name, zero_division=0)
        assert list(ours.values()) == pytest.approx([100 * value for value in theirs[:3]])
    assert [row[:-1] for row in matrix[:-1]] == metrics.confusion_matrix(gold, found, labels=LABELS).tolist()
    steps = ([LABELS.index(label) for label in some] for some in (gold, found))
    assert classes.mean_absolute_error(matrix) == pytest.approx(metrics.mean_absolute_error(*steps))


@given(st.lists(st.tuples(SOME, SOME), min_size=2))
def test_several_labels_match_scikit_learn(pairs):
    found, gold = ([[label in pair[side] for label in LABELS] for pair in pairs] for side in (0, 1))
    micro = classes.averages(classes.by_label(pairs, LABELS), 1)["micro"]["f"]
    assert micro == pytest.approx(100 * metrics.f1_score(gold, found, average="micro", zero_division=0))


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans())))
def test_the_curve_matches_scikit_learn(scored):
    scores, gold = zip(*scored, (3, True), strict=True)
    curve = classes.precision_recall(zip(scores, gold, strict=True))
    precision, recall, _ = metrics.precision_recall_curve(gold, scores)
    assert [value for point in curve for value in point] == pytest.approx(
        [100 * v for pair in zip(recall[-2::-1], precision[-2::-1], strict=True) for v in pair]
    )
    assert classes.average_precision(curve) == pytest.approx(100 * metrics.average_precision_score(gold, scores))


def test_no_answer_is_as_far_off_as_the_worst_label():
    assert classes.mean_absolute_error(classes.confusion([(frozenset(), frozenset("b"))], LABELS)) == 2


class Guessing:
    def fit(self, task, train, seed):
        return self

    def predict(self, queries):
        """Every third word, typed by its number."""
        return [
            [w for w in q.context.split() if int(w[1:]) % 6 == (0 if "per" in q.question.lower() else 3)]
            for q in queries
        ]


def test_entity_scores_match_seqeval(tmp_path):
    from seqeval.metrics import classification_report

    draw = random.Random(0)
    sentences = [{f"w{10 * n + i}": draw.choice(["O", "B-PER", "I-PER", "B-LOC"]) for i in range(8)} for n in range(60)]
    for name, some in (("train", sentences[:30]), ("test", sentences[30:])):
        saved(tmp_path / f"{name}.conll", "\n\n".join("\n".join(map(" ".join, s.items())) for s in some))
    flags = [
        "--kind",
        "ner",
        "--name",
        "t",
        "--test",
        tmp_path / "test.conll",
        "--shots",
        10,
        "--out",
        tmp_path / "suite",
    ]
    assert cli("import", tmp_path / "train.conll", *flags).code == 0
    evaluate(Guessing(), tmp_path / "suite", out=tmp_path / "run", splits=[1])
    [ours] = cli("report", tmp_path / "run", "--format", "json").json()["measures"]
    guessed = [[{0: "B-PER", 3: "B-LOC"}.get(int(word[1:]) % 6, "O") for word in s] for s in sentences[30:]]
    theirs = classification_report([list(s.values()) for s in sentences[30:]], guessed, output_dict=True)
    by_type = {one["name"][:3].upper(): one for one in ours["classes"]} | {
        "micro avg": ours["micro"],
        "macro avg": ours["macro"],
    }
    for name, one in by_type.items():
        assert [one["precision"], one["recall"], one["f"]] == pytest.approx(
            [100 * v for v in list(theirs[name].values())[:3]]
        )
    assert (len(by_type), ours["micro"]["f"] > 0) == (4, True)


def test_a_report_warns_of_an_unpredicted_class_and_draws_a_curve_where_there_are_scores(tmp_path):
    grid = {"suite": "starter", "tasks": ["sentiment", "inference"], "shots": [10], "splits": [1]}
    for name, method in {
        "majority": load_method("majority"),
        "tfidf": load_method("tfidf"),
        "oracle": Oracle(),
    }.items():
        evaluate(method, out=tmp_path / name, **grid)
    printed = cli("report", tmp_path / "majority", "--beta", 2).out
    assert all(part in printed for part in ("Never predicted", "gold by predicted", "F2", "macro average"))
    assert "Never predicted" not in cli("report", tmp_path / "oracle").out
    records = cli(
        "report", tmp_path / "tfidf", tmp_path / "majority", "--format", "json", "--plots", tmp_path / "plots"
    ).json()["measures"]
    assert [(r["run"], r["task"]) for r in records if "precision_recall" in r] == [("tfidf", "sentiment")]
    assert (tmp_path / "plots/precision-recall.png").stat().st_size > 5000


@pytest.mark.parametrize("method", [["naive-bayes"], ["rules", "--set", "file=rules.yaml"]])
def test_deleting_words_shows_the_one_that_decides(tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "rules.yaml", "rules: {good: {keywords: [superb]}}")
    pairs = [("the food was superb", "good"), ("the food was vile", "bad"), ("the wine was vile", "bad")]
    write_rows(tmp_path / "train.jsonl", [{"text": text, "label": label} for text, label in pairs])
    write_rows(tmp_path / "new.jsonl", [{"text": "superb food, truly"}])
    files = ["--train", "train.jsonl", "--input", "new.jsonl", "--out", "out.jsonl"]
    assert cli("predict", *method, "--kind", "classification", *files, "--explain").code == 0
    [row] = read_rows(tmp_path / "out.jsonl")
    assert (row["prediction"], row["leans_on"][0].split()[0]) == ("good", "superb")
    assert not any("truly" in word for word in row["leans_on"])

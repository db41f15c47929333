import random
import shlex

import pytest

from benchmarks.choose_coverage import coverage
from clues_eval.model_selection.choosing import Contest, Standing, Trial, contenders
from clues_eval.model_selection.shortlist import Candidate, shortlist
from tests.support import EXAMPLES, cli, saved, table_text

SLOW = """
import time
from clues_eval import load_method

class Slow:
    def fit(self, task, train, seed):
        time.sleep(0.2)
        return load_method("tfidf").fit(task, train, seed)

class Broken:
    def fit(self, task, train, seed):
        raise RuntimeError("no luck")
"""


def rows(tmp_path, signal):
    draw = random.Random(0)
    texts = [" ".join(draw.choices(["one", "two", "three", "four", "five", "six", "seven"], k=5)) for _ in range(30)]
    labelled = [[f"{text} {('rain', 'sun')[n % 2] * signal}", ("wet", "dry")[n % 2]] for n, text in enumerate(texts)]
    return saved(tmp_path / "my rows.csv", table_text([["said", "weather"], *labelled]))


def choose(path, methods, *flags):
    return cli("choose", path, "--kind", "classification", "--methods", methods, *flags)


@pytest.mark.parametrize("scenario", [(30, 0.6, 3), (30, 2, 3), (30, 1.2, 1)])
def test_the_corrected_interval_covers_and_seldom_finds_a_false_winner(scenario):
    found = coverage(500, 0, *scenario)
    assert found["ours"] >= 93
    assert found["false_verdicts"] <= 5
    assert found["plain_t"] < found["ours"]


def test_a_clear_winner_is_recommended_with_a_command_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--set", "alpha=0.5", "--label", "weather", "--format", "json"]
    found = choose(rows(tmp_path, signal=True), "majority,naive-bayes", *flags).json()
    assert [(row["method"], row["verdict"]) for row in found["methods"]] == [
        ("naive-bayes", "best"),
        ("majority", "worse"),
    ]
    assert found["methods"][0]["low"] < 95
    assert (found["recommended"], found["cannot_tell"], "alpha=0.5" in found["command"]) == ("naive-bayes", False, True)
    saved(tmp_path / "NEW_FILE", "so much rain\n")
    assert cli(*shlex.split(found["command"])[1:]).code == 0
    assert "so much rain,wet," in (tmp_path / "labelled.csv").read_text()


def test_on_noise_it_cannot_tell(tmp_path):
    shown = choose(rows(tmp_path, signal=False), "majority,naive-bayes,tfidf").out
    assert ("cannot tell which is best" in shown, "worse" in shown, "clues-eval predict" in shown) == (
        True,
        False,
        True,
    )


def test_a_tie_goes_to_the_cheapest_and_a_broken_method_does_not_stop_the_others(tmp_path):
    file = saved(tmp_path / "mine.py", SLOW)
    done = choose(rows(tmp_path, signal=True), f"{file}:Slow,{file}:Broken,tfidf", "--repeats", 1)
    said = " ".join(done.out.split())  # where a note wraps depends on the adapter's path
    assert (done.code, "Recommended: tfidf, the cheapest" in said, "no luck" in said) == (1, True, True)


def test_a_method_that_does_not_fit_the_time_limit_is_left_out(tmp_path):
    file = saved(tmp_path / "mine.py", SLOW.replace("0.2", "1.5"))
    found = choose(rows(tmp_path, signal=True), f"majority,{file}:Slow", "--minutes", 0.02, "--format", "json").json()
    assert ([row["method"] for row in found["methods"]], list(found["left_out"])) == (["majority"], [f"{file}:Slow"])


def test_a_cheap_method_that_scored_below_a_beaten_one_is_not_recommended():
    ranked = [("dear", 9.0, 1.0), ("fair", 1.0, 0.3), ("beaten", 0.0, 0.01), ("noisy", 0.0, 0.08)]
    standings = [Standing(Trial(Candidate(name, {}), None, seconds=[cost]), None, p) for name, cost, p in ranked]
    assert [standing.trial.candidate.method for standing in contenders(standings)] == ["fair", "dear"]


def test_folds_are_stratified_and_keep_a_context_together(starter):
    labels = Contest(starter["inference"].info, starter["inference"].test, "", 4, 2, 0)
    for assigned in labels.folds:
        for fold in range(4):
            held = [item.gold for item, number in zip(labels.items, assigned, strict=True) if number == fold]
            assert sorted(map(held.count, set(held))) == [3, 3, 4]
    assert labels.folds[0] != labels.folds[1]
    names = Contest(starter["entities"].info, starter["entities"].test, "", 5, 1, 0)
    assert len({(item.query.context, fold) for item, fold in zip(names.items, names.folds[0], strict=True)}) == 14


def test_each_kind_has_a_shortlist_and_a_model_goes_to_the_methods_that_take_one(starter):
    for task in starter.values():
        floor, *others = shortlist(task.info, None, {"model": "mine"})
        assert (floor.reference, floor.settings, others[-1].settings) == (True, {}, {"model": "mine"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["rules"], "does not take a task of kind"),
        (["tfidf", "--model", "x"], "has the setting 'model'"),
        (["nope"], "unknown method"),
    ],
)
def test_a_bad_call_is_refused_before_any_fit(flags, message):
    refused = choose(EXAMPLES / "reviews.csv", *flags)
    assert (refused.code, message in refused.err) == (2, True)

import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import clues_eval
from benchmarks.coverage import coverage
from clues_eval import evaluate, load_method
from clues_eval.stats.interval import estimate, holm
from tests.support import ROOT, Oracle, cli

tables = arrays(
    float, st.tuples(st.integers(1, 5), st.integers(1, 12)), elements=st.sampled_from([0, 40, 200 / 3, 100])
)


@pytest.mark.parametrize("scenario", [(210, 1, 0.05, 2.0, False), (200, 3, 0.4, 1.0, False), (210, 1, 0.15, 1.0, True)])
def test_the_interval_covers_where_naive_ones_do_not(scenario):
    found = coverage(1000, 0, *scenario)
    assert 93 <= found["ours"] <= 97
    assert min(found["splits_only"], found["items_only"]) < 90


def test_the_estimate_follows_the_analysis_of_variance():
    scores = np.random.default_rng(0).normal(size=(5, 30)) + np.arange(5)[:, None] + np.arange(30) / 5
    split = 30 * scores.mean(1).var(ddof=1)
    item = 5 * scores.mean(0).var(ddof=1)
    residual = (scores.var() * 150 - 4 * split - 29 * item) / (4 * 29)
    found = estimate(scores, range(30))
    assert found.variance == pytest.approx((split + item - residual) / 150)
    assert found.df == pytest.approx((split + item - residual) ** 2 / (split**2 / 4 + item**2 / 29 + residual**2 / 116))


def test_one_split_gives_the_t_test_over_items():
    scores = np.random.default_rng(0).normal(0.3, size=(1, 40))
    found, expected = estimate(scores, range(40)), stats.ttest_1samp(scores[0], 0)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval(-100, 100) == pytest.approx(tuple(expected.confidence_interval()))


@given(tables)
def test_any_table_gives_a_finite_interval_around_its_mean(scores):
    found = estimate(scores, range(scores.shape[1]))
    low, high = found.interval()
    assert 0 <= low <= found.mean <= high <= 100
    assert 0 <= found.p <= 1


@given(tables)
def test_copies_of_an_item_in_one_cluster_add_no_certainty(scores):
    items = np.arange(scores.shape[1])
    copied = estimate(scores.repeat(3, axis=1), items.repeat(3))
    assert copied.interval() == pytest.approx(estimate(scores, items).interval())


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_lies_between_no_correction_and_bonferroni(values):
    assert all(p <= adjusted <= min(1, len(values) * p) for p, adjusted in zip(values, holm(values), strict=True))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    grid = {"suite": "starter", "tasks": ["sentiment", "entities"], "shots": [10, 30]}
    evaluate(Oracle(accuracy=0.9), out=root / "good", **grid)
    evaluate(Oracle(accuracy=0.89), out=root / "alike", **grid)
    evaluate(Oracle(accuracy=0.4), out=root / "poor", seeds=[0, 1, 2], **grid)
    evaluate(Oracle(), out=root / "perfect", splits=[2], **grid)
    evaluate(load_method("empty"), out=root / "empty", **grid)
    return root


def test_the_summary_has_the_official_deviation_and_averages_seeds_first(runs):
    report = cli("report", runs / "poor", "--format", "json").json()
    cells = clues_eval.load_run(runs / "poor").to_frame()
    for row in report["summary"]:
        by_split = cells[(cells.task == row["task"]) & (cells.shots == row["shots"])].groupby("split").s1.mean()
        assert (row["mean"], row["std"]) == pytest.approx((by_split.mean(), by_split.std(ddof=1)))
        assert row["low"] < row["mean"] < row["high"]
    parts = [row for row in report["summary"] if row["shots"] == 10]
    assert report["aggregate"][0]["std"] == pytest.approx(math.hypot(*(row["std"] for row in parts)))
    assert list(clues_eval.summary(runs / "poor")["mean"][:4]) == [row["mean"] for row in report["summary"]]


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("good", "poor", "better"),
        ("poor", "good", "worse"),
        ("good", "alike", "cannot tell"),
        ("good", "good", "cannot tell"),
    ],
)
def test_compare_says_it_in_words(runs, a, b, verdict):
    rows = cli("compare", runs / a, runs / b, "--format", "json").json()["rows"]
    means = [clues_eval.summary(runs / name)["mean"][:4] for name in (a, b)]
    assert [row["difference"] for row in rows] == pytest.approx(list(means[0] - means[1]))
    assert [row["p"] for row in rows] == holm([row["p_uncorrected"] for row in rows])
    assert cli("compare", runs / a, runs / b).out.count(verdict) == 4 + 2  # with the averages
    assert list(clues_eval.compare(runs / a, runs / b).verdict) == [verdict] * 4


def test_compare_tests_the_average_apart_from_the_tasks(runs):
    found = cli("compare", runs / "good", runs / "poor", "--format", "json").json()
    mean = found["aggregate"][0]
    rows = [row for row in found["rows"] if row["shots"] == mean["shots"]]
    assert mean["difference"] == pytest.approx(np.mean([row["difference"] for row in rows]))
    assert mean["high"] - mean["low"] < min(row["high"] - row["low"] for row in rows)


def test_compare_refuses_runs_on_different_data(runs, tmp_path):
    home = shutil.copytree(ROOT / "splits/starter/sentiment", tmp_path / "suite/sentiment")
    (home / "test.jsonl").write_text((home / "test.jsonl").read_text().replace(" the ", " a ", 1))
    evaluate(load_method("empty"), home.parent, out=tmp_path / "changed")
    evaluate(load_method("empty"), "starter", tasks=["reading"], out=tmp_path / "other")
    for name in ("changed", "other"):
        refused = cli("compare", runs / "good", tmp_path / name)
        assert (refused.code, refused.out, "different data" in refused.err) == (2, "", True)


def test_constant_scores_one_split_and_missing_cells_give_no_nan(runs, tmp_path):
    holed = shutil.copytree(runs / "poor", tmp_path / "holed")
    for path in [*holed.glob("entities/*split[1-4]*.json"), *holed.glob("sentiment/*split1-seed[01]*.json")]:
        path.unlink()
    for run in (runs / "empty", runs / "perfect", holed):
        for command in (["report", run], ["variance", run, runs / "good"], ["compare", run, runs / "empty"]):
            assert json.loads(cli(*command, "--format", "json").out, parse_constant=pytest.fail)
            assert "nan" not in cli(*command).out.lower().replace(str(tmp_path), "")
        assert "NaN" not in clues_eval.variance(run).components.to_string()
    perfect = cli("report", runs / "perfect", "--format", "json").json()["summary"][0]
    assert [perfect[key] for key in ("mean", "std", "low", "high", "partial")] == [100, None, 100, 100, True]
    assert "100.0 §" in cli("report", runs / "perfect").out

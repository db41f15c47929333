"""The interval, the paired test and Holm's correction, in theory and in simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from benchmarks.coverage import TASKS, coverage, metric_coverage
from clues_eval.stats.interval import estimate, holm
from clues_eval.stats.paired import paired_estimate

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


@pytest.mark.parametrize(
    ("task", "splits", "spread", "paired"),
    [
        ("macro-f1, 1076 items, 64 classes", 1, 0.0, False),
        ("macro-f1, 277 items, 3 uneven classes", 1, 0.0, True),
        ("mcc, 210 items, 2 classes", 5, 0.3, False),
        ("entity-f1, 200 x 3 items", 5, 0.05, False),
    ],
)
def test_the_interval_covers_for_metrics_that_are_no_mean_over_items(task, splits, spread, paired):
    assert 93 <= metric_coverage(1000, 0, TASKS[task], splits, spread, paired) <= 97


def test_unequal_numbers_of_seeds_on_one_split_give_few_false_verdicts_and_a_symmetric_test():
    random, p_values = np.random.default_rng(0), []
    for _ in range(500):
        a, b = (random.normal(size=(seeds, 1)) + random.normal(size=(seeds, 20)) for seeds in (5, 3))
        p_values.append(paired_estimate(a, b, range(20)).p)
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.07
    assert paired_estimate(b, a, range(20)).p == pytest.approx(p_values[-1])

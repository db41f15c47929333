import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import Prediction, s1
from clues_eval.metrics import item_s1, normalized_s1, strict_s1

sets = st.frozensets(st.sampled_from("abcdef"))


def test_the_worked_example_scores_35():
    predicted, gold = [["a", "b"], [], ["c"], ["d", "e"]], [["b", "c", "d"], [], [], ["f", "g"]]
    assert sum(map(s1, predicted, gold)) / 4 == pytest.approx(0.35)


@given(sets, sets)
def test_s1_is_the_harmonic_mean_of_precision_and_recall(predicted, gold):
    hits = len(predicted & gold)
    expected = 2 / (len(predicted) / hits + len(gold) / hits) if hits else float(predicted == gold)
    assert s1(predicted, gold) == s1(gold, predicted) == pytest.approx(expected)
    assert s1([*predicted, *predicted, ""], gold) == s1(predicted, gold)


def test_strings_are_compared_exactly():
    assert s1(["Paris"], ["paris"]) == s1(["Paris "], ["Paris"]) == s1([" "], []) == 0
    assert s1([""], []) == 1


def test_a_bare_string_is_not_a_set_of_letters():
    with pytest.raises(TypeError, match="bare string"):
        s1("ab", ["a", "b"])


@pytest.mark.parametrize("status", ["unparsed", "refused", "truncated"])
@pytest.mark.parametrize("metric", [item_s1, strict_s1, normalized_s1])
def test_a_failure_scores_nothing_even_where_the_gold_is_empty(metric, status):
    assert metric(Prediction([], status), [frozenset()]) == 0


def test_the_three_readings_of_alternatives():
    gold = [frozenset({"the Nile"}), frozenset({"Nile"})]
    assert item_s1(Prediction(["Nile"]), gold) == 1
    assert strict_s1(Prediction(["Nile"]), gold) == pytest.approx(2 / 3)
    assert (item_s1(Prediction(["A nile."]), gold), normalized_s1(Prediction(["A nile."]), gold)) == (0, 1)
    assert normalized_s1(Prediction(["the"]), [frozenset()]) == 0

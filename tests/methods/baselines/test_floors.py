"""The trivial baselines."""

from clues_eval import Query, TaskInfo, load_method
from tests.support import example, examples, queries
from tests.support.tasks import GAPS


def test_majority_is_the_commonest_training_answer_to_the_same_question():
    train = [example("a", "x?", "a"), example("a b", "x?", "a"), example("c", "x?"), example("d", "y?")]
    predictor = load_method("majority").fit(TaskInfo("t", "ner"), train, 0)
    assert predictor.predict([Query("e", "x?"), Query("e", "y?"), GAPS[0].query]) == [{"a"}, set(), ["Ann"]]


def test_random_differs_by_split_and_seed(starter):
    task = starter["inference"]
    draws = [
        load_method("random").fit(task.info, examples(task, 10, split), seed).predict(queries(task))
        for split, seed in [(1, 0), (1, 0), (2, 0), (1, 1)]
    ]
    assert draws[0] == draws[1]
    assert draws[0] not in draws[2:]
    assert {label for [label] in draws[0]} == set(task.info.labels)


def test_majority_falls_back_on_all_questions_and_then_on_the_first_label():
    task, asked = TaskInfo("t", "classification", labels=("a", "b")), [Query("e", "new?")]
    train = [example("c", "x?", "a"), example("d", "y?", "b"), example("e", "z?", "b")]
    answers = [load_method("majority").fit(task, some, 0).predict(asked)[0] for some in (train, [])]
    assert list(map(list, answers)) == [["b"], ["a"]]

"""`auto` on every shape of task, and the parts that it is made of."""

import itertools
import json
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import CluesError, Query, TaskInfo, load_method, s1
from clues_eval.backends import cache as memory
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.auto.expected import best_set
from clues_eval.methods.auto.looks import Backbone
from clues_eval.methods.auto.passages import asking_of, passage_of
from clues_eval.methods.auto.span_scores import Block, SpanScorer, Words
from clues_eval.protocol import Template
from clues_eval.text.templates import fluent, render
from tests.support import EXAMPLES, cli, example, examples, queries
from tests.support.tasks import GAP, GAPS, TAGGED, TOPICS
from tests.support.tiny_models import ROBERTA

NAMES = TaskInfo(
    "names", "ner", allows_empty=True, max_answers=None, entity_types={"Who?": "person", "Where?": "place"}
)
READING = TaskInfo("reading", "mrc", allows_empty=True)


def answers(predictor, asked):
    return [frozenset(prediction.answer) for prediction in predictor.predict(asked)]


def tagged(sentence, who=(), where=()):
    return [example(sentence, "Who?", *who), example(sentence, "Where?", *where)]


@pytest.mark.parametrize("kind", ["sentiment", "entities"])
def test_a_pretrained_model_is_well_above_the_floor_with_ten_examples(starter, kind):
    task = starter[kind]
    found = answers(load_method("auto", model=ROBERTA).fit(task.info, examples(task, 10, 3), 0), queries(task))
    scores = [100 * s1(answer, item.gold[0]) for answer, item in zip(found, task.test, strict=True)]
    assert sum(scores) / len(scores) > task.floor.score + 20


def test_a_pretrained_model_fills_a_gap_and_finds_a_label_that_no_example_has():
    method = load_method("auto", model=ROBERTA)
    passage, names = "Ann Lee flew to Oslo with Bob Ray. Later Lee wrote a book.", ("Ann Lee", "Oslo", "Bob Ray", "Lee")
    asked = Query(passage, "The author of the book, Ms @placeholder, was proud of it.", candidates=names)
    assert answers(method.fit(GAP, [], 0), [asked]) == [{"Ann Lee"}]
    task = TaskInfo("intents", "classification", labels=("lost_card", "exchange_rate", "close_account"))
    train = [example("My card is gone", "", "lost_card", candidates=task.labels)]
    asked = Query("How many euros do I get for a dollar?", "", candidates=task.labels)
    assert answers(method.fit(task, train, 0), [asked]) == [{"exchange_rate"}]


@pytest.mark.parametrize("name", ["bert", "deberta"])
@pytest.mark.parametrize("kind", ["sentiment", "inference", "entities", "reading", "gap", "topics", "spans"])
def test_each_shape_of_task_gets_answers_of_its_shape(tiny, starter, name, kind):
    special = {"gap": (GAP, GAPS), "topics": (TOPICS, TAGGED)}
    special["spans"] = replace(READING, max_answers=None, allows_empty=False), examples(starter["reading"])[:4]
    task, train = special.get(kind) or (starter[kind].info, examples(starter[kind])[:9])
    predictor = load_method("auto", model=tiny(name)).fit(replace(task, templates=(), label_words={}), train, 0)
    found = answers(predictor, [e.query for e in train])
    assert any(found)
    for answer, query in zip(found, (e.query for e in train), strict=True):
        assert all(span in (query.candidates or query.context) for span in answer)
        assert (1 - task.allows_empty) <= len(answer) <= (task.max_answers or 99)
    assert 0 < predictor.facts()["trainable_parameters"] < predictor.facts()["parameters"]


def test_a_name_at_the_end_of_a_long_text_is_found_and_cut_from_it(tiny):
    filler = "the rain fell and " * 20
    people = ["Zoë", "Ann", "Bob", "Carl", "Dina", "Emil"]
    train = [e for n, name in enumerate(people) for e in tagged(f"{filler[: 18 * n]}we met {name} today", who=[name])]
    predictor = load_method("auto", model=tiny("roberta"), window=32).fit(NAMES, train, 0)
    assert answers(predictor, [Query(f"{filler}we  met Zoë today", "Who?"), Query(" ", "Who?")]) == [{"Zoë"}, set()]
    assert predictor.facts()["items_cut"] == 1


@pytest.mark.parametrize("context", ["", "<mask> </s> [MASK] {x}", "差评，太吵了", "😀", "word " * 700])
def test_odd_texts_stay_text(tiny, starter, context):
    method = load_method("auto", model=tiny("roberta"), without="tuning", window=128)
    for task, train in [(GAP, GAPS), (TOPICS, TAGGED), *((t.info, examples(t)[:3]) for t in starter.values())]:
        asked = replace(train[0].query, context=context, segments=(context,) * len(train[0].query.segments))
        [answer] = answers(method.fit(task, train, 0), [asked])
        assert all(span in (asked.candidates or context) for span in answer)


def test_an_answer_that_is_not_in_its_text_is_counted_and_not_taught(tiny):
    method = load_method("auto", model=tiny("bert"))
    train = [*tagged("Ann ran", who=["Ann"]), *tagged("Bob ran", who=["Robert"])]
    assert method.fit(NAMES, train, 0).facts()["examples_skipped"] == 2
    assert method.fit(READING, train[::2], 0).facts()["examples_skipped"] == 1
    with pytest.raises(ValueError, match="nothing to learn from"):
        method.fit(NAMES, train[2:], 0)


def test_it_abstains_only_if_some_examples_have_no_answer(tiny, starter):
    train = [e for e in examples(starter["reading"], 30) if e.answer][:8]
    method, asked = load_method("auto", model=tiny("bert")), queries(starter["reading"], 8)
    assert all(answers(method.fit(READING, train, 0), asked))
    mostly_none = [train[0], *(replace(e, answer=frozenset()) for e in train[1:])]
    assert sum(map(bool, answers(method.fit(READING, mostly_none, 0), asked))) <= 2


@pytest.mark.parametrize("kind", ["inference", "entities", "reading"])
def test_what_other_cells_left_in_memory_changes_nothing(tiny, starter, kind):
    task, method = starter[kind], load_method("auto", model=tiny("bert"))
    memory.forget()
    alone = method.fit(task.info, examples(task), 0).predict(queries(task, 6))
    method.fit(task.info, examples(task, 10, 2), 0).predict(queries(task, 9)[::-1])
    assert method.fit(task.info, examples(task), 0).predict(queries(task, 6)) == alone


def test_a_model_without_a_mask_and_an_unknown_part_are_refused(tiny):
    with pytest.raises(CluesError, match="not a masked language model"):
        load_method("auto", model=tiny("gpt2")).fit(GAP, GAPS, 0)
    with pytest.raises(CluesError, match="'tuning'"):
        load_method("auto", without="luck")


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_further_branches_leave_the_first_as_it_is_alone(tiny, name):
    backbone = Backbone(Checkpoint.resolve(tiny(name), None, "cpu", "auto"), None)
    text = passage_of(backbone, GAPS[0].query.context).views[0].window[1:]
    one, two = (asking_of(backbone, GAP, e.query) for e in GAPS)
    alone, branched = backbone.look(text, [one]), backbone.look(text, [one, two, one])
    torch.testing.assert_close(branched.states, alone.states)
    torch.testing.assert_close(branched.gaps[:, [0, 2]], alone.gaps[:, [0, 0]])
    assert not torch.allclose(branched.gaps[:, 1], branched.gaps[:, 0], atol=1e-3)


def test_span_probabilities_are_those_of_counting_every_segmentation():
    rows = torch.randn(4, 3, generator=torch.Generator().manual_seed(0))
    words = Words([Block(rows)], [Block(rows)], [Block(rows)])
    scorer = SpanScorer([words], [[(0, 1), (3, 3)]], single=False)
    scores = scorer._scores(scorer._rows(words), [4], scorer.weights)[0]
    spans = [(first, last) for first in range(4) for last in range(first, 4)]
    sets = [some for size in range(5) for some in itertools.combinations(spans, size)]
    sets = [some for some in sets if all(a[1] < b[0] for a, b in itertools.pairwise(some))]
    weights = {some: math.exp(sum(scores[first, last - first] for first, last in some)) for some in sets}
    for first, last in spans:
        expected = sum(weight for some, weight in weights.items() if (first, last) in some) / sum(weights.values())
        assert float(scorer(words)[first, last - first]) == pytest.approx(expected, abs=1e-5)


@given(st.lists(st.floats(0.01, 0.99), max_size=4))
def test_the_chosen_set_has_about_the_highest_expected_s1(chances):
    worlds = list(itertools.product([False, True], repeat=len(chances)))
    sets = [{str(index) for index, there in enumerate(world) if there} for world in worlds]
    odds = [math.prod(p if there else 1 - p for p, there in zip(chances, world, strict=True)) for world in worlds]

    def expected(answer):
        return sum(chance * s1(answer, gold) for chance, gold in zip(odds, sets, strict=True))

    chosen = best_set({(n, n): chance for n, chance in enumerate(chances)}, lambda first, _: str(first), NAMES)
    assert expected(chosen) >= max(map(expected, sets)) - 0.05


def test_two_readings_of_one_name_add_up_against_the_empty_set():
    assert best_set({(0, 0): 0.4, (0, 1): 0.35}, lambda first, last: "AB"[first : last + 1], NAMES) == {"A"}


@pytest.mark.parametrize(
    ("template", "segments", "expected"),
    [
        ("{first}? {mask}, {second}", ("It rains .", "The road is wet."), "It rains? , the road is wet."),
        ("{first}? {mask}, {second}", ("Hi", "I agree."), "Hi? , I agree."),
        ("{first}, {second} {mask}", ("...", "NASA flew"), "..., NASA flew "),
        ("{context} It was {mask}.", ("so dull",), "so dull. It was ."),
        ("{context} It was {mask}.", ("So dull!",), "So dull! It was ."),
    ],
)
def test_the_seams_of_a_cloze_are_mended(template, segments, expected):
    task = TaskInfo("t", "pair", templates=[Template("default", template)])
    pieces = fluent(render(task, Query(segments[0], "", segments), "cloze"))
    assert "".join(piece.text for piece in pieces) == expected


@pytest.mark.parametrize("kind", ["sentiment", "entities", "reading"])
def test_a_lower_precision_works_and_is_recorded(tiny, starter, kind):
    task = starter[kind]
    predictor = load_method("auto", model=tiny("bert"), dtype="bfloat16").fit(task.info, examples(task)[:6], 0)
    assert (len(predictor.predict(queries(task, 2))), predictor.facts()["dtype"]) == (2, "bfloat16")


def test_predict_uses_auto_unless_told_otherwise_and_can_save_it(tiny, tmp_path):
    files = ["--input", EXAMPLES / "reviews.csv"]
    fitted = cli(
        "predict",
        "--train",
        files[1],
        "--kind",
        "classification",
        "--model",
        tiny("bert"),
        *files,
        "--save",
        tmp_path / "m",
    )
    assert (fitted.code, json.loads((tmp_path / "m/fitted.json").read_text())["method"]) == (0, "auto")
    assert cli("predict", "--load", tmp_path / "m", *files).out == fitted.out

from dataclasses import replace

import pytest

from clues_eval import CluesError, Query, TaskInfo, evaluate, load_method, s1
from tests.support import example, examples, queries
from tests.support.tasks import GAP, GAPS, TAGGED, TOPICS
from tests.support.tiny_models import BERT, GPT2


@pytest.mark.parametrize("kind", ["inference", "entities", "reading", "gap", "topics"])
@pytest.mark.parametrize(
    ("method", "name"),
    [
        *(("classic-ft", name) for name in ("bert", "roberta", "deberta", "t5")),
        *(("prompt-ft", name) for name in ("bert", "deberta")),
    ],
)
def test_fine_tuning_fits_its_examples(tiny, starter, method, name, kind):
    special = {"gap": (GAP, GAPS), "topics": (TOPICS, TAGGED)}
    task, train = special.get(kind) or (starter[kind].info, examples(starter[kind])[:4])
    settings = {"learning_rate": 3e-3, "epochs": 300, "stop_loss": 0.03}
    predictor = load_method(method, model=tiny(name), **settings).fit(task, train, 0)
    found = predictor.predict([e.query for e in train])
    assert [frozenset(prediction.answer) for prediction in found] == [e.answer for e in train]
    assert predictor.facts()["trainable_parameters"] == predictor.facts()["parameters"]


def test_the_authors_recipe_takes_six_steps_on_thirty_examples(tiny, starter):
    task = starter["sentiment"]
    predictor = load_method("classic-ft", model=tiny("bert"), recipe="clues").fit(task.info, examples(task, 30), 0)
    assert predictor.facts()["steps"] == 6


def test_demonstrations_show_one_example_of_each_label_and_never_the_query(tiny, starter):
    task = starter["sentiment"]
    train = examples(task)
    predictor = load_method("prompt-ft", model=tiny("roberta"), demonstrations=True, epochs=1).fit(task.info, train, 0)
    for query in (e.query for e in train):
        text = predictor.tokenizer.pretrained.decode([token.id for token in predictor._windows(query, 1)[0]])
        counts = [text.count(part) for part in ("<mask>", "It was terrible.", "It was great.", query.context)]
        assert counts == [1, 1, 1, 1]


@pytest.mark.parametrize("method", ["classic-ft", "prompt-ft"])
def test_a_cell_is_the_same_alone_or_after_others_and_its_seed_matters(tiny, tmp_path, method):
    def predictions(out, **grid):
        run = evaluate(
            load_method(method, model=tiny("bert"), epochs=1), "starter", out=tmp_path / out, shots=[10], **grid
        )
        rows = [row for row in run.rows if (row["task"], row["split"]) == ("sentiment", 2)]
        return [(tmp_path / row["predictions"]).read_text() for row in rows]

    [alone] = predictions("alone", tasks=["sentiment"], splits=[2])
    other_seed, after = predictions("after", tasks=["inference", "sentiment"], splits=[1, 2], seeds=[1, 0])
    assert alone == after != other_seed


def test_a_lower_precision_trains_and_is_recorded(tiny, starter):
    task = starter["entities"]
    predictor = load_method("prompt-ft", model=tiny("bert"), dtype="bfloat16", epochs=1).fit(
        task.info, examples(task)[:6], 0
    )
    assert len(predictor.predict(queries(task, 2))) == 2
    assert predictor.facts()["dtype"] == "bfloat16"


def test_a_pretrained_masked_model_needs_no_examples_for_a_cloze(starter):
    task, method = starter["sentiment"], load_method("prompt-ft", model=BERT)
    plain = [Query(text, "", candidates=task.info.labels) for text in ("I loved every minute!", "I hated it. Awful.")]
    assert [found.answer for found in method.fit(task.info, [], 0).predict(plain)] == [["positive"], ["negative"]]
    assert method.fit(GAP, [], 0).predict([GAPS[1].query])[0].answer[0] in ("Oslo", "Kuala Lumpur")


def test_a_pretrained_decoder_learns_to_copy_from_its_demonstrations():
    task = TaskInfo("names", "ner", "Name the people.", allows_empty=True, max_answers=None)
    pairs = [("Ann", "Bob"), ("Carl", "Dina"), ("Emil", "Fay"), ("Gus", "Hana"), ("Ivan", "Jill"), ("Karl", "Lucy")]
    *train, test = (example(f"Today {a} met {b} at home.", "Who met someone?", a) for a, b in pairs)
    [found] = load_method("icl", model=GPT2).fit(task, train, 0).predict([test.query])
    assert (s1(found.answer, test.answer), found.status) == (1, "ok")


def test_a_pretrained_encoder_decoder_answers_from_the_description_alone():
    query = Query("The bridge was built in 1932 by Ann Lee.", "When was the bridge built?")
    [found] = load_method("icl", model="google/flan-t5-small").fit(TaskInfo("reading", "mrc"), [], 0).predict([query])
    assert found.answer == ["1932"]


@pytest.mark.parametrize("name", ["gpt2", "chat", "t5"])
def test_in_context_learning_answers_with_candidates_only(tiny, name):
    for task, train in [(GAP, GAPS), (replace(GAP, allows_empty=True), GAPS), (TOPICS, TAGGED)]:
        [found] = load_method("icl", model=tiny(name)).fit(task, train, 0).predict([train[0].query])
        assert set(found.answer) <= set(train[0].query.candidates)
        assert found.answer or task.allows_empty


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


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"epoch": 3}, "Did you mean 'epochs'"), ({"epochs": "many"}, "epochs='many'"), ({"recipe": "best"}, "'clues'")],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(CluesError, match=message):
        load_method("classic-ft", **settings)


def test_without_the_constraint_icl_writes_what_the_librarys_greedy_search_does():
    task = TaskInfo("names", "ner", allows_empty=True, max_answers=None)
    train = [example(f"{name} came.", "Who?", name) for name in ("Ann", "Bob", "Carl")]
    method, query = load_method("icl", model=GPT2, constrained=False, max_new_tokens=8), Query("It rained.", "Who?")
    predictor, checkpoint = method.fit(task, train, 0), method.checkpoint()
    prompt = checkpoint.tokenizer.pretrained(predictor.answerer.layout.text(query), return_tensors="pt")
    written = checkpoint.frozen("generative").generate(**prompt, max_new_tokens=8, do_sample=False)[0, -8:]
    assert predictor.predict([query])[0].raw == checkpoint.tokenizer.pretrained.decode(written).split("\n")[0].strip()

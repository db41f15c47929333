"""Faults of prompts and tokens that other evaluation tools have had."""

from dataclasses import replace

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import CluesError, Query, TaskInfo, Template, load_method
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.decoders import Path, PlainDecoder, TreeDecoder
from clues_eval.text.templates import cloze_sentence
from clues_eval.text.tokens import Token, slide
from tests.support import example, examples, queries
from tests.support.tiny_models import GPT2

LABELS = ("positive", "card_not_working", "card_not_arrived", "contradiction", "差评")
SORTING = TaskInfo("sorting", "classification", "Sort the message.", labels=LABELS)
TRAIN = [
    example("Lovely.", "Which?", "positive", candidates=LABELS),
    example("太差了", "Which?", "差评", candidates=LABELS),
]
READING = TaskInfo("reading", "mrc", allows_empty=True)
NAMES = TaskInfo("names", "ner", allows_empty=True, max_answers=None)
QUICK = {"learning_rate": 3e-3, "epochs": 150, "stop_loss": 0.03}


def ask(context):
    return Query(context, "Which?", candidates=LABELS)


def prompt_text(predictor, query):
    layout = predictor.answerer.layout
    return "".join(piece.text for piece in [*layout.prefix, *layout.query(query)])


@pytest.mark.parametrize("name", ["real", "llama", "chat"])
@pytest.mark.parametrize("prompt", ["{context}\nAnswer:", "{context}\nAnswer: ", "{context} is"])
def test_a_label_scores_as_it_does_in_the_whole_text(tiny, name, prompt):
    folder = GPT2 if name == "real" else tiny(name)
    task = replace(SORTING, templates=(Template("default", prompt=prompt),))
    predictor = load_method("icl", model=folder, dtype="float32", device="cpu").fit(task, TRAIN, 0)
    query = ask("My card has not come.")
    [found] = predictor.predict([query])

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def likelihood(text):
        ids = tokenizer(text, add_special_tokens=name != "chat", return_tensors="pt").input_ids
        with torch.no_grad():
            return model(ids).logits[0, :-1].double().log_softmax(-1).gather(1, ids[0, 1:, None]).sum().item()

    text, space = prompt_text(predictor, query), "" if name == "chat" else " "
    assert not text.endswith(" ")
    expected = {label: likelihood(text + space + label) - likelihood(text) for label in LABELS}
    assert found.scores == pytest.approx(expected, abs=2e-3)


def test_a_label_that_merges_with_the_prompts_last_token_is_split_where_the_tokens_differ(tiny):
    predictor = load_method("icl", model=tiny("gpt2")).fit(SORTING, TRAIN, 0)
    answerer = predictor.answerer
    answerer.layout.space = ""
    query = Query("Fine.", "Which?", candidates=("-", "positive"))
    prompt, continuations = answerer._continuations(query)
    for label, ids in continuations.items():
        whole = answerer.tokenizer.pretrained(prompt_text(predictor, query) + label).input_ids
        assert [*answerer.shared, *(token.id for token in prompt), *ids] == whole
    assert answerer.tokenizer.pretrained.decode(continuations["positive"]) == ":positive"


@pytest.mark.parametrize("name", ["bert", "roberta", "deberta"])
def test_every_token_of_a_label_word_counts_in_a_cloze(tiny, name):
    task = replace(SORTING, templates=(Template("default", cloze="{context} It is {mask}."),))
    [found] = load_method("prompt-ft", model=tiny(name), device="cpu").fit(task, [], 0).predict([ask("No card.")])

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny(name))
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny(name))
    for label in LABELS:
        word = tokenizer(" " + label.replace("_", " "), add_special_tokens=False).input_ids
        ids = tokenizer(f"No card. It is{tokenizer.mask_token * len(word)}.", return_tensors="pt").input_ids
        scores = model(ids).logits[ids == tokenizer.mask_token_id].log_softmax(-1)
        assert found.scores[label] == pytest.approx(scores[range(len(word)), word].mean().item(), abs=1e-4)
    assert found.scores["card_not_working"] != found.scores["card_not_arrived"]


@pytest.mark.parametrize(("name", "chat"), [("llama", None), ("chat", True), ("chat", False)])
@pytest.mark.parametrize("train", [[], TRAIN])
def test_there_is_exactly_one_start_token(tiny, name, chat, train):
    answerer = load_method("icl", model=tiny(name), chat=chat).fit(SORTING, train, 0).answerer
    ids = answerer.shared + answerer.stems(ask("<s> again"))[0].ids
    start = answerer.tokenizer.pretrained.bos_token_id
    assert (ids[0], ids.count(start)) == (start, 1)


def test_a_chat_template_does_not_bring_in_todays_date(tiny):
    predictor = load_method("icl", model=tiny("chat")).fit(SORTING, TRAIN, 0)
    assert "Today is 01 Jan 2025." in prompt_text(predictor, ask("Hello"))


@pytest.mark.parametrize(
    ("method", "name"),
    [("icl", "gpt2"), ("icl", "llama"), ("icl", "t5"), ("prompt-ft", "roberta"), ("classic-ft", "bert")],
)
def test_a_batch_of_mixed_lengths_scores_as_one_at_a_time(tiny, method, name):
    settings = {} if method == "icl" else {"epochs": 1}
    predictor = load_method(method, model=tiny(name), dtype="float32", **settings).fit(SORTING, TRAIN, 0)
    batch = [ask("No."), ask("It stopped working " * 6), ask("No."), ask("The card is late again.")]
    for query, together in zip(batch, predictor.predict(batch), strict=True):
        assert together.scores == pytest.approx(predictor.predict([query])[0].scores, abs=1e-3)


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2", "qwen3", "gpt_neox", "mistral"])
def test_the_shared_prefix_gives_what_plain_passes_give(tiny, starter, name):
    for task in (starter["inference"], starter["entities"]):
        method = load_method("icl", model=tiny(name), dtype="float32", max_new_tokens=8)
        predictor = method.fit(task.info, examples(task)[:3], 0)
        answerer = predictor.answerer
        assert isinstance(answerer._decoder, TreeDecoder)
        fast = predictor.predict(queries(task, 3))
        answerer._decoder = PlainDecoder(answerer._decoder.model, answerer.shared)
        for found, expected in zip(fast, predictor.predict(queries(task, 3)), strict=True):
            assert (found.answer, found.status) == (expected.answer, expected.status)
            assert found.scores == pytest.approx(expected.scores, abs=1e-3)


def test_stems_that_begin_alike_are_read_once_and_score_as_they_do_alone(tiny):
    model, prefix = Checkpoint.resolve(tiny("llama"), None, "cpu", "float32").frozen("generative"), [5, 6]
    stems = [[7, 8, 9, 10], [7, 8, 9, 11], [7, 8, 9, 10], [7, 8], [12, 8, 9]]
    steps = [[Path(stem, tokens) for stem in range(len(stems))] for tokens in ((), (9,), (9, 10))]
    with torch.inference_mode():
        with PlainDecoder(model, prefix).open(stems) as read:
            expected = [read(paths) for paths in steps]
        tree, lengths = TreeDecoder(model, prefix), []
        with (
            model.get_input_embeddings().register_forward_hook(lambda _, ids, __: lengths.append(ids[0].numel())),
            tree.open(stems) as read,
        ):
            torch.testing.assert_close([read(paths) for paths in steps], expected, atol=1e-4, rtol=0)
    assert lengths == [3 + 2 + len(stems), len(stems), len(stems)]


def test_a_sliding_window_model_takes_plain_passes(tiny):
    predictor = load_method("icl", model=tiny("sliding")).fit(SORTING, TRAIN, 0)
    assert isinstance(predictor.answerer._decoder, PlainDecoder)
    assert set(predictor.predict([ask("Fine.")])[0].scores) == set(LABELS)


def test_a_long_context_is_cut_but_the_mask_question_and_template_survive(tiny):
    predictor = load_method("prompt-ft", model=tiny("bert"), window=32).fit(SORTING, [], 0)
    query = ask("very " * 200)
    [window] = predictor._windows(query, 1)
    tokens = predictor.tokenizer.pretrained.convert_ids_to_tokens([token.id for token in window])
    assert tokens == ["[CLS]", *["very"] * 26, "which", "?", "[MASK]", ".", "[SEP]"]
    predictor.predict([query, ask("Short.")])
    assert predictor.facts()["items_cut"] == 1


def test_a_long_context_in_a_prompt_keeps_its_question(tiny):
    predictor = load_method("icl", model=tiny("gpt2"), window=128).fit(SORTING, TRAIN, 0)
    answerer, query = predictor.answerer, ask("very " * 500)
    [stem] = answerer.stems(query)
    assert answerer.tokenizer.pretrained.decode(stem.ids).endswith("very very\nQuestion: Which?\nAnswer:")
    assert len(answerer.shared + stem.ids) <= 128
    predictor.predict([query, ask("Short.")])
    assert predictor.facts()["items_cut"] == 1


@pytest.mark.parametrize("task", [READING, NAMES])
@pytest.mark.parametrize(("method", "name"), [("classic-ft", "bert"), ("prompt-ft", "roberta"), ("classic-ft", "t5")])
def test_an_answer_near_the_end_of_a_long_context_is_found(tiny, task, method, name):
    filler = "the rain fell on the hills and on the sea . "
    train = [example(filler * count + "Then Maria came .", "Who?", "Maria") for count in (0, 3, 5)]
    predictor = load_method(method, model=tiny(name), window=40, **QUICK).fit(task, train, 0)
    [found] = predictor.predict([Query(filler * 12 + "Then Maria came .", "Who?")])
    assert (set(found.answer), predictor.facts()["items_cut"]) == ({"Maria"}, 1)


def test_the_windows_of_a_prompt_reach_the_end_of_a_long_context(tiny):
    answerer = load_method("icl", model=tiny("gpt2"), window=128).fit(READING, [], 0).answerer
    context = "The rain fell. " * 100 + "Maria"
    stems = answerer.stems(Query(context, "Who?"))
    assert (stems[0].visible[0], stems[-1].visible[1]) == (0, len(context))


@given(st.integers(1, 300), st.integers(0, 8), st.integers(0, 8), st.integers(20, 64))
def test_windows_fit_keep_their_frame_and_cover_the_context(length, before, after, room):
    tokens = [Token(-1)] * before + [Token(n, "context") for n in range(length)] + [Token(-2, "question")] * after
    windows = slide(tokens, room, "context")
    for ids in ([token.id for token in window] for window in windows):
        assert len(ids) <= room
        assert (ids.count(-1), ids.count(-2)) == (before, after)
    assert {token.id for window in windows for token in window if token.id >= 0} == set(range(length))


MARKUP = "a [MASK] b <mask> c </s> [SEP] <s> <|end|> <|endoftext|> <extra_id_0> {question} {{ x }} {mask}"


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_special_tokens_and_braces_in_a_context_stay_text_in_a_cloze(tiny, name):
    predictor = load_method("prompt-ft", model=tiny(name)).fit(SORTING, [], 0)
    tokenizer = predictor.tokenizer.pretrained
    ids = [token.id for token in predictor._windows(ask(MARKUP), 1)[0]]
    specials = [number for number in ids if number in tokenizer.all_special_ids]
    assert specials == [tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id]
    assert MARKUP.lower().replace(" ", "") in tokenizer.decode(ids).lower().replace(" ", "")


@pytest.mark.parametrize("name", ["gpt2", "chat", "t5"])
def test_special_tokens_and_braces_in_a_context_stay_text_in_a_prompt(tiny, name):
    def specials(context):
        train = [example(context, "Which?", "positive", candidates=LABELS)]
        predictor = load_method("icl", model=tiny(name)).fit(SORTING, train, 0)
        answerer, tokenizer = predictor.answerer, predictor.answerer.tokenizer.pretrained
        assert prompt_text(predictor, ask(context)).count(context) == 2
        special = set(tokenizer.added_tokens_decoder) - ({tokenizer.unk_token_id} if name == "t5" else set())
        return [number for number in answerer.shared + answerer.stems(ask(context))[0].ids if number in special]

    assert specials(MARKUP) == specials("Nothing odd here.")


def test_demonstrations_that_do_not_fit_are_dropped_whole(tiny, starter):
    task = starter["entities"]
    train = examples(task, 30)
    predictor = load_method("icl", model=tiny("gpt2"), reserve=100, max_new_tokens=24).fit(task.info, train, 0)
    text = prompt_text(predictor, Query("", ""))
    counts = [text.count(context) for context in {e.query.context for e in train}]
    assert set(counts) == {0, 3}
    assert predictor.facts()["shots_used"] == counts.count(3)
    assert len(predictor.answerer.shared) <= 1024 - 100 - 24


def test_the_order_of_demonstrations_follows_the_seed(tiny, starter):
    task, method = starter["sentiment"], load_method("icl", model=tiny("gpt2"))
    first, again, other = (method.fit(task.info, examples(task), seed).answerer.shared for seed in (0, 0, 1))
    assert first == again != other


def test_an_output_budget_as_large_as_the_window_is_an_error(tiny):
    with pytest.raises(CluesError, match=r"max_new_tokens=1024 .* window of 1024"):
        load_method("icl", model=tiny("gpt2"), max_new_tokens=1024).fit(READING, [], 0)


@pytest.mark.parametrize(
    ("method", "name", "cause"),
    [
        ("prompt-ft", "headless", "has no masked-word head"),
        ("prompt-ft", "t5", "not a masked language model"),
        ("icl", "bert", "is a masked one"),
    ],
)
def test_a_checkpoint_without_the_right_head_is_an_error(tiny, method, name, cause):
    with pytest.raises(CluesError, match=cause):
        load_method(method, model=tiny(name)).fit(SORTING, TRAIN, 0)


AWKWARD = ["Zoë  Ångström", "U.S.", "北京", "🦊 Fox", "McDONALD's"]


@pytest.mark.parametrize("task", [READING, NAMES])
@pytest.mark.parametrize(("method", "name"), [("classic-ft", "bert"), ("prompt-ft", "roberta")])
def test_spans_are_cut_from_the_original_text(tiny, task, method, name):
    train = [example(f"  我在 🙂 met ({span}) in İzmir.", "Who?", span) for span in AWKWARD]
    predictor = load_method(method, model=tiny(name), **QUICK).fit(task, train, 0)
    assert [list(found.answer) for found in predictor.predict([e.query for e in train])] == [[s] for s in AWKWARD]


@pytest.mark.parametrize("name", ["gpt2", "chat", "t5"])
@pytest.mark.parametrize("span", AWKWARD)
def test_the_constraint_can_write_any_span_and_returns_the_original_text(tiny, name, span):
    from clues_eval.methods.icl.constraint import Writer

    answerer = load_method("icl", model=tiny(name)).fit(NAMES, [], 0).answerer
    query = Query(f"Ann met ({span}) in Rome.", "Who?")
    writer = Writer(answerer._grammar, query, (0, len(query.context)))
    for token in [*answerer.tokenizer.ids(f"{answerer.layout.space}{span} | Ann"), answerer._grammar.stops[0]]:
        assert not writer.done
        writer.advance(torch.full((51000,), -9.0).index_fill(0, torch.tensor(token), 0))
    assert (writer.done, writer.spans) == (True, [span, "Ann"])


def test_generation_admits_only_spans_and_running_out_of_tokens_is_a_failure(tiny, starter):
    task = starter["entities"]
    asked = queries(task, 12)
    found = load_method("icl", model=tiny("llama")).fit(task.info, [], 0).predict(asked)
    assert any(prediction.answer for prediction in found)
    assert all(
        span in query.context for query, prediction in zip(asked, found, strict=True) for span in prediction.answer
    )
    cut = load_method("icl", model=tiny("llama"), max_new_tokens=1).fit(task.info, [], 0).predict(asked)
    assert {prediction.status for prediction in cut} == {"truncated"}


@pytest.mark.parametrize("task", [READING, NAMES])
@pytest.mark.parametrize(("method", "name"), [("classic-ft", "bert"), ("prompt-ft", "bert"), ("classic-ft", "t5")])
def test_an_answer_that_is_not_in_its_context_is_never_taught(tiny, task, method, name):
    lost = example("We saw Moody 's report.", "Who?", "MOODY S")
    train = [lost, example("Ann left.", "Who?", "Ann"), example("It rained.", "Who?")]
    predictor = load_method(method, model=tiny(name), epochs=1).fit(task, train, 0)
    assert predictor.lessons(lost) == []
    assert predictor.facts()["examples_skipped"] == 1


def test_the_cloze_is_taken_out_of_a_frame_that_repeats_its_placeholder():
    framed = 'According to claims in the suit, "He told @placeholder "no".". What is @placeholder?'
    assert cloze_sentence(framed, "@placeholder") == 'He told @placeholder "no".'
    assert cloze_sentence('He said "ask @placeholder" twice.', "@placeholder") == 'He said "ask @placeholder" twice.'


def test_a_cpu_gets_float32_and_an_absent_device_is_an_error(tiny):
    assert Checkpoint.resolve(tiny("bert"), None, "cpu", "auto").dtype == "float32"
    with pytest.raises(CluesError, match="cuda:99"):
        Checkpoint.resolve(tiny("bert"), None, "cuda:99", "auto")

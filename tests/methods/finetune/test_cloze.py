"""`prompt-ft` through a cloze."""

from dataclasses import replace

import pytest
import transformers

from clues_eval import Query, Template, load_method
from tests.support import examples
from tests.support.tasks import GAP, GAPS, LABELS, MARKUP, SORTING, ask
from tests.support.tiny_models import BERT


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


def test_a_long_context_is_cut_but_the_mask_question_and_template_survive(tiny):
    predictor = load_method("prompt-ft", model=tiny("bert"), window=32).fit(SORTING, [], 0)
    query = ask("very " * 200)
    [window] = predictor.windows(query, 1)
    tokens = predictor.tokenizer.pretrained.convert_ids_to_tokens([token.id for token in window])
    assert tokens == ["[CLS]", *["very"] * 26, "which", "?", "[MASK]", ".", "[SEP]"]
    predictor.predict([query, ask("Short.")])
    assert predictor.facts()["items_cut"] == 1


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_special_tokens_and_braces_in_a_context_stay_text_in_a_cloze(tiny, name):
    predictor = load_method("prompt-ft", model=tiny(name)).fit(SORTING, [], 0)
    tokenizer = predictor.tokenizer.pretrained
    ids = [token.id for token in predictor.windows(ask(MARKUP), 1)[0]]
    specials = [number for number in ids if number in tokenizer.all_special_ids]
    assert specials == [tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id]
    assert MARKUP.lower().replace(" ", "") in tokenizer.decode(ids).lower().replace(" ", "")


def test_demonstrations_show_one_example_of_each_label_and_never_the_query(tiny, starter):
    task = starter["sentiment"]
    train = examples(task)
    predictor = load_method("prompt-ft", model=tiny("roberta"), demonstrations=True, epochs=1).fit(task.info, train, 0)
    for query in (e.query for e in train):
        text = predictor.tokenizer.pretrained.decode([token.id for token in predictor.windows(query, 1)[0]])
        counts = [text.count(part) for part in ("<mask>", "It was terrible.", "It was great.", query.context)]
        assert counts == [1, 1, 1, 1]


def test_a_pretrained_masked_model_needs_no_examples_for_a_cloze(starter):
    task, method = starter["sentiment"], load_method("prompt-ft", model=BERT)
    plain = [Query(text, "", candidates=task.info.labels) for text in ("I loved every minute!", "I hated it. Awful.")]
    assert [found.answer for found in method.fit(task.info, [], 0).predict(plain)] == [["positive"], ["negative"]]
    assert method.fit(GAP, [], 0).predict([GAPS[1].query])[0].answer[0] in ("Oslo", "Kuala Lumpur")

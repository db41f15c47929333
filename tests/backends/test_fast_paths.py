"""Each short cut of an encoder gives what the plain path gives."""

import random

import pytest
import torch

from clues_eval import load_method
from clues_eval.backends import cache as memory
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.passes import encode, encode_padded
from clues_eval.methods.finetune.encoder import _any_head, word_scores
from clues_eval.methods.finetune.training import Objective
from tests.support import examples, queries


def checkpoint(folder):
    return Checkpoint.resolve(folder, None, "cpu", "auto")


@pytest.mark.parametrize("remembered_layers", [0, 1, 2])
@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "deberta", "gpt2"])
def test_rows_without_padding_and_remembered_layers_equal_padded_batches(tiny, name, remembered_layers):
    loaded, draw = checkpoint(tiny(name)), random.Random(0)
    rows = [[draw.randrange(5, 999) for _ in range(size)] for size in (3, 40, 1, 300, 200, 17, 500)]
    model = loaded.frozen("none").base_model
    for _ in range(2):
        torch.testing.assert_close(encode(model, rows, (loaded, remembered_layers)), encode_padded(model, rows))


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_a_known_head_equals_the_whole_models(tiny, name):
    model, states = checkpoint(tiny(name)).frozen("masked"), torch.randn(3, 32)
    torch.testing.assert_close(word_scores(model, states), _any_head(model, states).log_softmax(-1))


@pytest.mark.parametrize(
    ("method", "name", "kind"),
    [
        ("prompt-ft", "bert", "inference"),
        ("prompt-ft", "roberta", "reading"),
        ("classic-ft", "distilbert", "sentiment"),
    ],
)
def test_training_a_narrowed_vocabulary_equals_training_all_of_it(tiny, starter, monkeypatch, method, name, kind):
    task = starter[kind]

    def fitted():
        return load_method(method, model=tiny(name), epochs=2, learning_rate=1e-3).fit(task.info, examples(task), 0)

    fast = fitted()
    assert 0 < len(fast.vocabulary([one for e in examples(task) for one in fast.lessons(e)])) < 1000
    monkeypatch.setattr(type(fast), "vocabulary", Objective.vocabulary)
    plain = fitted()
    assert fast.facts() == pytest.approx(plain.facts(), abs=1e-3)
    for ours, theirs in zip(fast.predict(queries(task, 8)), plain.predict(queries(task, 8)), strict=True):
        assert (ours.answer, ours.scores or {}) == (theirs.answer, pytest.approx(theirs.scores or {}, abs=2e-3))


@pytest.mark.parametrize("method", ["prompt-ft", "auto"])
def test_training_leaves_the_shared_weights_pristine(tiny, starter, method):
    shared = checkpoint(tiny("bert")).frozen("masked")
    before = {name: weights.clone() for name, weights in shared.state_dict().items()}
    task, settings = starter["sentiment"], {"epochs": 1} if method == "prompt-ft" else {}
    assert load_method(method, model=tiny("bert"), **settings).fit(task.info, examples(task), 0).facts()["steps"]
    torch.testing.assert_close(checkpoint(tiny("bert")).frozen("masked").state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("method", "name", "settings"), [("embed", "bert", {}), ("classic-ft", "gpt2", {"tuning": "probe", "epochs": 2})]
)
def test_a_frozen_model_reads_each_text_once(tiny, starter, monkeypatch, method, name, settings):
    task, built, reads = starter["sentiment"], load_method(method, model=tiny(name), **settings), []
    look_up = torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda table, ids: reads.append(1) or look_up(table, ids))
    memory.forget()
    first, read_at_first = built.fit(task.info, examples(task), 0).predict(queries(task, 5)), len(reads)
    assert built.fit(task.info, examples(task), 0).predict(queries(task, 5)) == first
    assert len(reads) == read_at_first > 0


def test_memory_is_bounded_and_keyed_by_revision(monkeypatch):
    monkeypatch.setattr(memory, "_kept", memory.LRUCache(100, memory._size))
    old, new = (Checkpoint("cpu", "float32", "model", revision) for revision in "ab")
    assert memory.remembered(old, 0, lambda: torch.zeros(10)).sum() == 0
    assert memory.remembered(new, 0, lambda: torch.ones(10)).sum() == 10
    assert memory.remembered(new, 0, lambda: torch.zeros(10)).sum() == 10
    for key, size in [(1, 10), (2, 1000)]:
        assert len(memory.remembered(new, key, lambda size=size: torch.ones(size))) == size
    assert list(memory._kept) == [(new, 0), (new, 1)]

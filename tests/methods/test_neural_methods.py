"""What holds for all methods over a pretrained model."""

import pytest
import torch

from clues_eval import CluesError, evaluate, load_method
from clues_eval.backends.cache import ACTIVATIONS
from clues_eval.backends.checkpoint import Checkpoint
from tests.support import examples, queries
from tests.support.tasks import SORTING, TRAIN, ask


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


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"epoch": 3}, "Did you mean 'epochs'"), ({"epochs": "many"}, "epochs='many'"), ({"recipe": "best"}, "'clues'")],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(CluesError, match=message):
        load_method("classic-ft", **settings)


def checkpoint(folder):
    return Checkpoint.resolve(folder, None, "cpu", "auto")


@pytest.mark.parametrize("method", ["prompt-ft", "auto"])
def test_training_leaves_the_shared_weights_pristine(tiny, starter, method):
    shared = checkpoint(tiny("bert")).shared_model("masked")
    before = {name: weights.clone() for name, weights in shared.state_dict().items()}
    task, settings = starter["sentiment"], {"epochs": 1} if method == "prompt-ft" else {}
    assert load_method(method, model=tiny("bert"), **settings).fit(task.info, examples(task), 0).facts()["steps"]
    torch.testing.assert_close(checkpoint(tiny("bert")).shared_model("masked").state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("method", "name", "settings"), [("embed", "bert", {}), ("classic-ft", "gpt2", {"tuning": "probe", "epochs": 2})]
)
def test_a_frozen_model_reads_each_text_once(tiny, starter, monkeypatch, method, name, settings):
    task, built, reads = starter["sentiment"], load_method(method, model=tiny(name), **settings), []
    look_up = torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda table, ids: reads.append(1) or look_up(table, ids))
    ACTIVATIONS.clear()
    first, read_at_first = built.fit(task.info, examples(task), 0).predict(queries(task, 5)), len(reads)
    assert built.fit(task.info, examples(task), 0).predict(queries(task, 5)) == first
    assert len(reads) == read_at_first > 0


def test_a_run_resumes_in_the_precision_that_it_was_made_in(tiny, tmp_path, monkeypatch):
    grid = {"suite": "starter", "tasks": ["sentiment"], "shots": [10], "out": tmp_path}
    evaluate(load_method("embed", model=tiny("bert")), splits=[1], **grid)
    monkeypatch.setenv("CLUES_DTYPE", "bfloat16")
    assert load_method("embed", model=tiny("bert")).identity()["dtype"] == "bfloat16"
    assert (
        list(evaluate(load_method("embed", model=tiny("bert")), splits=[1, 2], **grid).to_frame().dtype)
        == ["float32"] * 2
    )
    with pytest.raises(CluesError, match="dtype"):
        evaluate(load_method("embed", model=tiny("bert"), dtype="bfloat16"), splits=[3], **grid)

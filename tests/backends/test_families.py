"""Every path of every back end gives what the model's plain `forward` gives, on a tiny model of each family."""

import random

import pytest
import torch
import transformers

from clues_eval.backends import GenerativeLM, MaskedLM, attention, capabilities, kv_cache
from clues_eval.backends.causal import CachedDecoder, PlainDecoder, TreeDecoder
from clues_eval.backends.generative import GreedyHypothesis
from clues_eval.backends.masked import SuffixedText
from clues_eval.backends.packing import EncoderInput
from clues_eval.text.tokens import Token

TREES = ["gpt2", "llama", "qwen2", "qwen3", "gpt_neox", "mistral", "sliding", "phi", "phi3", "opt"]
DECODERS = {
    **dict.fromkeys([*TREES, "gemma2", "gemma3", "gemma3-vision"], TreeDecoder),
    **dict.fromkeys(["bloom", "gpt_oss", "qwen3_next"], CachedDecoder),
    "longrope": PlainDecoder,
}
PACKED = {"bert": True, "roberta": True, "distilbert": True, "electra": True, "albert": True}
PACKED |= {"deberta": False, "modernbert": False, "mpnet": False}


def random_ids(*lengths):
    draw = random.Random(sum(lengths))
    return [tuple(draw.randrange(5, 999) for _ in range(length)) for length in lengths]


def plain(loader, folder):
    """The model as transformers loads it, apart from our kernels and hooks."""
    return loader.from_pretrained(folder, attn_implementation="eager").eval().requires_grad_(False)


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4, check_device=False)


@pytest.fixture
def by_block(request, monkeypatch):
    """Take the attention of bfloat16 CPUs, in small blocks, and in float32 so that results can be compared closely."""
    if request.param:
        monkeypatch.setattr(attention, "applies", lambda device, dtype: device.type == "cpu")
        monkeypatch.setattr(kv_cache, "_BLOCK_QUERIES", 8)
        monkeypatch.setattr(kv_cache, "_KEY_STEP", 16)
    return request.param


@pytest.mark.parametrize(
    ("name", "decoder", "by_block"),
    [*((*pair, False) for pair in DECODERS.items()), *((name, TreeDecoder, True) for name in [*TREES, "gemma3"])],
    indirect=["by_block"],
)
def test_a_causal_model_scores_generates_and_learns_as_its_forward_does(tiny, name, decoder, by_block):
    model, reference = GenerativeLM(tiny(name)), plain(transformers.AutoModelForCausalLM, tiny(name))
    model.set_prefix("The rain fell on the hills and on the sea.\n" * 2)
    context, other = random_ids(18, 3)
    prompts = [[*context, 7, 8], [*context, 9], other, other, context[:1]]
    continuations = [(11,), (11, 12, 13), (14, 12)]

    def log_probs(ids, last):
        return reference(torch.tensor([[*model.prefix_ids, *ids]]), use_cache=False).logits[0, -last:].log_softmax(-1)

    expected = torch.tensor(
        [[log_probs([*p, *c[:-1]], len(c))[range(len(c)), c].sum() for c in continuations] for p in prompts]
    )
    close(torch.tensor(model.score_ids(prompts, [continuations] * len(prompts))), expected)
    assert [type(one) for one in model._decoders.values()] == [decoder]

    found = model.generate_ids(prompts[1:3], lambda _: GreedyHypothesis(str, (), None), 3)
    for prompt, hypothesis in zip(prompts[1:3], found, strict=True):
        steps = torch.cat([log_probs([*prompt, *hypothesis.ids[:length]], 1) for length in range(3)])
        assert hypothesis.ids == tuple(steps.argmax(1).tolist())
        assert hypothesis.log_prob == pytest.approx(steps.amax(1).sum().item(), abs=1e-3)

    close(model.loss(prompts[:2], continuations[1:]), -expected[0, 1] - expected[1, 2])


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_a_prefix_is_read_once_and_prompts_go_in_one_batch(tiny, name):
    model, passes = GenerativeLM(tiny(name)), []
    model.set_prefix("The rain fell on the hills and on the sea.\n" * 20)
    model.score_ids([[5]], [[(6,)]])
    prompts = [[7, 8, 9, 10], [7, 8, 9, 11], [12, 8, 9, 10]]
    with model.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: passes.append(ids[0].shape)):
        model.score_ids(prompts, [[(5,), (6,)]] * 3)
    assert passes == [(1, 3 + 2 + 4) if name == "llama" else (3, 4)]


def test_an_encoder_decoder_scores_as_its_forward_does(tiny):
    model, reference = GenerativeLM(tiny("t5")), plain(transformers.AutoModelForSeq2SeqLM, tiny("t5"))
    model.set_prefix("Answer the question.\n")
    prompts, targets = random_ids(9, 2), [(11,), (11, 12, 13), (14,)]

    def log_prob(prompt, target):
        source = torch.tensor([[*model.prefix_ids, *prompt, *model.tokenizer.end_ids]])
        return -reference(source, labels=torch.tensor([target])).loss * len(target)

    expected = torch.tensor([[log_prob(prompt, target) for target in targets] for prompt in prompts])
    close(torch.tensor(model.score_ids(prompts, [targets] * 2)), expected)


@pytest.mark.parametrize("by_block", [False, True], indirect=True)
@pytest.mark.parametrize(("name", "packs"), PACKED.items())
def test_a_masked_model_gives_its_forwards_states_and_logits_however_it_is_frozen(tiny, name, packs, by_block):
    reference, rows = plain(transformers.AutoModelForMaskedLM, tiny(name)), random_ids(3, 40, 1, 300, 200, 17)
    expected = [reference.base_model(torch.tensor([row]))[0][0] for row in rows]
    for unfrozen in ("nothing", 1, None):
        model = MaskedLM(tiny(name))
        if unfrozen != "nothing":
            model.unfreeze(unfrozen)
        for _ in ("computed", "cached"):
            states = model.encode_ids([EncoderInput(row) for row in rows])
            close(states, expected)
    assert model.can_pack == packs
    assert model._can_attend_by_block == (packs and by_block and model.checkpoint.is_cpu)
    close(model.log_probs(states[0]), reference(torch.tensor([rows[0]])).logits[0].log_softmax(-1))


def test_bfloat16_gives_nearly_the_gradients_of_float32_over_several_packs(tiny):
    inputs, gradients = [EncoderInput(row) for row in random_ids(30, 400, 7, 350, 300, 90)], []
    for dtype in ("float32", "bfloat16"):
        model = MaskedLM(tiny("bert"), dtype=dtype)
        model.unfreeze()
        model.model.training = True  # gradients, but no dropout
        torch.cat(model.encode_ids(inputs))[:, 0].square().sum().backward()
        gradients.append(torch.cat([weights.grad.flatten() for weights in model.layers.parameters()]))
    assert 0 < (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()


@pytest.mark.parametrize("name", ["roberta", "distilbert", "deberta", "modernbert"])
def test_frozen_layers_run_once_and_the_others_in_a_batch(tiny, name):
    model, inputs, calls = MaskedLM(tiny(name)), [EncoderInput(row) for row in random_ids(11, 12, 13)], []
    model.unfreeze(1)
    model.encode_ids(inputs)
    for number, layer in enumerate(model.layers):
        next(layer.children()).register_forward_hook(lambda *_, number=number: calls.append(number))
    model.encode_ids(inputs)
    assert calls == [1]


@pytest.mark.parametrize("share_text", [False, True])
@pytest.mark.parametrize("name", ["bert", "roberta", "deberta", "modernbert"])
def test_inspecting_gives_the_forwards_states_and_attention_for_the_first_suffix(tiny, name, share_text):
    model, reference = MaskedLM(tiny(name)), plain(transformers.AutoModelForMaskedLM, tiny(name))
    mask = Token(model.tokenizer.pretrained.mask_token_id, "mask")
    first, second = [Token(20), mask], [mask, Token(21), Token(22)]
    texts = [list(map(Token, ids)) for ids in random_ids(14, 5)]
    outputs = model.inspect([SuffixedText(text, [first, second, first]) for text in texts], [1, 2], share_text)
    assert model.can_share_text == (name != "deberta")
    for text, found in zip(texts, outputs, strict=True):
        ids = [token.id for token in model.tokenizer.add_special_tokens([*text, *first])]
        output, size = reference(torch.tensor([ids]), output_attentions=True, output_hidden_states=True), len(text) + 1
        weights = torch.cat(output.attentions, 1)[0]
        close(found.token_states, torch.cat(output.hidden_states[1:], -1)[0, :size])
        close(found.attention_to_next, weights.diagonal(1, 1, 2)[:, :size])
        close(found.attention_to_previous[:, 1:], weights.diagonal(-1, 1, 2)[:, : size - 1])
        for same in (0, 2):
            close(found.mask_log_probs[same], output.logits[0, -2].log_softmax(-1))
            close(found.mask_attention[same], weights[:, -2, :size])
        assert not torch.allclose(found.mask_states[-1, 1], found.mask_states[-1, 0], atol=1e-3)


@pytest.mark.parametrize("name", ["gpt2", "llama", "gemma2", "gemma3-vision", "bloom", "gpt_oss", "qwen3_next"])
def test_a_lower_precision_takes_the_same_path_and_keeps_its_weights(tiny, monkeypatch, name):
    agree, compared = capabilities.agree, []
    monkeypatch.setattr(capabilities, "agree", lambda a, b: compared.append((a - b).abs().max()) or agree(a, b))
    monkeypatch.setattr(capabilities, "_trials", {})
    model = GenerativeLM(tiny(name), dtype="bfloat16")
    before = [weights.data_ptr() for weights in model.model.parameters()]
    model.set_prefix("The rain fell on the hills and on the sea.\n")
    assert model.score(["Then"], [" Maria"]).isfinite().all()
    assert [type(one) for one in model._decoders.values()] == [DECODERS[name]]
    assert compared[-1] < 1e-3  # as only float32 can
    assert [weights.data_ptr() for weights in model.model.parameters()] == before

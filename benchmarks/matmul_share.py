"""How near our model passes come to the fastest matrix multiplication that torch has at the precision in use."""

from functools import partial

import torch
from harness import arguments, default_dtype, finish, official_task, timed

from clues_eval import load_method
from clues_eval.backends import kernels

METHOD = (
    "The FLOPs that a job needs, over its seconds, as a share of the best rate in this run of torch's and oneDNN's "
    "linear kernels on a 1024 × 4096 layer. Needed are each token once through the layers, attention to the tokens "
    "that it may see, and vocabulary logits where they are read. The seconds are the whole of predicting, tokenising "
    "included, and for icl encoding the prefix too. A job agrees if its scores are those of one query at a time."
)


def best_rate():
    dtype = getattr(torch, default_dtype())
    weight, rates = torch.randn(4096, 1024).to(dtype), []
    products = [partial(torch.nn.functional.linear, weight=weight)]
    if kernels.has_onednn() and (dtype == torch.float32 or kernels.native_bfloat16()):
        products.append(partial(kernels.product, weight=kernels.pack(weight)))
    for rows in (torch.randn(count, 1024).to(dtype) for count in (384, 2048)):
        rates += [2 * len(rows) * weight.numel() / timed(product, rows)[1] for product in products for _ in range(10)]
    return max(rates)


def flops(backend, tokens, pairs, logits):
    """`pairs` counts who attends to whom."""
    layers, config = backend.layers, backend.model.config
    weights = sum(parameter.numel() for parameter in layers.parameters() if parameter.dim() == 2)
    attention = 4 * len(layers) * config.hidden_size * pairs
    return 2 * weights * tokens + attention + 2 * config.hidden_size * config.vocab_size * logits


def masked(task, queries):
    predictor = load_method("prompt-ft", model="FacebookAI/roberta-base", device="cpu").fit(task.info, [], 0)
    predictor.predict(queries[:8])  # all layers are unfrozen, so nothing is cached
    found, seconds = timed(predictor.predict, queries)
    sizes = [len(predictor.windows(query, 1)[0]) for query in queries]
    return predictor, found, seconds, flops(predictor.backend, sum(sizes), sum(n * n for n in sizes), len(queries))


def causal(task, queries):
    method = load_method("icl", model="HuggingFaceTB/SmolLM2-135M", device="cpu")
    method.fit(task.info, [], 0).predict(queries[:8])
    predictor, fitting = timed(method.fit, task.info, [item.example for item in task.train(30, 1)], 0)
    found, predicting = timed(predictor.predict, queries)
    prefix = len(predictor.backend.prefix_ids)
    tokens, pairs, logits = prefix, prefix * (prefix + 1) // 2, 0
    for query in queries:
        prompt, continuations = predictor.continuations(query)
        read = {ids[:length] for ids in continuations.values() for length in range(len(ids))}
        size = len(prompt) + len(read) - 1
        tokens, pairs, logits = tokens + size, pairs + size * prefix + size * (size + 1) // 2, logits + len(read)
    return predictor, found, fitting + predicting, flops(predictor.backend, tokens, pairs, logits)


def share(name, job, task, items):
    queries, before = [item.query for item in task.test[:items]], best_rate()
    predictor, found, seconds, needed = job(task, queries)
    rate, alone = max(before, best_rate()), predictor.predict(queries[-1:])[0].scores
    tolerance = 1e-2 if default_dtype() == "float32" else 0.5
    return {
        "job": name,
        "items": len(queries),
        "seconds": seconds,
        "gigaflops": needed / seconds / 1e9,
        "best_gigaflops": rate / 1e9,
        "ratio": needed / seconds / rate,
        "agree": all(abs(score - found[-1].scores[label]) < tolerance for label, score in alone.items()),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    task, items = official_task(options, "mnli"), 100 if options.quick else None
    jobs = {"RoBERTa-Base cloze on mnli": masked, "SmolLM2-135M ranking on mnli": causal}
    finish(options, [share(name, job, task, items) for name, job in jobs.items()], 0.65, METHOD)

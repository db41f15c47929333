"""How near our model passes come to PyTorch's own rate of matrix multiplication."""

import torch
from harness import arguments, finish, official_task, timed

from clues_eval import load_method
from clues_eval.backends.passes import layers_of

METHOD = (
    "The FLOPs that a job needs, over its seconds, as a share of the best rate of a large torch.mm in this run. "
    "Needed are each token once through the layers, attention to the tokens that it may see, and vocabulary logits "
    "where they are read. The seconds are the whole of predicting, tokenising included, and for icl of fitting too. "
    "A job agrees if its scores are those of one query at a time."
)


def best_rate():
    left, right = torch.randn(2048, 2048), torch.randn(2048, 2048)
    return max(2 * 2048**3 / timed(torch.mm, left, right)[1] for _ in range(10))


def flops(model, tokens, pairs, logits):
    """`pairs` counts who attends to whom."""
    layers, config = layers_of(model.base_model), model.config
    weights = sum(parameter.numel() for parameter in layers.parameters() if parameter.dim() == 2)
    return (
        2 * weights * tokens
        + 4 * len(layers) * config.hidden_size * pairs
        + 2 * config.hidden_size * config.vocab_size * logits
    )


def masked(task, queries):
    predictor = load_method("prompt-ft", model="FacebookAI/roberta-base", device="cpu").fit(task.info, [], 0)
    predictor.pristine_layers = 0  # nothing may be remembered from another pass
    predictor.predict(queries[:8])
    found, seconds = timed(predictor.predict, queries)
    sizes = [len(predictor._windows(query, 1)[0]) for query in queries]
    return predictor, found, seconds, flops(predictor.model, sum(sizes), sum(n * n for n in sizes), len(queries))


def causal(task, queries):
    method = load_method("icl", model="HuggingFaceTB/SmolLM2-135M", device="cpu")
    method.fit(task.info, [], 0).predict(queries[:8])
    predictor, fitting = timed(method.fit, task.info, [item.example for item in task.train(30, 1)], 0)
    found, predicting = timed(predictor.predict, queries)
    answerer, prefix = predictor.answerer, len(predictor.answerer.shared)
    tokens, pairs, logits = prefix, prefix * (prefix + 1) // 2, 0
    for query in queries:
        stem, continuations = answerer._continuations(query)
        read = {ids[:length] for ids in continuations.values() for length in range(len(ids))}
        size = len(stem) + len(read) - 1
        tokens, pairs, logits = tokens + size, pairs + size * prefix + size * (size + 1) // 2, logits + len(read)
    return (
        predictor,
        found,
        fitting + predicting,
        flops(method.checkpoint().frozen("generative"), tokens, pairs, logits),
    )


def share(name, job, task, items):
    queries, before = [item.query for item in task.test[:items]], best_rate()
    predictor, found, seconds, needed = job(task, queries)
    rate, alone = max(before, best_rate()), predictor.predict(queries[-1:])[0].scores
    return {
        "job": name,
        "items": len(queries),
        "seconds": seconds,
        "gigaflops": needed / seconds / 1e9,
        "best_gigaflops": rate / 1e9,
        "ratio": needed / seconds / rate,
        "agree": all(abs(score - found[-1].scores[label]) < 1e-2 for label, score in alone.items()),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    task, items = official_task(options, "mnli"), 100 if options.quick else None
    jobs = {"RoBERTa-Base cloze on mnli": masked, "SmolLM2-135M ranking on mnli": causal}
    finish(options, [share(name, job, task, items) for name, job in jobs.items()], 0.7, METHOD)

"""One cell of `icl` beside lm-evaluation-harness."""

from harness import ask_peer, official_task, timed

from clues_eval import load_method

MODEL = "HuggingFaceTB/SmolLM2-135M"
METHOD = (
    "Seconds an item. Ours includes encoding the prefix. The peer is timed on a fixed sample of the same prompts, "
    "at its best batch size. Neither side's start-up counts."
)


def compare(options, name, items, sample, batch_sizes, same, **settings):
    """`same(ours, theirs)` says whether two answers agree."""
    task, method = official_task(options, name), load_method("icl", model=MODEL, device="cpu", **settings)
    train, queries = [item.example for item in task.train(30, 1)], [item.query for item in task.test[:items]]
    method.fit(task.info, [], 0).predict(queries[:1])  # loads the weights

    def cell():
        predictor = method.fit(task.info, train, 0)
        return predictor, predictor.predict(queries)

    (predictor, ours), seconds = timed(cell)
    sampled = [index * len(queries) // sample + index % 3 for index in range(sample)]
    job = {
        "model": MODEL,
        "prompts": [predictor.answerer.layout.text(queries[index]) for index in sampled],
        "labels": task.info.labels,
        "max_new_tokens": predictor.answerer.max_new_tokens,
        "batch_sizes": batch_sizes,
    }
    peer = ask_peer("lm_eval_peer.py", job)
    best = min(peer["seconds"], key=peer["seconds"].get)
    return {
        "task": name,
        "items": len(queries),
        "peer_items": sample,
        "peer_batch_size": int(best),
        "ours": seconds / len(queries),
        "peer": peer["seconds"][best] / sample,
        "ratio": peer["seconds"][best] / sample / (seconds / len(queries)),
        "agree": all(same(ours[index], theirs) for index, theirs in zip(sampled, peer["answers"], strict=True)),
    }

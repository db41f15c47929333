"""lm-evaluation-harness on given prompts, at its fastest batch size. Loading and a warm-up are not timed."""

import json
import sys
import time

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

job = json.load(sys.stdin)
model = HFLM(job["model"], dtype=job["dtype"], device="cpu")


def ranked(prompts):
    pairs = [(prompt, f" {label}") for prompt in prompts for label in job["labels"]]
    scores = iter(model.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs], disable_tqdm=True))
    return [{label: next(scores)[0] for label in job["labels"]} for _ in prompts]


def generated(prompts):
    settings = {"until": ["\n"], "max_gen_toks": job["max_new_tokens"], "do_sample": False}
    requests = [Instance("generate_until", {}, (prompt, settings), 0) for prompt in prompts]
    return [text.strip() for text in model.generate_until(requests, disable_tqdm=True)]


work = ranked if job.get("labels") else generated
work(["Question: Who?\nAnswer: Ann\n\nQuestion: Who?\nAnswer:"])
answers, spent = [], {}


def run(size):
    """Answer the next prompts as one batch."""
    model.batch_size_per_gpu, prompts = size, job["prompts"][len(answers) :][:size]
    started = time.perf_counter()
    answers.extend(work(prompts))
    seconds, items = spent.get(size, (0, 0))
    spent[size] = seconds + time.perf_counter() - started, items + len(prompts)


for size in job["batch_sizes"]:
    run(size)
best = min(spent, key=lambda size: spent[size][0] / spent[size][1])
while len(answers) < len(job["prompts"]) and sum(seconds for seconds, _ in spent.values()) < job["seconds"]:
    run(best)
print(json.dumps({"answers": answers, "batch_size": best, "seconds_an_item": spent[best][0] / spent[best][1]}))

"""lm-evaluation-harness on given prompts, at each batch size. Loading and a first small request are not timed."""

import json
import sys
import time

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

job = json.load(sys.stdin)
model = HFLM(job["model"], dtype="float32", device="cpu")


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
seconds = {}
for size in job["batch_sizes"]:
    model.batch_size_per_gpu = size
    started = time.perf_counter()
    answers = work(job["prompts"])
    seconds[size] = time.perf_counter() - started
print(json.dumps({"answers": answers, "seconds": seconds}))

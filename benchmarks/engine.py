"""One cell of each neural method, beside the same cell in the last release. The whole of it takes over an hour.

--quick keeps the models and the jobs, but cuts the test sets, the shots and the epochs. It takes about 20 minutes.
"""

import os
import sys
from dataclasses import asdict
from statistics import fmean

from harness import HERE, RELEASE, arguments, ask_peer, finish, official_task, release_tree
from scipy.stats import ttest_rel

from clues_eval import Prediction
from clues_eval.metrics import item_s1

BERT = "google-bert/bert-base-uncased"
JOBS = {
    "auto": ("FacebookAI/roberta-large", ["mnli", "conll03", "record"], 3.5),
    "prompt-ft": (BERT, ["sst2", "conll03"], 3),
    "classic-ft": (BERT, ["sst2", "conll03"], 3),
    "icl": ("HuggingFaceTB/SmolLM2-135M", ["mnli", "conll03", "squad2"], 3),
}
AS_RELEASED = {"icl": {"calibrate": False}, "auto": {"without": "ensemble"}}
"""The settings under which a method should answer as the release does."""
METHOD = (
    f"Seconds of fitting and predicting, beside release {RELEASE}, each side with its defaults in a process of its "
    "own, after a warm-up on other texts; ours without the calibration and second model that the release lacks. "
    "The targets are for a CPU with native bfloat16; without it they are 1. "
    "Sides agree unless a paired t-test over the items' S1 gives p below 0.001."
)


def job_of(options, method, model, task):
    def pairs(items):
        return [(asdict(item.query), sorted(item.example.answer)) for item in items]

    shots = 10 if options.quick and method != "icl" else 30
    test = task.test[: options.items or (12 if options.quick else None)]
    epochs = options.epochs or (2 if options.quick else None)
    settings = {"model": model, "device": "cpu"} | ({"epochs": epochs} if epochs and method.endswith("-ft") else {})
    warm_up = [item for item in task.train(10, 2) if item.example.answer][:2]
    job = {"method": method, "settings": settings, "task": asdict(task.info), "warm_up": pairs(warm_up)}
    return job | {"train": pairs(task.train(shots, 1)), "test": [asdict(item.query) for item in test]}, test


def row_of(options, method, name):
    from clues_eval.backends.kernels import native_bfloat16

    model, _, target = JOBS[method]
    job, test = job_of(options, method, model, official_task(options, name))
    as_released = job["settings"] | AS_RELEASED.get(method, {})
    old, new = (
        ask_peer("cell.py", side, sys.executable, os.environ | {"PYTHONPATH": str(tree)})
        for tree, side in ((release_tree(), job), (HERE.parent, job | {"settings": as_released}))
    )
    old_scores, new_scores = (
        [100 * item_s1(Prediction(*answer), item.gold) for answer, item in zip(side["answers"], test, strict=True)]
        for side in (old, new)
    )
    row = {
        "method": method,
        "task": name,
        "items": len(test),
        "dtype": new["facts"]["dtype"],
        "seconds": new["seconds"],
        "release_seconds": old["seconds"],
        "ratio": old["seconds"] / new["seconds"],
        "target": target if native_bfloat16() else 1,
        "memory_share": new["megabytes"] / old["megabytes"],
        "steps": new["facts"].get("steps"),
        "release_steps": old["facts"].get("steps"),
        "s1": fmean(new_scores),
        "release_s1": fmean(old_scores),
        "same_answers": fmean(a == b for a, b in zip(old["answers"], new["answers"], strict=True)),
        "agree": old_scores == new_scores or not ttest_rel(old_scores, new_scores).pvalue < 0.001,
    }
    print(row, file=sys.stderr)
    return row


if __name__ == "__main__":
    options = arguments(__doc__, parts=list(JOBS), items="the most test items", epochs="the most epochs of -ft methods")
    methods = [options.only] if options.only else list(JOBS)
    rows = [row_of(options, method, task) for method in methods for task in JOBS[method][1]]
    finish(options, rows, min(row["target"] for row in rows), METHOD)

"""One cell of each neural method on several devices and precisions: seconds, GPU utilisation and agreement.

    python benchmarks/devices.py cpu:float32 cuda:float32 cuda:bfloat16

Agreement is with the first side. Devices draw different dropout masks, so tuned methods agree closely only on a
model whose config turns dropout off.
"""

import argparse
import json
import subprocess
from contextlib import contextmanager
from statistics import fmean

from harness import official_task, timed

from clues_eval import load_method, s1

JOBS = "prompt-ft:sst2,prompt-ft:conll03,classic-ft:sst2,classic-ft:conll03,auto:mnli,auto:conll03,auto:record"
JOBS += ",icl:mnli,icl:conll03,icl:squad2"


@contextmanager
def gpu_utilisation(device):
    """Collect nvidia-smi's percentages of time with a kernel running, five a second."""
    if not device.startswith("cuda"):
        yield []
        return
    command = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    samples, process = [], subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        yield samples
    finally:
        process.terminate()
        samples += map(int, process.communicate()[0].split())


def rows(options, name, task):
    train = [item.example for item in task.train(30, 1)]
    test, first = task.test[: options.items], None
    queries, model = [item.query for item in test], options.causal if name == "icl" else options.masked
    for side in options.sides:
        device, _, dtype = side.rpartition(":")
        method = load_method(name, model=model, device=device, dtype=dtype)
        warm_up = method.model_copy(update={"epochs": 1} if name.endswith("-ft") else {})
        warm_up.fit(task.info, [item.example for item in task.train(10, 2)], 0).predict([train[0].query])
        with gpu_utilisation(device) as samples:
            predictor, fitting = timed(method.fit, task.info, train, 0)
            found, predicting = timed(predictor.predict, queries)
        first = first or found
        pairs = list(zip(found, first, strict=True))
        scores = [
            max(s1(p.answer, gold) for gold in item.gold) * (p.status == "ok")
            for p, item in zip(found, test, strict=True)
        ]
        yield {
            "method": name,
            "task": task.name,
            "side": side,
            "seconds": round(fitting + predicting, 1),
            "fit_seconds": round(fitting, 1),
            "steps": predictor.facts().get("steps"),
            "utilisation": round(fmean(samples)) if samples else None,
            "s1": round(100 * fmean(scores), 1),
            "same_answers": round(100 * fmean(set(a.answer) == set(b.answer) for a, b in pairs), 1),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sides", nargs="+", metavar="DEVICE:DTYPE")
    parser.add_argument("--masked", default="FacebookAI/roberta-large", help="the model of all methods but icl")
    parser.add_argument("--causal", default="HuggingFaceTB/SmolLM2-135M", help="the model of icl")
    parser.add_argument("--jobs", default=JOBS, metavar="METHOD:TASK,...")
    parser.add_argument("--items", type=int, help="test items; default: all")
    parser.add_argument("--data", help="the official data; default: CLUES_DATA, then the cache")
    options = parser.parse_args()
    for name, task in (job.split(":") for job in options.jobs.split(",")):
        for row in rows(options, name, official_task(options, task)):
            print(json.dumps(row), flush=True)

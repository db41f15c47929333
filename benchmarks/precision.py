"""How far bfloat16 moves S1, beside how far another seed does, on practice tasks at 30 shots.

CORPORA is a folder of the public data sets that docs/studies.md names. A CPU without native bfloat16 emulates it.
The two precisions draw different dropout masks, so --no-dropout shows what the rounding alone does to a tuned method.
"""

import argparse
import json
import tempfile
from itertools import combinations
from pathlib import Path
from statistics import fmean

from transformers import AutoModelForMaskedLM, AutoTokenizer

from clues_eval import evaluate, import_task, load_method

SEEDS, TEST_ITEMS = range(3), 150
TASKS = {"trec": ("trec/TREC.train.all", "classification"), "sick": ("sick/SICK_train.txt", "pair")}
JOBS = [
    ("prompt-ft", "distilbert/distilbert-base-uncased", "trec"),
    ("auto", "distilbert/distilroberta-base", "sick"),
    ("icl", "HuggingFaceTB/SmolLM2-135M", "trec"),
]


def copy_without_dropout(model, folder):
    masked = AutoModelForMaskedLM.from_pretrained(model)
    masked.config.update({name: 0.0 for name in masked.config.to_dict() if "dropout" in name})
    masked.save_pretrained(folder)
    AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    return str(folder)


def row(method, model, task, suite):
    grid = {"tasks": [task], "shots": [30], "splits": [1], "seeds": SEEDS, "on_error": "raise"}
    exact, rounded = (
        list(evaluate(load_method(method, model=model, dtype=dtype), suite, **grid).to_frame().s1)
        for dtype in ("float32", "bfloat16")
    )
    return {
        "method": method,
        "model": model,
        "task": task,
        "float32": exact,
        "bfloat16": rounded,
        "moved_by_precision": fmean(abs(a - b) for a, b in zip(exact, rounded, strict=True)),
        "moved_by_seed": fmean(abs(a - b) for a, b in combinations(exact, 2)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", choices=[method for method, _, _ in JOBS])
    parser.add_argument("--no-dropout", action="store_true", help="tune copies of the models that have no dropout")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as suite, tempfile.TemporaryDirectory() as copies:
        for name, (file, kind) in TASKS.items():
            label = {"text": ["sentence_A", "sentence_B"], "label": "entailment_judgment"} if name == "sick" else {}
            import_task(options.corpora / file, name=name, out=suite, kind=kind, test_size=TEST_ITEMS, **label)
        for method, model, task in (job for job in JOBS if options.only in (None, job[0])):
            used = copy_without_dropout(model, Path(copies, model)) if options.no_dropout and method != "icl" else model
            print(json.dumps(row(method, used, task, suite)), flush=True)

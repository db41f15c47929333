"""What each part of `auto` earns, on practice tasks with RoBERTa-Base. It resumes.

CORPORA is a folder of the public data sets that docs/auto.md names.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from clues_eval import compare, evaluate, load_method, summary

# Each task's file and import flags, and the parts that it can show.
TASKS = {
    "snli": (["snli/snli.tsv", "--kind", "pair"], ["tuning"]),
    "banking77": (["banking77/train.csv", "--kind", "classification"], ["similarity", "calibration"]),
    "wnut17": (["wnut17/wnut17train.conll", "--kind", "ner"], ["typing"]),
    "fewglue-record": (["fewglue/ReCoRD/train.jsonl", "--kind", "mrc"], ["pointing", "aliases"]),
    "subjqa": (["subjqa/restaurants/dev.csv", "--kind", "mrc"], ["pointing", "abstaining"]),
}


def with_entities(source, folder):
    """Most of its sentences name nothing, which would put the floor at 93."""
    sentences = source.read_text("utf-8").replace("\n\t\n", "\n\n").split("\n\n")
    (folder / source.name).write_text("\n\n".join(s for s in sentences if "\tB-" in s), "utf-8")
    return folder / source.name


def practice_suite(corpora, out, items):
    for name, ((file, *flags), _) in TASKS.items():
        if not (out / "suite" / name).is_dir():
            source = with_entities(corpora / file, out) if name == "wnut17" else corpora / file
            held_out = source.with_name("dev32.jsonl")
            test = ["--test", held_out] if held_out.is_file() else ["--test-size", str(items)]
            command = [sys.executable, "-m", "clues_eval", "import", source, *flags, *test, "--shots", "30"]
            subprocess.run([*command, "--name", name, "--out", out / "suite"], check=True, stdout=sys.stderr)
    return out / "suite"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--items", type=int, default=100, help="test texts of each task")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    suite = practice_suite(options.corpora, options.out, options.items)
    for task, (_, parts) in TASKS.items():
        grid = {"suite": suite, "tasks": [task], "splits": range(1, options.splits + 1)}
        whole, *others = (
            evaluate(
                load_method("auto", model="FacebookAI/roberta-base", without=[part] if part else []),
                out=options.out / f"{task}-{part or 'whole'}",
                **grid,
            )
            for part in ("", *parts)
        )
        score = summary(whole).iloc[0]
        for part, other in zip(parts, others, strict=True):
            gain = compare(whole, other).iloc[0]
            figures = {"s1": score["mean"], "floor": score["floor"], **gain[["difference", "low", "high"]]}
            print(
                json.dumps({"task": task, "part": part} | {k: round(float(v), 1) for k, v in figures.items()}),
                flush=True,
            )

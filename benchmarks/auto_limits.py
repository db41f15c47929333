"""Why `auto` scores little on some tasks: each is run with one thing changed at a time. It resumes.

Run it as `python -m benchmarks.auto_limits CORPORA`, with a folder of the public data sets that docs/auto.md names.
"""

import argparse
from pathlib import Path

from benchmarks.auto_ablation import show
from clues_eval import evaluate, load_method, summary
from studies.practice import TOPICS, command

ENGLISH, CHINESE = "FacebookAI/roberta-base", "google-bert/bert-base-chinese"
MULTILINGUAL = "FacebookAI/xlm-roberta-base"
HOTEL = "hotel/ChnSentiCorp_htl_all.csv --kind classification"
TNEWS = "tnews/train_few_all.json --kind classification --text sentence --label label"
# Each task's flags for `import`, and its models. Without `--label-names` the labels are the file's numbers.
TASKS = {
    "tnews-numbered": (TNEWS, [CHINESE]),
    "tnews": (f"{TNEWS} --label-names {TOPICS}", [CHINESE, ENGLISH]),
    "hotel-numbered": (HOTEL, [CHINESE]),
    "hotel": (f"{HOTEL} --label-names 0=差,1=好", [CHINESE]),
    "xquad-es": ("xquad/xquad.es.json --kind mrc --language es", [MULTILINGUAL, ENGLISH]),
    "xquad-en": ("xquad/xquad.en.json --kind mrc", [MULTILINGUAL, ENGLISH]),
}


def import_task(name, corpora, suite):
    """Import a task with three splits, unless the suite has it. Six of XQuAD's passages have about 30 questions."""
    if not (suite / name).is_dir():
        shots, held_out = (6, 20) if name.startswith("xquad") else (30, 100)
        flags = f"{TASKS[name][0]} --shots {shots} --test-size {held_out} --splits 3 --name {name}"
        command("import", *flags.split(), "--out", suite.resolve(), folder=corpora)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/limits"))
    parser.add_argument("--tasks", default=",".join(TASKS))
    options = parser.parse_args()
    suite = options.out / "suite"
    for task in options.tasks.split(","):
        import_task(task, options.corpora, suite)
        for model in TASKS[task][1]:
            method = load_method("auto", model=model, without="tuning")
            run = evaluate(method, suite, tasks=[task], out=options.out / f"{task}-{Path(model).name}")
            for metric in ["s1", "squad-f1"] if task.startswith("xquad") else ["s1", "macro-f1"]:
                score = summary(run, metric=metric).iloc[0][["mean", "low", "high", "floor"]]
                show({"task": task, "model": model, "metric": metric, **score})

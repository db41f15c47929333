"""`transfer` and its student beside the `setfit` package, on five tasks with eight examples of each label.

All use their defaults, and SetFit all-mpnet-base-v2. It prints a line for each draw, and takes over an hour.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from harness import HERE, ask_peer, default_dtype, measured, peer_python, timed
from practice import LABEL_NAMES, READERS, label_first

from clues_eval import fit
from clues_eval.backends.cache import ACTIVATIONS

MODEL = "sentence-transformers/all-mpnet-base-v2"
PER_LABEL, TIMED_ROWS, JOB_ROWS = 8, 3000, 100_000
EMOTIONS = {"2": "anger", "17": "joy", "20": "optimism", "25": "sadness"}  # those of TweetEval
METHOD = (
    "Seconds are from the examples to 100,000 labelled rows, in each task's first draw, whose cache is empty. Fitting "
    "and distilling are measured. Labelling is projected: ours from `predict --load` on 3,000 rows less its start-up, "
    "which counts once, and SetFit's from the test items."
)


def named(rows, names):
    return [(row["text"], names[row["label"]]) for row in rows if row["label"] in names]


def emotions(path):
    cells = (line.split("\t") for line in path.read_text("utf-8").rstrip("\n").split("\n"))
    return named([{"text": text, "label": labels} for text, labels, _ in cells], EMOTIONS)


def tasks(root):
    """Each task's pool of examples, and test rows from which no setting of `transfer` was chosen."""
    for name, test in {
        "sst2": "sst2/stsa.binary.test",
        "sst5": "sst5/stsa.fine.test",
        "trec": "trec/TREC.test.all",
    }.items():
        sides = READERS[name](root), label_first(root / test, "latin-1")
        yield name, *(named(rows, LABEL_NAMES[name]) for rows in sides)
    with (root / "ag_news/test.csv").open(encoding="utf-8", newline="") as file:
        titles = named([{"text": row[1], "label": row[0]} for row in csv.reader(file)], LABEL_NAMES["ag_news"])
    yield "headlines", titles[:3000], titles[3000:]
    yield "emotions", emotions(root / "go_emotions/dev.tsv"), emotions(root / "go_emotions/test.tsv")


def accuracy(found, test):
    return 100 * fmean(label == wanted for label, (_, wanted) in zip(found, test, strict=True))


def labelling_cost(student, texts):
    """The projected seconds of the whole job from the command line, and the megabytes of the sample."""
    costs = []
    for count in (1, TIMED_ROWS):
        rows = student.with_name("rows.jsonl")
        rows.write_text("".join(json.dumps({"text": texts[n % len(texts)]}) + "\n" for n in range(count)))
        costs.append(measured("predict", "--load", student, "--input", rows, "--out", student.with_name("out.csv")))
    start_up, sample = costs
    return start_up.seconds + (sample.seconds - start_up.seconds) * JOB_ROWS / TIMED_ROWS, sample.megabytes


def ours(train, unlabelled, test, is_timed):
    texts = [text for text, _ in test]
    teacher, fitting = timed(fit, [{"text": text, "label": label} for text, label in train], "classification")
    with tempfile.TemporaryDirectory() as scratch:
        result, distilling = timed(teacher.distill, unlabelled, Path(scratch, "student"))
        found = result.load().predict(texts)
        row = {
            "teacher": accuracy(teacher.predict(texts)["prediction"], test),
            "student": accuracy(found["prediction"], test),
            "confidence": 100 * found["confidence"].mean(),
            "agreement": result.score.mean,
        }
        if is_timed:
            labelling, megabytes = labelling_cost(result.folder, unlabelled)
            row |= {"seconds": fitting + distilling + labelling, "distilling": distilling, "megabytes": megabytes}
    return row


def setfit(train, test, seed, is_timed):
    labels = sorted({label for _, label in train})
    job = {"text": [text for text, _ in train], "label": [labels.index(label) for _, label in train]}
    reply = ask_peer("setfit_peer.py", {"model": MODEL, "seed": seed, "train": job, "test": [t for t, _ in test]})
    row = {"setfit": accuracy([labels[index] for index in reply["labels"]], test)}
    labelling = (reply["seconds"] - reply["fit_seconds"]) * JOB_ROWS / len(test)
    return row | ({"setfit_seconds": reply["fit_seconds"] + labelling} if is_timed else {})


def rows_of(name, pool, test, options):
    """The draws differ in their examples. They share the test items, and the rows that the teacher labels."""
    test = random.Random(0).sample(test, min(options.items, len(test)))
    asked, labels = {text for text, _ in test}, sorted({label for _, label in pool})
    pool = [row for row in pool if row[0] not in asked]
    ACTIVATIONS.clear()
    for seed in range(options.draws):
        draw = random.Random(seed)
        train = [row for label in labels for row in draw.sample([one for one in pool if one[1] == label], PER_LABEL)]
        row = {"task": name, "draw": seed} | ours(train, [text for text, _ in pool], test, seed == 0)
        if seed < options.peer_draws:
            row |= setfit(train, test, seed, seed == 0)
        print(json.dumps(row), flush=True)
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpora", type=Path, default=HERE.parents[1] / "shared/corpora", help="as in docs/studies.md"
    )
    parser.add_argument("--items", type=int, default=300, help="test items of each task")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--peer-draws", type=int, default=3, help="SetFit runs on only so many of the draws")
    parser.add_argument("--quick", action="store_true", help="only the two cheapest tasks")
    options = parser.parse_args()
    if not options.corpora.is_dir():
        sys.exit(f"{options.corpora}: no such folder; give --corpora")
    peer_python()
    chosen = [task for task in tasks(options.corpora) if not options.quick or task[0] in ("sst2", "headlines")]
    rows = [row for task in chosen for row in rows_of(*task, options)]
    paired = [row for row in rows if "setfit" in row]
    first = [row for row in paired if row["draw"] == 0]
    result = {
        "student_minus_teacher": fmean(row["student"] - row["teacher"] for row in rows),
        "student_minus_setfit": fmean(row["student"] - row["setfit"] for row in paired),
        "ratio": sum(row["setfit_seconds"] for row in first) / sum(row["seconds"] for row in first),
    }
    print(json.dumps(result | {"dtype": default_dtype(), "method": METHOD}))

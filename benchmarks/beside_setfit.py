"""`transfer` beside the `setfit` package on five classification tasks, with eight examples of each label.

Both sides use their defaults, with all-mpnet-base-v2. On two cores it takes about 40 minutes, and --quick about 10.
"""

import argparse
import csv
import json
import random
import sys
from pathlib import Path
from statistics import fmean, stdev

from harness import HERE, ask_peer, default_dtype, peer_python, timed
from practice import LABEL_NAMES, READERS, label_first

from clues_eval import FewShotClassifier
from clues_eval.backends.cache import ACTIVATIONS

MODEL = "sentence-transformers/all-mpnet-base-v2"
PER_LABEL = 8
EMOTIONS = {"2": "anger", "17": "joy", "20": "optimism", "25": "sadness"}  # those of TweetEval
METHOD = (
    "One draw of examples for each task. Seconds are for fitting and predicting, after a warm-up that loads the "
    "models; ours include calibrating the confidence. The margin is 1.96 standard errors over the test items."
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


def row_of(name, pool, test, options):
    draw, labels = random.Random(options.seed), sorted({label for _, label in pool})
    train = [row for label in labels for row in draw.sample([row for row in pool if row[1] == label], PER_LABEL)]
    (texts, gold), (asked, right) = zip(*train, strict=True), zip(*draw.sample(test, options.items), strict=True)
    job = {"text": texts, "label": list(map(labels.index, gold))}
    reply = ask_peer("setfit_peer.py", {"model": MODEL, "seed": options.seed, "train": job, "test": asked})
    ACTIVATIONS.clear()
    classifier, fitting = timed(FewShotClassifier(device="cpu").fit, texts, gold)
    found, predicting = timed(classifier.predict, asked)
    ours = [100.0 * (label == wanted) for label, wanted in zip(found.tolist(), right, strict=True)]
    theirs = [100.0 * (labels[index] == wanted) for index, wanted in zip(reply["labels"], right, strict=True)]
    gains = [a - b for a, b in zip(ours, theirs, strict=True)]
    row = {
        "task": name,
        "accuracy": fmean(ours),
        "setfit_accuracy": fmean(theirs),
        "gain": fmean(gains),
        "margin": 1.96 * stdev(gains) / len(gains) ** 0.5,
        "seconds": fitting + predicting,
        "fit_seconds": fitting,
        "setfit_seconds": reply["seconds"],
        "setfit_fit_seconds": reply["fit_seconds"],
    }
    print(row, file=sys.stderr)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpora", type=Path, default=HERE.parents[1] / "shared/corpora", help="as in docs/studies.md"
    )
    parser.add_argument("--items", type=int, default=200, help="test items of each task")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="only the two cheapest tasks")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if not options.corpora.is_dir():
        sys.exit(f"{options.corpora}: no such folder; give --corpora")
    peer_python()
    FewShotClassifier(device="cpu", calibration_folds=0).fit(["Rain again.", "Clear skies."], ["wet", "dry"])
    chosen = [task for task in tasks(options.corpora) if not options.quick or task[0] in ("sst2", "headlines")]
    rows = [row_of(*task, options) for task in chosen]
    result = {
        "gain": fmean(row["gain"] for row in rows),
        "margin": sum(row["margin"] ** 2 for row in rows) ** 0.5 / len(rows),
        "target_gain": 3,
        "ratio": sum(row["setfit_seconds"] for row in rows) / sum(row["seconds"] for row in rows),
        "target": 3,
        "method": METHOD,
        "quick": options.quick,
        "dtype": default_dtype(),
        "rows": rows,
    }
    summary = "{gain:+.1f} ± {margin:.1f} points of accuracy, at {ratio:.1f} times SetFit's speed. {method}"
    print(json.dumps(result) if options.json else summary.format(**result))

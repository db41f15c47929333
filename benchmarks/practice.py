"""The practice tasks on which confidence, `--review` and the list of mislabelled rows are measured.

`--corpora` names a folder with the publishers' files, under the names below.
"""

import argparse
import csv
import logging
import random
from pathlib import Path
from typing import NamedTuple

from clues_eval import load_method


class PracticeTask(NamedTuple):
    name: str
    rows: list[dict]
    """Each has `text`, or `premise` and `hypothesis`; and `label`, which is a list where there may be several."""

    @property
    def kind(self):
        return "pair" if "premise" in self.rows[0] else "classification"

    def draw(self, seed):
        return random.Random(seed).sample(self.rows, len(self.rows))


def _lines(path, encoding="utf-8"):
    return path.read_text(encoding).rstrip("\n").split("\n")


def _label_first(path, encoding="utf-8"):
    return [{"text": line[2:], "label": line[0]} for line in _lines(path, encoding)]


def _label_and_text(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [{"text": text, "label": label} for label, text in list(csv.reader(file))[1:] if text]


def _pairs(lines, *columns):
    cells = (line.split("\t") for line in lines)
    return [dict(zip(("premise", "hypothesis", "label"), (row[n] for n in columns), strict=True)) for row in cells]


def _emotions(path):
    return [
        {"text": text, "label": labels.split(",")} for text, labels, _ in (line.split("\t") for line in _lines(path))
    ]


READERS = {
    "trec": lambda root: _label_first(root / "trec/TREC.train.all", "latin-1"),
    "ag_news": lambda root: _label_and_text(root / "ag_news/train_sample.csv"),
    "sst2": lambda root: _label_first(root / "sst2/stsa.binary.train"),
    "sst5": lambda root: _label_first(root / "sst5/stsa.fine.train"),
    "hotel": lambda root: _label_and_text(root / "hotel/ChnSentiCorp_htl_all.csv"),
    "sick": lambda root: _pairs(_lines(root / "sick/SICK_train.txt")[1:], 1, 2, 4),
    "snli": lambda root: _pairs(_lines(root / "snli/snli.tsv"), 1, 2, 0),
    "go_emotions": lambda root: _emotions(root / "go_emotions/dev.tsv"),
}


def methods_named(names):
    logging.getLogger("clues_eval").setLevel(logging.ERROR)
    return [load_method(name, **({"dtype": "float32"} if name == "embed" else {})) for name in names.split(",")]


def practice(description, size, tasks=tuple(READERS)):
    """Parse the flags. Returns the number of draws, and each task, cut to `size` rows, with each method."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpora", type=Path, required=True)
    parser.add_argument("--methods", default="naive-bayes,tfidf")
    parser.add_argument("--tasks", default=",".join(tasks))
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    chosen = [
        PracticeTask(name, random.Random(1).sample(READERS[name](options.corpora), size))
        for name in options.tasks.split(",")
    ]
    return options.draws, [(task, method) for method in methods_named(options.methods) for task in chosen]


def predictions(fitted, rows):
    """Return whether each prediction is exactly right, and its confidence."""
    frame = fitted.predict([{key: value for key, value in row.items() if key != "label"} for row in rows])
    right = [_as_set(found) == _as_set(row["label"]) for found, row in zip(frame["prediction"], rows, strict=True)]
    return right, frame["confidence"].to_numpy()


def _as_set(answer):
    return {answer} if isinstance(answer, str) else set(answer)

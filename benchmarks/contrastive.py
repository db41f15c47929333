"""`embed`, frozen and with `contrastive=true`, beside the `setfit` package on two practice tasks at 30 shots.

CORPORA is a folder of the public data sets that docs/studies.md names.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from harness import ask_peer, measured, peer_python

from clues_eval import compare, evaluate, load_method, summary

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TASKS = {"trec": "trec/TREC.train.all", "news": "ag_news/train_sample.csv"}


class SetFit:
    def fit(self, task, train, seed):
        self.labels, self.seed = task.labels, seed
        self.train = {
            "text": [example.query.context for example in train],
            "label": [task.labels.index(min(example.answer)) for example in train],
        }
        return self

    def predict(self, queries):
        job = {"model": MODEL, "seed": self.seed, "train": self.train, "test": [query.context for query in queries]}
        self.reply = ask_peer("setfit_peer.py", job)
        return [[self.labels[index]] for index in self.reply["labels"]]

    def facts(self):
        return {"own_seconds": self.reply["seconds"]}


def rows(task, suite, out, splits):
    """Seconds are for one cell, without start-up on either side."""
    methods = {
        "setfit": SetFit(),
        "embed": load_method("embed", model=MODEL, device="cpu"),
        "embed, contrastive": load_method("embed", model=MODEL, device="cpu", contrastive=True),
    }
    grid = {"suite": suite, "tasks": [task], "splits": range(1, splits + 1)}
    runs = {name: evaluate(method, out=out / task / name, **grid) for name, method in methods.items()}
    for name, run in runs.items():
        score, gain = summary(run).iloc[0], compare(run, runs["setfit"]).iloc[0]
        figures = {
            **score[["mean", "low", "high"]],
            **{f"minus_setfit_{key}": gain[key] for key in ("difference", "low", "high")},
            "seconds": fmean(cell.facts.get("own_seconds", cell.seconds) for cell in run.cells),
        }
        yield {"task": task, "method": name} | {key: round(float(value), 1) for key, value in figures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    (
        peer_python(),
        load_method("embed", model=MODEL, device="cpu").checkpoint().shared_model("sentence"),
    )  # loading is not timed
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch) / "suite"
        for task, file in TASKS.items():
            flags = ["--kind", "classification", "--shots", 30, "--name", task, "--out", suite]
            measured("import", options.corpora / file, *flags)
            for row in rows(task, suite, Path(scratch), options.splits):
                print(json.dumps(row), flush=True)

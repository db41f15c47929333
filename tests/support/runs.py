"""Runs on the starter suite that the tests of statistics and reports share, and a small suite to change."""

import functools
import json
import shutil

from clues_eval import evaluate, load_method
from tests.support import ROOT, Oracle


class Noisy(Oracle):
    """An oracle whose wrong answers are labels of the task, where it has labels."""

    def predict(self, queries):
        answers = super().predict(queries)
        return [
            [self.random.choice(query.candidates)] if answer == ["wrong"] and query.candidates else answer
            for query, answer in zip(queries, answers, strict=True)
        ]


@functools.cache
def starter_runs(base):
    """A folder of runs on sentiment and entities, made once in pytest's base folder. Tests must not change it."""
    root = base / "starter-runs"
    grid = {"suite": "starter", "tasks": ["sentiment", "entities"], "shots": [10, 30]}
    evaluate(Noisy(accuracy=0.9), out=root / "good", **grid)
    evaluate(Noisy(accuracy=0.89), out=root / "alike", **grid)
    evaluate(Noisy(accuracy=0.2), out=root / "poor", seeds=[0, 1], **grid)
    evaluate(Oracle(), out=root / "perfect", splits=[2], **grid)
    evaluate(load_method("empty"), out=root / "empty", **grid)
    return root


def starter_copy(folder, task="sentiment", name=None, keep=lambda split: True, declare=""):
    """Copies a starter task into the suite `folder`, with only the splits to `keep` and more lines in its task file."""
    home = shutil.copytree(ROOT / "splits/starter" / task, folder / (name or task))
    stored = json.loads((home / "splits.json").read_text())
    (home / "splits.json").write_text(json.dumps(stored | {"splits": list(filter(keep, stored["splits"]))}))
    (home / "task.yaml").write_text((home / "task.yaml").read_text() + declare)
    return home

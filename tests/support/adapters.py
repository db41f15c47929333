"""Adapters for tests of the runner."""

import os

ADAPTER = """
import os, random, time

class Adapter:
    def __init__(self, word="a", api_key=None, base_url=None):
        self.word, self.api_key, self.base_url = word, api_key, base_url

    def fit(self, task, train, seed):
        print("chatter")
        if log := os.environ.get("FIT_LOG"):
            with open(log, "a") as file:
                file.write("fit\\n")
            time.sleep(0.05)
        if len(train) == int(os.environ.get("FAIL_AT", -1)):
            raise RuntimeError("out of luck")
        self.answers = [example.answer for example in train]
        return self

    def predict(self, queries):
        return [random.choice(self.answers) for _ in queries]
"""
GRID = ["--suite", "starter", "--tasks", "sentiment"]


class Echo:
    def fit(self, task, train, seed):
        assert not hasattr(self, "answer")
        self.answer = train[0].answer
        return self

    def predict(self, queries):
        return [self.answer for _ in queries]


class Precise(Echo):
    """Chooses its precision by the machine, as a built-in method does."""

    def __init__(self, dtype="auto"):
        self.dtype = dtype

    def identity(self):
        return {"settings": {}, "dtype": os.environ["BEST_DTYPE"] if self.dtype == "auto" else self.dtype}

    def pinned(self, identity):
        return Precise(identity["dtype"]) if self.dtype == "auto" else self

    def facts(self):
        return {"dtype": self.identity()["dtype"]}


def predictions(folder):
    """The content of each cell's predictions file, by its name."""
    return {path.name: path.read_text() for path in folder.glob("*/shots*.jsonl")}

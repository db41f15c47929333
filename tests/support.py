import contextlib
import io
import json
from pathlib import Path
from typing import NamedTuple

from clues_eval import Example, Query

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def cli(*arguments):
    """The command line, in this process. An exception that escapes it fails the test."""
    from clues_eval.cli import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def example(context, question, *answer, candidates=()):
    return Example(Query(context, question, candidates=candidates), frozenset(answer))


def examples(task, shots=10, split=1):
    return [item.example for item in task.train(shots, split)]


def queries(task, count=None):
    return [item.query for item in task.test[:count]]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]

"""Trains the intermediate models into a folder. It resumes, and keeps those that are there."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from clues_eval import CluesError, train
from clues_eval.methods.models import LARGE_MASKED
from clues_eval.protocol import Kind
from clues_eval.suites.suite import open_suite
from clues_eval.suites.task import Task
from studies.intermediate import data

# The upper half of the layers, as in `auto`, at the usual rate for RoBERTa-Large (Liu et al. 2019).
SETTINGS = {"model": LARGE_MASKED.name, "revision": LARGE_MASKED.revision, "layers": 12, "epochs": 2}
SETTINGS |= {"learning_rate": 3e-5, "batch_size": 8}


class Practice(NamedTuple):
    """What one model is trained on."""

    kind: Kind
    read: Callable[[Path], list[data.Row]]


# A model whose name says NLI or NER would be taken for one that saw MNLI or CoNLL-2003.
MODELS = {
    "inference": Practice("pair", data.nli_wiki),
    "names": Practice("ner", data.wikigold),
    "answers": Practice("pair", data.qamr),
    "sentiment": Practice("classification", data.imdb),
}


def write_rows(name: str, downloads: Path, tests: Sequence[Task], out: Path) -> Path:
    """Write a model's training file. The model's card takes the data set's name from it."""
    read = MODELS[name].read
    rows = read(downloads)
    kept = data.without_test_text(rows, tests)
    print(f"{name}: {len(rows) - len(kept)} of {len(rows):,} rows share text with a test set.", file=sys.stderr)
    file = out / f"{read.__name__}.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in kept), "utf-8")
    return file


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/intermediate"))
    parser.add_argument("--downloads", type=Path, help="where the data sets are, or go; default: in --out")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    try:
        tasks = list(open_suite().tasks())
        for model in options.only:
            if not (options.out / model).is_dir():
                file = write_rows(model, options.downloads or options.out / "downloads", tasks, options.out)
                print(train(file, MODELS[model].kind, out=options.out / model, settings=SETTINGS, language="en"))
    except CluesError as error:
        sys.exit(f"error: {error}")

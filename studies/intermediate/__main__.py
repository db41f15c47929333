"""Trains the two intermediate models into a folder. It keeps one that is there."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from clues_eval import CluesError, train
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.training import Recipe
from clues_eval.methods.models import LARGE_MASKED
from clues_eval.suites.suite import open_suite
from clues_eval.suites.task import Task
from clues_eval.utils.progress import info, printing_messages
from studies.intermediate import clozes, data

# The upper half of the layers, as in `auto`, at the usual rate for RoBERTa-Large (Liu et al. 2019).
LAYERS, RATE, BATCH_SIZE = 12, 3e-5, 8
CLOZES = {data.nli_wiki: clozes.INFERENCE, data.qamr: clozes.ANSWERS, data.imdb: clozes.SENTIMENT}


def rows_of(read: Callable[[Path], list[data.Row]], downloads: Path, tests: Sequence[Task]) -> list[data.Row]:
    rows = read(downloads)
    kept = data.without_test_text(rows, tests)
    info(f"{read.__name__}: {len(rows) - len(kept)} of {len(rows):,} rows share text with a test set, and are dropped.")
    return kept


def train_clozes(downloads: Path, tests: Sequence[Task], out: Path) -> None:
    sets = {read.__name__: (task, rows_of(read, downloads, tests)) for read, task in CLOZES.items()}
    recipe = Recipe(
        learning_rate=RATE, batch_size=BATCH_SIZE, epochs=1, warmup_steps=0, warmup_share=0.1, decay=True, stop_loss=0
    )
    clozes.tune(Checkpoint.resolve(LARGE_MASKED.name, LARGE_MASKED.revision), sets, LAYERS, recipe, out)


def train_names(downloads: Path, tests: Sequence[Task], out: Path) -> None:
    file = out.with_name("wikigold.jsonl")  # the model's card takes the data set's name from it
    file.write_text("".join(json.dumps(row) + "\n" for row in rows_of(data.wikigold, downloads, tests)), "utf-8")
    settings = {"revision": LARGE_MASKED.revision, "layers": LAYERS, "learning_rate": RATE, "batch_size": BATCH_SIZE}
    info(str(train(file, "ner", LARGE_MASKED.name, out, settings=settings | {"epochs": 2}, language="en")))


# A model whose name says NLI or NER would be taken for one that saw MNLI or CoNLL-2003.
MODELS = {"clozes": train_clozes, "names": train_names}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/intermediate"))
    parser.add_argument("--downloads", type=Path, help="where the data sets are, or go; default: in --out")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    try:
        tasks = list(open_suite().tasks())
        with printing_messages():
            for name, make in MODELS.items():
                if not (options.out / name).is_dir():
                    make(options.downloads or options.out / "downloads", tasks, options.out / name)
    except CluesError as error:
        sys.exit(f"error: {error}")

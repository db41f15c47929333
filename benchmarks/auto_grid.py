"""One task's 15 cells of `auto` in one run, beside 15 runs of one cell each."""

import tempfile
from itertools import product
from pathlib import Path

from harness import arguments, finish, run_command

from clues_eval import load_method, load_run

METHOD = (
    "Seconds for the grid, with each command's start-up. "
    "They agree if each cell's predictions file is the same, byte for byte."
)

if __name__ == "__main__":
    options = arguments(__doc__)
    suite, task, model = (
        ("starter", "entities", "distilbert/distilroberta-base")
        if options.quick
        else ("clues", "sst2", "FacebookAI/roberta-base")
    )
    load_method("auto", model=model).checkpoint().frozen("masked")  # the download is not timed
    command = ["auto", "--model", model, "--suite", suite, "--tasks", task, "--out"]
    with tempfile.TemporaryDirectory() as scratch:
        together, apart = Path(scratch, "together"), Path(scratch, "apart")
        ours = run_command(options, *command, together)
        cells = product((10, 20, 30), range(1, 6))
        peer = sum(run_command(options, *command, apart, "--shots", shots, "--splits", split) for shots, split in cells)
        files = [[Path(row["predictions"]).read_bytes() for row in load_run(run).rows] for run in (together, apart)]
    row = {"task": task, "model": model, "ours": ours, "peer": peer, "ratio": peer / ours}
    finish(options, [row | {"agree": files[0] == files[1]}], 1.5, METHOD)

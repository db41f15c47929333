"""One task's 15 cells of `auto` in one run, beside 15 runs of one cell each."""

import tempfile
from itertools import product
from pathlib import Path

from harness import arguments, finish, run_command

from clues_eval import load_method, load_run

MODEL, TASK = "distilbert/distilroberta-base", "entities"
METHOD = (
    "Seconds for the grid, with each command's start-up; --quick times the separate runs on two of the five splits. "
    "They agree if each cell's predictions file is the same, byte for byte."
)


def predictions(run):
    return {(row["shots"], row["split"]): Path(row["predictions"]).read_bytes() for row in load_run(run).rows}


if __name__ == "__main__":
    options = arguments(__doc__)
    load_method("auto", model=MODEL).checkpoint().shared_model("masked")  # the download is not timed
    command = ["auto", "--model", MODEL, "--suite", "starter", "--tasks", TASK, "--out"]
    cells = list(product((10, 20, 30), range(1, 3 if options.quick else 6)))
    with tempfile.TemporaryDirectory() as scratch:
        together, apart = Path(scratch, "together"), Path(scratch, "apart")
        ours = run_command(options, *command, together)
        each = [run_command(options, *command, apart, "--shots", shots, "--splits", split) for shots, split in cells]
        agree = predictions(apart).items() <= predictions(together).items()
    peer = 15 * sum(each) / len(each)
    row = {"task": TASK, "model": MODEL, "ours": ours, "peer": peer, "ratio": peer / ours, "agree": agree}
    finish(options, [row], 1.5, METHOD)

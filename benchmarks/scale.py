"""Time and peak memory at ten times an official test set, and at ten times 50 leaderboard entries."""

import json
import tempfile
from pathlib import Path

from harness import HERE, arguments, finish, measured, official_task

from clues_eval import load_run

METHOD = (
    "Each command in a process of its own. The ratio is ten times the small job's seconds over the large job's, so "
    "linear growth gives 1; for a method they are the seconds of predicting. The sizes agree if their scores do."
)
SMALL_MODELS = dict.fromkeys(["auto", "classic-ft"], "distilbert/distilroberta-base") | {"icl": "distilbert/distilgpt2"}


def suite_of(task, copies, folder):
    """Each copy of a text ends in a number of its own, so that nothing remembered can be used again."""

    def write(name, rows):
        (folder / task.name / f"{task.name}_{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    (folder / task.name).mkdir(parents=True)
    rows = [item.to_row() for item in task.test]
    write("test", [r | {"id": f"{r['id']}-{n}", "context": f"{r['context']} {n}"} for n in range(copies) for r in rows])
    write("train_10_1", [item.to_row() for item in task.train(10, 1)])
    return folder


def row_of(job, small, large, seconds, agree):
    sizes = {"megabytes": small.megabytes, "megabytes_at_10x": large.megabytes}
    times = {"seconds": seconds[0], "seconds_at_10x": seconds[1], "ratio": 10 * seconds[0] / seconds[1]}
    return {"job": job, **times, **sizes, "agree": agree}


def test_set(method, task, scratch):
    costs, cells = [], []
    for copies in (1, 10):
        suite, out = suite_of(task, copies, scratch / f"{method}{copies}"), scratch / f"{method}{copies}-run"
        model = ["--model", SMALL_MODELS[method]] if method in SMALL_MODELS else []
        costs.append(measured("run", method, *model, "--suite", suite, "--out", out))
        cells += load_run(out).cells
    seconds = [
        cell.facts["predict_seconds"] if model else cost.seconds for cell, cost in zip(cells, costs, strict=True)
    ]
    return row_of(f"{method} on {task.name}", *costs, seconds, abs(cells[0].s1 - cells[1].s1) < 5)


def leaderboard(scratch):
    entry, costs, tables = json.loads((HERE.parent / "leaderboard/entries/random.json").read_text()), [], []
    for count in (50, 500):
        (folder := scratch / f"board{count}" / "entries").mkdir(parents=True)
        for number in range(count):
            (folder / f"{number}.json").write_text(json.dumps(entry | {"name": f"copy {number}"}))
        costs.append(measured("leaderboard", "--leaderboard", folder.parent, "--out", scratch / "table.json"))
        rows = json.loads((scratch / "table.json").read_text())["entries"]
        tables.append(next([score["mean"] for score in row["scores"]] for row in rows if row["name"] == "copy 0"))
    return row_of("leaderboard of 50 full entries", *costs, [cost.seconds for cost in costs], tables[0] == tables[1])


if __name__ == "__main__":
    options = arguments(__doc__)
    jobs = [("majority", "conll03"), ("icl", "sst2")]
    jobs += [] if options.quick else [("auto", "sst2"), ("classic-ft", "sst2")]
    with tempfile.TemporaryDirectory() as folder:
        rows = [test_set(method, official_task(options, task), Path(folder)) for method, task in jobs]
        finish(options, [*rows, leaderboard(Path(folder))], 1, METHOD)

"""Time and peak memory on large inputs.

`release` runs two jobs on 50,000 test items beside the last release. `growth` sets ten times an official test set, and
ten times 50 leaderboard entries, against the plain size.
"""

import json
import shutil
import tempfile
from itertools import cycle
from math import isclose
from pathlib import Path

from harness import HERE, RELEASE, arguments, finish, measured, official_task, release_tree

from clues_eval import load_run

ITEMS, SPEEDUP, MEMORY_SAVING = 50_000, 5, 3
METHODS = {
    "release": f"Beside release {RELEASE}, the aim is {SPEEDUP} times its speed in 1/{MEMORY_SAVING} of its memory, "
    "and the ratio is the smaller share of those two aims that is reached. The sides agree if their figures do.",
    "growth": "For growth, the ratio is ten times the small job's seconds over the large job's, so linear growth gives "
    "1; for a model they are the seconds of predicting. The sizes agree if their scores do.",
}
SMALL_MODELS = dict.fromkeys(["auto", "classic-ft"], "distilbert/distilroberta-base") | {"icl": "distilbert/distilgpt2"}


def suite_of(task, items, folder, shots=10, splits=(1,)):
    """Repeat a task's test set up to this many items. Each copy of a text has its own ending, so no cache helps."""

    def write(name, rows):
        with (home / f"{task.name}_{name}.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    (home := folder / task.name).mkdir(parents=True)
    shutil.copy(HERE.parent / f"tasks/{task.name}.yaml", home / "task.yaml")
    rows = zip(range(items), cycle([item.to_row() for item in task.test]))
    write("test", (row | {"id": str(n), "context": f"{row['context']} {n // len(task.test)}"} for n, row in rows))
    for split in splits:
        write(f"train_{shots}_{split}", (item.to_row() for item in task.train(shots, split)))
    return folder


def release_row(job, old, new, figures):
    speedup, share = old.seconds / new.seconds, new.megabytes / old.megabytes
    return {
        "job": job,
        **new._asdict(),
        **{f"release_{name}": value for name, value in old._asdict().items()},
        "speedup": speedup,
        "cpu_speedup": old.cpu_seconds / new.cpu_seconds,
        "memory_share": share,
        "ratio": min(speedup / SPEEDUP, 1 / share / MEMORY_SAVING),
        "agree": all(isclose(a, b, abs_tol=1e-6) for a, b in zip(*figures, strict=True)),
    }


def beside_release(task, scratch):
    """`majority` on five splits, and `compare` of that run with one of `tfidf`, whose predictions have scores."""
    suite = suite_of(task, ITEMS, scratch / "large", shots=30, splits=range(1, 6))
    trees = {"old": release_tree(), "new": None}
    runs = [measured("run", "majority", "--suite", suite, "--out", scratch / side, tree=trees[side]) for side in trees]
    measured("run", "tfidf", "--suite", suite, "--out", scratch / "tfidf")
    comparisons, tests = [], []
    for side, tree in trees.items():
        out = scratch / f"{side}.json"
        comparisons.append(measured("compare", scratch / "tfidf", scratch / "old", "--out", out, tree=tree))
        tests.append([row[key] for row in json.loads(out.read_text())["rows"] for key in ("difference", "low", "p")])
    # Only now, since a child's peak memory counts that of its parent.
    scores = [[cell.mean for cell in load_run(scratch / side).cells] for side in trees]
    return [
        release_row(f"run majority, 5 cells of {ITEMS:,} items", *runs, scores),
        release_row(f"compare, 5 cells of {ITEMS:,} items a side", *comparisons, tests),
    ]


def row_of(job, small, large, seconds, agree):
    sizes = {"megabytes": small.megabytes, "megabytes_at_10x": large.megabytes}
    times = {"seconds": seconds[0], "seconds_at_10x": seconds[1], "ratio": 10 * seconds[0] / seconds[1]}
    return {"job": job, **times, **sizes, "agree": agree}


def test_set(method, task, scratch):
    costs, cells = [], []
    for copies in (1, 10):
        suite = suite_of(task, copies * len(task.test), scratch / f"{method}{copies}")
        out = scratch / f"{method}{copies}-run"
        model = ["--model", SMALL_MODELS[method]] if method in SMALL_MODELS else []
        costs.append(measured("run", method, *model, "--suite", suite, "--out", out))
        cells += load_run(out).cells
    seconds = [
        cell.facts["predict_seconds"] if model else cost.seconds for cell, cost in zip(cells, costs, strict=True)
    ]
    return row_of(f"{method} on {task.name}", *costs, seconds, abs(cells[0].mean - cells[1].mean) < 5)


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


def growth(options, scratch):
    jobs = [("majority", "conll03"), ("icl", "sst2")]
    jobs += [] if options.quick else [("auto", "sst2"), ("classic-ft", "sst2")]
    return [*(test_set(method, official_task(options, task), scratch) for method, task in jobs), leaderboard(scratch)]


if __name__ == "__main__":
    options = arguments(__doc__, parts=list(METHODS))
    parts = [options.only] if options.only else list(METHODS)
    with tempfile.TemporaryDirectory() as folder:
        rows = growth(options, Path(folder)) if "growth" in parts else []
        rows += beside_release(official_task(options, "sst2"), Path(folder)) if "release" in parts else []
        finish(options, rows, 1, " ".join(["Each command runs in a process of its own.", *map(METHODS.get, parts)]))

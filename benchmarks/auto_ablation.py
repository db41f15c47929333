"""What each part of `auto` earns on the practice tasks. It resumes.

Run it as `python -m benchmarks.auto_ablation CORPORA`, with a folder of the public data sets that docs/auto.md names.
"""

import argparse
import json
import math
from pathlib import Path
from statistics import fmean

from benchmarks.practice_suite import build
from clues_eval import compare, evaluate, load_method, summary

# The parts that each task can show.
PARTS = {
    "wikipedia": ["ensemble", "verifying", "abstaining", "pointing"],
    "fewglue-record": ["ensemble", "pointing", "aliases"],
    "wnut17-coarse": ["typing"],
    "trec": ["ensemble", "tuning"],
    "banking77": ["ensemble", "similarity", "calibration"],
    "snli": ["ensemble", "tuning"],
    "polarity": ["ensemble", "tuning"],
    "subjqa": ["ensemble", "verifying", "abstaining", "pointing"],
    "sick": ["ensemble", "tuning"],
    "ag_news": ["ensemble", "tuning"],
    "wnut17": ["typing"],
}


def gains(task, suite, out, splits):
    """Yield a row for each part: the whole method's S1, and its gain over the method without that part."""

    def run(*without):
        folder = out / f"{task}-{''.join(without) or 'whole'}"
        return evaluate(load_method("auto", without=without), suite, tasks=[task], splits=splits, out=folder)

    whole = run()
    score = summary(whole).iloc[0]
    for part in PARTS[task]:
        gain = compare(whole, run(part)).iloc[0][["difference", "low", "high"]]
        yield {"task": task, "part": part, "s1": score["mean"], "floor": score["floor"], **gain}


def mean_gain(part, rows):
    """The tasks are independent, so the half-widths of their intervals add in squares."""
    mean = fmean(row["difference"] for row in rows)
    half = math.hypot(*(row["high"] - row["difference"] for row in rows if row["high"] > row["low"])) / len(rows)
    return {"task": f"mean of {len(rows)}", "part": part, "difference": mean, "low": mean - half, "high": mean + half}


def show(row):
    print(
        json.dumps({key: value if isinstance(value, str) else round(value, 1) for key, value in row.items()}),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--tasks", default=",".join(PARTS))
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    suite, by_part = build(options.corpora, options.out / "suite"), {}
    for task in options.tasks.split(","):
        for row in gains(task, suite, options.out, range(1, options.splits + 1)):
            by_part.setdefault(row["part"], []).append(row)
            show(row)
    for part, rows in by_part.items():
        if len(rows) > 1:
            show(mean_gain(part, rows))

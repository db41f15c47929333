"""The peak memory of `predict` and `choose` on tasks with many labels. It needs a Unix system.

Each text is 15 words drawn from a Zipf distribution over 20,000, and one word that gives its label away.
"""

import csv
import random
import tempfile
from itertools import accumulate
from pathlib import Path

from harness import measured

WORDS = [f"w{rank}" for rank in range(20_000)]
CUMULATIVE = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def write_task(path, texts, labels):
    draw = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for number in range(texts):
            words = [*draw.choices(WORDS, cum_weights=CUMULATIVE, k=15), f"hint{number % labels}"]
            writer.writerow([" ".join(words), f"label{number % labels}"])
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file = write_task(Path(scratch) / "rows.csv", 1250, 1000)  # with fewer texts, the labels are taken for ids
        files = ["--train", file, "--input", file, "--out", Path(scratch) / "out.csv"]
        cost = measured("predict", "tfidf", "--kind", "classification", *files)
        print(f"predict, 1,250 texts and 1,000 labels: {cost.megabytes:.0f} MB")
        methods = ["--methods", "majority,naive-bayes,tfidf", "--repeats", 1]
        cost = measured("choose", write_task(file, 5000, 100), "--kind", "classification", *methods)
        print(f"choose, 5,000 texts and 100 labels: {cost.megabytes:.0f} MB")

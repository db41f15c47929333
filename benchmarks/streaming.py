"""The peak memory of `predict`, on ten thousand rows and on a million. It needs a Unix system."""

import csv
import tempfile
from itertools import cycle, islice
from pathlib import Path

from harness import measured

EXAMPLES = Path(__file__).parents[1] / "docs/examples/reviews.csv"


def peak_megabytes(rows, folder):
    texts = [row["Review"] for row in csv.DictReader(EXAMPLES.read_text("utf-8").splitlines())]
    with (folder / "input.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Order", "Review"])
        writer.writerows(enumerate(islice(cycle(texts), rows)))
    files = ["--train", EXAMPLES, "--input", folder / "input.csv", "--out", folder / "output.csv"]
    return measured("predict", "tfidf", "--kind", "classification", *files).megabytes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (10_000, 1_000_000):
            print(f"{count:>9,} rows: {peak_megabytes(count, Path(scratch)):.0f} MB")

"""The calibration error of benchmarks/calibration.py on one intent corpus, at five examples a label."""

import argparse
import random
from pathlib import Path

from calibration import TESTED, measure
from practice import methods_named


def rows_of(folder):
    texts, labels = ((folder / name).read_text("utf-8").splitlines() for name in ("seq.in", "label"))
    return [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it holds train_5/ and test/, each with seq.in and label")
    parser.add_argument("--methods", default="naive-bayes,tfidf,embed")
    options = parser.parse_args()
    train, test = rows_of(options.folder / "train_5"), random.Random(1).sample(rows_of(options.folder / "test"), TESTED)
    print(f"{'':13}right  before after  floor")
    for method in methods_named(options.methods):
        print(
            f"{method.name:12}", "  ".join(f"{value:.3f}" for value in measure("classification", method, train, test))
        )

"""Examples for the tests of `choose` and `predict`."""

import random

from tests.support import EXAMPLES

TRAIN = ["--train", EXAMPLES / "reviews.csv", "--kind", "classification"]
RECIPES = ["--train", EXAMPLES / "recipes.conll", "--kind", "ner"]


def weather_rows(count, reliability=1.0, seed=0):
    """Texts of random words, of which a share holds a word that gives the label away."""
    draw, rows = random.Random(seed), []
    for n in range(count):
        words = draw.choices(["one", "two", "three", "four", "five", "six", "seven"], k=5)
        hint = [("rain", "sun")[n % 2]] * (draw.random() < reliability)
        rows.append({"said": " ".join(words + hint), "weather": ("wet", "dry")[n % 2]})
    return rows

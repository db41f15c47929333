"""Reading word vectors, and using them."""

import gzip
import struct

import pytest

from clues_eval import CluesError, Query, load_method
from clues_eval.methods.scratch.word_vectors import read_vectors
from tests.support import saved
from tests.support.tasks import (
    MOOD,
    labelled,
)

VECTORS = {"Good": [1.0, 0.0], "fine": [0.875, 0.125], "bad": [0.0, 1.0], "café": [0.125, 1.0]}


GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items()).encode()


BINARY = b"4 2\n" + b"".join(word.encode() + b" " + struct.pack("<2f", *xy) + b"\n" for word, xy in VECTORS.items())


@pytest.mark.parametrize(
    "content",
    [GLOVE, b"4 2\n" + GLOVE, BINARY, gzip.compress(BINARY, mtime=0), b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n")],
)
def test_each_form_of_vectors_reads_the_same(tmp_path, content):
    found = read_vectors(saved(tmp_path / "vectors", content))
    assert {word: found.table[row].tolist() for word, row in found.rows.items()} == {
        w.lower(): v for w, v in VECTORS.items()
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + b"odd 1\n", "line 5"),
        (GLOVE + b"odd 1 nan", "line 5"),
        (BINARY[:-5], "vector 4 of 4"),
        (b"", "no word"),
    ],
)
def test_damaged_vectors_are_refused(tmp_path, content, message):
    with pytest.raises(CluesError, match=message):
        read_vectors(saved(tmp_path / "vectors", content))


def test_frozen_vectors_carry_over_to_words_that_no_example_has(tmp_path):
    path = saved(tmp_path / "vectors.txt", GLOVE)
    predictor = load_method("cnn", vectors=str(path)).fit(MOOD, labelled(MOOD, ("good", "good"), ("bad", "bad")), 0)
    asked = [Query(text, "", candidates=MOOD.labels) for text in ("fine", "café")]
    assert [found.answer for found in predictor.predict(asked)] == [["good"], ["bad"]]
    assert read_vectors(path).table[1].tolist() == [1, 0]
    assert predictor.facts()["parameters"] - predictor.facts()["trainable_parameters"] == 10

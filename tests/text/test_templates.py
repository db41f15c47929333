"""Filling templates."""

import pytest

from clues_eval import Query, TaskInfo, Template
from clues_eval.text.templates import cloze_sentence, normalize_cloze, render


@pytest.mark.parametrize(
    ("template", "segments", "expected"),
    [
        ("{first}? {mask}, {second}", ("It rains .", "The road is wet."), "It rains? , the road is wet."),
        ("{first}? {mask}, {second}", ("Hi", "I agree."), "Hi? , I agree."),
        ("{first}, {second} {mask}", ("...", "NASA flew"), "..., NASA flew "),
        ("{context} It was {mask}.", ("so dull",), "so dull. It was ."),
        ("{context} It was {mask}.", ("So dull!",), "So dull! It was ."),
    ],
)
def test_the_seams_of_a_cloze_are_mended(template, segments, expected):
    task = TaskInfo("t", "pair", templates=[Template("default", template)])
    pieces = normalize_cloze(render(task, Query(segments[0], "", segments), "cloze"))
    assert "".join(piece.text for piece in pieces) == expected


def test_the_cloze_is_taken_out_of_a_frame_that_repeats_its_placeholder():
    framed = 'According to claims in the suit, "He told @placeholder "no".". What is @placeholder?'
    assert cloze_sentence(framed, "@placeholder") == 'He told @placeholder "no".'
    assert cloze_sentence('He said "ask @placeholder" twice.', "@placeholder") == 'He said "ask @placeholder" twice.'

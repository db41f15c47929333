"""Parsing the text of a chat model's reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clues_eval import Query, TaskInfo
from clues_eval.methods.icl.hosted.replies import parse_reply

LABELS = TaskInfo("labels", "classification", labels=("positive", "negative"))
SPANS = TaskInfo("spans", "ner", allows_empty=True, max_answers=None)


def query_for(task):
    return Query("Ann met Bob, and none came.", "Who?", candidates=task.labels)


@pytest.mark.parametrize(
    ("task", "reply", "expected"),
    [
        (LABELS, '["negative"]', ["negative"]),
        (LABELS, "**Positive.**", ["positive"]),
        (LABELS, "Answer: negative", ["negative"]),
        (LABELS, '<think>positive?</think>\n{"answer": ["negative"]}', ["negative"]),
        (LABELS, 'Here:\n```json\n["positive"]\n```', ["positive"]),
        (LABELS, "It is not positive, it is negative", None),
        (LABELS, '["positive", "negative"]', None),
        (LABELS, '```["positive"]``` or ```["negative"]```', None),
        (LABELS, "<think>positive", None),
        (SPANS, '["Ann", "Bob"]', ["Ann", "Bob"]),
        (SPANS, "[]", []),
        (SPANS, "Ann", ["Ann"]),
        *((SPANS, reply, None) for reply in ("", "null", "none", '""', "[null]", "I cannot help with that.")),
    ],
)
def test_a_reply_gives_an_answer_only_where_it_holds_exactly_one(task, reply, expected):
    found = parse_reply(reply, query_for(task), task)
    assert (list(found.answer), found.status) == (([], "unparsed") if expected is None else (expected, "ok"))
    assert found.raw == reply


@given(st.text() | st.text('[]"{}:, \n`nulanswer'))
def test_no_reply_becomes_the_empty_set_unless_it_says_so(reply):
    found = parse_reply(reply, query_for(SPANS), SPANS)
    assert found.answer or found.status == "unparsed" or "[]" in "".join(reply.split())

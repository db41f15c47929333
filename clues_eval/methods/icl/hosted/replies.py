"""Parse the text of a chat model's reply into a prediction."""

import json
import re

from clues_eval.protocol import Prediction, Query, TaskInfo

_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_FENCE = re.compile(r"```[a-zA-Z]*\n?(.*?)```", re.DOTALL)
_DECORATION = " \t\n\"'`*.!"


def parse_reply(reply: str, query: Query, task: TaskInfo) -> Prediction:
    """Return the answer in a reply. A reply that does not hold exactly one answer gets the status `unparsed`."""
    text = _THINKING.sub("", reply).strip()
    spans = _json_answer(text)
    if spans is None and len(blocks := _FENCE.findall(text)) == 1:
        spans = _json_answer(blocks[0])
    if spans is None:
        # Bare text counts only if all of it is one answer: "not positive" must not read as "positive".
        bare = re.sub(r"\A\W*answer\W*:", "", text, flags=re.IGNORECASE).strip()
        spans = [bare] if bare and (query.candidates or bare in query.context) else None
        if bare.strip(_DECORATION).casefold() == "none" and not query.candidates:
            spans = None  # it may be the word in the context, or mean the empty set
    if spans is not None and query.candidates:
        matches = [_candidate(span, query) for span in spans]
        spans = None if None in matches else [match for match in matches if match]
    if spans is None or len(set(spans)) > (task.max_answers or len(spans)):
        return Prediction(status="unparsed", raw=reply)
    return Prediction(spans, raw=reply)


def _json_answer(text: str) -> list[str] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict) and list(value) == ["answer"]:
        value = value["answer"]
    spans = [value] if isinstance(value, str) else value
    readable = isinstance(spans, list) and all(isinstance(span, str) and span.strip() for span in spans)
    return spans if readable else None


def _candidate(text: str, query: Query) -> str | None:
    if text in query.candidates:
        return text
    loose = text.strip(_DECORATION).casefold()
    matches = [name for name in query.candidates if name.strip(_DECORATION).casefold() == loose]
    return matches[0] if len(matches) == 1 else None

"""What is sent to a chat model: a prefix that all queries share, and then the query."""

import json
import math
from collections.abc import Sequence
from typing import Any

from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.prompting import Shot, fitting_shots, in_reading_order
from clues_eval.text.templates import render

Messages = list[dict[str, str]]
# The server's tokenizer is unknown. Three bytes a token overestimates prose, and ten underestimates it.
FEWEST_BYTES_PER_TOKEN, USUAL_BYTES_PER_TOKEN, MOST_BYTES_PER_TOKEN = 3, 4, 10
_TOKENS_PER_TURN = 5


class Chat:
    def __init__(self, task: TaskInfo, shots: Sequence[Shot], budget: int | None, structured: bool) -> None:
        self.task, self.structured = task, structured
        self.exactly_one = structured and task.max_answers == 1 and not task.allows_empty
        kept = fitting_shots(
            shots, lambda some: budget is None or size(self._turns(some)) <= budget * FEWEST_BYTES_PER_TOKEN
        )
        self.prefix, self.shots_used = self._turns([example for shot in kept for example in shot]), len(kept)

    def messages(self, query: Query) -> Messages:
        return [*self.prefix, self._question(query)]

    def response_format(self) -> dict[str, Any] | None:
        """The same for every query: providers put it ahead of the prefix that they cache."""
        if not self.structured:
            return None
        one = {"type": "string"} | ({"enum": list(self.task.labels)} if self.task.labels else {})
        several = {"type": "array", "items": one} | ({"maxItems": 1} if self.task.max_answers == 1 else {})
        schema = {
            "type": "object",
            "properties": {"answer": one if self.exactly_one else several},
            "required": ["answer"],
            "additionalProperties": False,
        }
        return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}

    def _turns(self, demonstrations: Sequence[Example]) -> Messages:
        task = self.task
        source = f"these labels: {_json(task.labels)}" if task.labels else "the text, copied exactly"
        count = "any number of strings" if task.max_answers is None else "one string"
        form = '{"answer": "..."}' if self.exactly_one else '{"answer": [...]}'
        shape = f"the JSON object {form}" if self.structured else "a JSON list"
        empty = f" If there is no answer, reply {self._reply([])}." if task.allows_empty else ""
        rules = f"Reply with {shape} and nothing else. It holds {count} from {source}.{empty}"
        turns = [{"role": "system", "content": f"{task.description} {rules}".strip()}]
        for example in demonstrations:
            answer = self._reply(in_reading_order(example))
            turns += [self._question(example.query), {"role": "assistant", "content": answer}]
        return turns

    def _reply(self, spans: list[str]) -> str:
        return _json({"answer": spans[0] if self.exactly_one and spans else spans} if self.structured else spans)

    def _question(self, query: Query) -> dict[str, str]:
        text = "".join(piece.text for piece in render(self.task, query, "prompt"))
        if query.candidates and not self.task.labels:
            text = f"Candidates: {_json(query.candidates)}\n{text}"
        return {"role": "user", "content": text}


def size(messages: Messages) -> int:
    return sum(len(message["content"].encode(errors="replace")) for message in messages)


def tokens_in(messages: Messages, bytes_per_token: int = USUAL_BYTES_PER_TOKEN) -> int:
    return math.ceil(size(messages) / bytes_per_token) + _TOKENS_PER_TURN * len(messages)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

"""Answering through an OpenAI-compatible chat server."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import openai

from clues_eval.errors import CluesError
from clues_eval.models.prompting import Shot, fitting_shots, in_reading_order
from clues_eval.models.replies import parse_reply
from clues_eval.progress import track
from clues_eval.templates import render
from clues_eval.types import Example, Prediction, Query, TaskInfo

Messages = list[dict[str, str]]
# The server's tokenizer is unknown. Three bytes a token overestimates prose, and ten underestimates it.
_BYTES_PER_TOKEN = 3
_MOST_BYTES_PER_TOKEN = 10
_LONGEST_PAUSE = 60.0
_LASTING = {"insufficient_quota", "model_not_found"}


@dataclass(frozen=True)
class Server:
    model: str
    base_url: str | None
    api_key: str
    max_new_tokens: int
    timeout: float
    retries: int
    concurrency: int


class _Reply(NamedTuple):
    prediction: Prediction
    model: str
    prompt_tokens: int
    completion_tokens: int
    cut: bool


class _Transient(Exception):
    def __init__(self, cause: object, pause: float = 0.0) -> None:
        super().__init__(cause)
        self.pause = pause


class ServerPredictor:
    def __init__(self, server: Server, task: TaskInfo, shots: Sequence[Shot], budget: int | None, seed: int) -> None:
        self.server, self.task = server, task
        kept = fitting_shots(
            shots, lambda some: budget is None or _size(self._turns(some)) <= budget * _BYTES_PER_TOKEN
        )
        self.prefix = self._turns([example for shot in kept for example in shot])
        self.notes: dict[str, Any] = {"shots_used": len(kept), "trainable_parameters": 0}
        self.options = {"max_tokens": server.max_new_tokens, "temperature": 0, "seed": seed}

    def facts(self) -> dict[str, Any]:
        return self.notes

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        server = self.server
        # The client would send these, read from the environment, to any server.
        private = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit) if server.base_url else {}
        client = openai.OpenAI(base_url=server.base_url, api_key=server.api_key, timeout=server.timeout, max_retries=0)
        pool = ThreadPoolExecutor(server.concurrency)
        try:
            # One request goes first, to fail early, settle the options and warm the server's prefix cache.
            replies = [self._ask(client, query, private) for query in queries[:1]]
            pending = [pool.submit(self._ask, client, query, private) for query in queries[1:]]
            replies += [future.result() for future in track(pending, "asking")]
        finally:
            pool.shutdown(cancel_futures=True)
            client.close()
        self.notes |= {
            "items_cut": sum(reply.cut for reply in replies),
            "prompt_tokens": sum(reply.prompt_tokens for reply in replies),
            "completion_tokens": sum(reply.completion_tokens for reply in replies),
            "served_model": ", ".join(sorted({reply.model for reply in replies})),
        }
        return [reply.prediction for reply in replies]

    def _turns(self, demonstrations: Sequence[Example]) -> Messages:
        task = self.task
        source = (
            f"these labels: {json.dumps(task.labels, ensure_ascii=False)}"
            if task.labels
            else "the text, copied exactly"
        )
        count = "any number of strings" if task.max_answers is None else "one string"
        empty = " If there is no answer, reply []." if task.allows_empty else ""
        rules = f"Reply with a JSON list and nothing else. It holds {count} from {source}.{empty}"
        turns = [{"role": "system", "content": f"{task.description} {rules}".strip()}]
        for example in demonstrations:
            answer = json.dumps(in_reading_order(example), ensure_ascii=False)
            turns += [self._question(example.query), {"role": "assistant", "content": answer}]
        return turns

    def _question(self, query: Query) -> dict[str, str]:
        text = "".join(piece.text for piece in render(self.task, query, "prompt"))
        if query.candidates and not self.task.labels:
            text = f"Candidates: {json.dumps(query.candidates, ensure_ascii=False)}\n{text}"
        return {"role": "user", "content": text}

    def _ask(self, client: openai.OpenAI, query: Query, headers: dict[str, Any]) -> _Reply:
        messages = [*self.prefix, self._question(query)]
        attempt = 0
        while True:
            try:
                return self._read(self._request(client, messages, headers), query, _size(messages))
            except _Transient as error:
                if attempt == self.server.retries:
                    raise ConnectionError(f"no usable reply after {attempt + 1} tries: {error}") from None
                time.sleep(min(max(error.pause, 0.25 * 2**attempt), _LONGEST_PAUSE))
                attempt += 1

    def _request(self, client: openai.OpenAI, messages: Messages, headers: dict[str, Any]) -> Any:
        options: dict[str, Any] = dict(self.options)
        create: Any = client.chat.completions.with_raw_response.create
        try:
            return json.loads(create(model=self.server.model, messages=messages, extra_headers=headers, **options).text)
        except (openai.APIConnectionError, json.JSONDecodeError) as error:
            raise _Transient(error) from None
        except openai.APIStatusError as error:
            status, cause = error.status_code, f"HTTP {error.status_code}: {error.body or error.message}"
            cause = cause.replace(self.server.api_key, "***")[:400]
            if status in (401, 402, 403, 404) or {error.code, error.type} & _LASTING:
                raise CluesError(f"the server refused the model {self.server.model!r}: {cause}") from None
            if status in (408, 409, 429) or status >= 500:
                pause = error.response.headers.get("retry-after", "")
                raise _Transient(cause, float(pause) if pause.isdecimal() else 0.0) from None
            if error.param not in options:
                raise ValueError(f"the server rejected the request: {cause}") from None
            # Reasoning models name the budget differently, and take no temperature.
            if (value := options.pop(str(error.param))) and error.param == "max_tokens":
                options["max_completion_tokens"] = value
            self.options = options
            return self._request(client, messages, headers)

    def _read(self, body: Any, query: Query, sent: int) -> _Reply:
        try:
            choice = body["choices"][0]
            content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
            usage = body.get("usage") or {}
            read, wrote = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise _Transient("the reply holds no choices") from None
        text = content if isinstance(content, str) else None
        if refusal or choice.get("finish_reason") == "content_filter":
            prediction = Prediction(status="refused", raw=str(refusal or text or ""))
        elif choice.get("finish_reason") == "length":
            prediction = Prediction(status="truncated", raw=text)
        else:
            prediction = parse_reply(text or "", query, self.task)
        cut = 0 < read * _MOST_BYTES_PER_TOKEN < sent
        return _Reply(prediction, str(body.get("model", self.server.model)), read, wrote, cut)


def _size(messages: Messages) -> int:
    return sum(len(message["content"].encode(errors="replace")) for message in messages)

"""One request, repeated until the server gives a reply. A failure never becomes one."""

import json
import time
from dataclasses import dataclass
from typing import Any

import openai

from clues_eval.backends.openai.ledger import Reply
from clues_eval.backends.openai.throttle import Throttle
from clues_eval.errors import CluesError

Messages = list[dict[str, str]]
_LONGEST_PAUSE = 60.0
_LASTING = {"insufficient_quota", "model_not_found"}
_ABOUT_SCHEMAS = ("response_format", "json_schema", "structured output")


@dataclass(frozen=True)
class Server:
    model: str
    base_url: str | None
    api_key: str
    timeout: float
    retries: int
    concurrency: int


class _Transient(Exception):
    def __init__(self, cause: object, pause: float = 0.0, rate_limit: bool = False) -> None:
        super().__init__(cause)
        self.pause, self.rate_limit = pause, rate_limit


class Client:
    def __init__(self, server: Server, options: dict[str, Any]) -> None:
        self.server, self.options, self.throttle = server, options, Throttle(server.concurrency)
        # The library would send these, read from the environment, to any server.
        self.headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit) if server.base_url else {}
        self.api = openai.OpenAI(
            base_url=server.base_url, api_key=server.api_key, timeout=server.timeout, max_retries=0
        )

    def close(self) -> None:
        self.api.close()

    def ask(self, messages: Messages) -> Reply:
        attempt = 0
        while True:
            try:
                return self._try(messages)
            except _Transient as error:
                if attempt == self.server.retries:
                    raise ConnectionError(f"no usable reply after {attempt + 1} tries: {error}") from None
                time.sleep(min(max(error.pause, 0.25 * 2**attempt), _LONGEST_PAUSE))
                attempt += 1

    def _try(self, messages: Messages) -> Reply:
        with self.throttle.slot() as back_off:
            try:
                return self._read(self._request(messages))
            except _Transient as error:
                if error.rate_limit:
                    back_off()
                raise

    def _request(self, messages: Messages) -> Any:
        options = dict(self.options)
        create: Any = self.api.chat.completions.with_raw_response.create
        try:
            response = create(model=self.server.model, messages=messages, extra_headers=self.headers, **options)
            return json.loads(response.text)
        except (openai.APIConnectionError, json.JSONDecodeError) as error:
            raise _Transient(error) from None
        except openai.APIStatusError as error:
            self.options = self._after(error, options)
            return self._request(messages)

    def _after(self, error: openai.APIStatusError, options: dict[str, Any]) -> dict[str, Any]:
        """The options without the one that the server rejected. Any other fault is raised."""
        status, cause = error.status_code, f"HTTP {error.status_code}: {error.body or error.message}"
        cause = cause.replace(self.server.api_key, "***")[:400]
        if status in (401, 402, 403, 404) or {error.code, error.type} & _LASTING:
            raise CluesError(f"the server refused the model {self.server.model!r}: {cause}") from None
        rejected = error.param
        if status in (400, 422, 500, 501) and any(word in cause.lower() for word in _ABOUT_SCHEMAS):
            rejected = "response_format"
        elif status in (400, 422) and rejected not in options:
            rejected = "response_format"  # many servers do not say what they dislike
        elif status in (408, 409, 429) or status >= 500:
            pause = error.response.headers.get("retry-after", "")
            seconds = float(pause) if pause.replace(".", "", 1).isdecimal() else 0.0
            raise _Transient(cause, seconds, rate_limit=status in (429, 503, 529)) from None
        if rejected not in options:
            raise ValueError(f"the server rejected the request: {cause}") from None
        # Reasoning models name the budget differently, and take no temperature.
        if (value := options.pop(str(rejected))) and rejected == "max_tokens":
            options["max_completion_tokens"] = value
        return options

    def _read(self, body: Any) -> Reply:
        try:
            choice = body["choices"][0]
            content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
            usage = body.get("usage") or {}
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            counts = [int(count or 0) for count in (usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)]
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise _Transient("the reply holds no choices") from None
        text, status = content if isinstance(content, str) else None, None
        if refusal or choice.get("finish_reason") == "content_filter":
            text, status = str(refusal or text or ""), "refused"
        elif choice.get("finish_reason") == "length":
            status = "truncated"
        return Reply(text, status, str(body.get("model", self.server.model)), *counts)

"""The settings of `icl` for a chat server, and the predictor that they make."""

import os
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from clues_eval.errors import InputError
from clues_eval.methods.base import BuiltIn, Count, WithModel
from clues_eval.protocol import Example, TaskInfo
from clues_eval.text.prompting import (
    ordered_shots,
)

if TYPE_CHECKING:
    from clues_eval.methods.icl.hosted.predictor import ServerPredictor

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_PAYING = {"cache", "input_price", "output_price", "budget", "token_budget"}
_OPENAI = "openai:"
_LARGEST_RESERVE = 512


class HostedSettings(WithModel):
    """The part of `icl` that asks an OpenAI-compatible server."""

    window: Count | None = None
    reserve: Count | None = None
    max_new_tokens: Count | None = None
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 60
    retries: Annotated[int, Field(ge=0)] = 6
    concurrency: Count = 4
    structured: bool = True
    cache: bool = True
    input_price: Amount | None = None
    output_price: Amount | None = None
    budget: Amount | None = None
    token_budget: Count | None = None

    incidental: ClassVar[set[str]] = (
        WithModel.incidental | {"api_key_env", "timeout", "retries", "concurrency"} | _PAYING
    )
    added: ClassVar[set[str]] = {"structured"}
    _command: str = PrivateAttr(default_factory=lambda: uuid.uuid4().hex)

    @model_validator(mode="after")
    def _budget_can_be_kept(self) -> Self:
        prices = self.input_price, self.output_price
        if None in prices and any(value is not None for value in (*prices, self.budget)):
            raise ValueError("a cost needs both input_price and output_price, each for a million tokens")
        return self

    @property
    def _hosted(self) -> bool:
        return self.base_url is not None or self.model.startswith(_OPENAI)

    @property
    def needs_one_machine(self) -> str | None:
        return None if self.budget is None and self.token_budget is None else "a budget is counted on one machine"

    def identity(self) -> dict[str, Any]:
        if not self._hosted:
            return super().identity()
        identity: dict[str, Any] = BuiltIn.identity(self) | {"model": self.model}
        # Runs from before structured output have no such setting, and resume with it turned off.
        identity["settings"].pop("structured", None)
        return identity | ({"structured": True} if self.structured else {})

    def _prefix_budget(self, window: int, output: int) -> int:
        """What the window leaves for the prefix. It depends on no query, so no test item shapes the prompt."""
        reserve = self.reserve or min(_LARGEST_RESERVE, window // 3)
        if output + reserve >= window:
            raise InputError(
                f"max_new_tokens={output} and reserve={reserve} leave no room for a prompt "
                f"in a window of {window} tokens; lower them"
            )
        return window - output - reserve

    def _api_key(self) -> str:
        # OpenAI's key goes to another server only if the user names it.
        variable = self.api_key_env or (None if self.base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable) if variable else "no-key-given"
        if not key:
            named = "named by api_key_env" if self.api_key_env else "OPENAI_API_KEY"
            raise InputError(f"the environment variable {named} is not set; it should hold the API key")
        return key

    def _on_server(self, task: TaskInfo, train: Sequence[Example], seed: int, key: str) -> "ServerPredictor":
        from clues_eval.backends.openai.budget import Budget
        from clues_eval.backends.openai.client import Server
        from clues_eval.methods.icl.hosted.chat import Chat
        from clues_eval.methods.icl.hosted.predictor import ServerPredictor

        model, output = self.model.removeprefix(_OPENAI), self.max_new_tokens or 256
        room = self._prefix_budget(self.window, output) if self.window else None
        chat = Chat(task, ordered_shots(train, seed), room, self.structured)
        prices = None if self.input_price is None else (self.input_price, self.output_price or 0.0)
        budget = Budget(self._command, prices, self.budget, self.token_budget)
        server = Server(model, self.base_url, key, self.timeout, self.retries, self.concurrency)
        answering = [self.base_url or os.environ.get("OPENAI_BASE_URL"), model, self.revision]
        return ServerPredictor(server, chat, output, seed, budget, answering if self.cache else None)

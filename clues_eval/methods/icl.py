import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from clues_eval.errors import InputError
from clues_eval.methods.base import BuiltIn, Count, WithModel
from clues_eval.models.prompting import (
    Layout,
    chat_frame,
    fitting_shots,
    instructions,
    ordered_shots,
    plain_frame,
)
from clues_eval.types import Estimate, Example, Prediction, Predictor, Query, TaskInfo

if TYPE_CHECKING:
    from clues_eval.models.generative.answering import Answerer
    from clues_eval.models.hosted.predictor import ServerPredictor

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_PAYING = {"cache", "input_price", "output_price", "budget", "token_budget"}
_OPENAI = "openai:"
_LARGEST_RESERVE = 512


class InContextLearning(WithModel):
    """Shows the examples in a prompt, to a local generative model or an OpenAI-compatible server."""

    model: str = "HuggingFaceTB/SmolLM2-360M"
    window: Count | None = None
    reserve: Count | None = None
    max_new_tokens: Count | None = None
    max_answer_tokens: Count = 20
    chat: bool | None = None
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 60
    retries: Annotated[int, Field(ge=0)] = 6
    concurrency: Count = 4
    constrained: bool = True
    structured: bool = True
    cache: bool = True
    input_price: Amount | None = None
    output_price: Amount | None = None
    budget: Amount | None = None
    token_budget: Count | None = None

    name: ClassVar[str] = "icl"
    incidental: ClassVar[set[str]] = (
        WithModel.incidental | {"api_key_env", "timeout", "retries", "concurrency"} | _PAYING
    )
    added: ClassVar[set[str]] = {"constrained", "structured"}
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

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        if self._hosted:
            return self._on_server(task, train, seed, self._api_key())
        from clues_eval.models.generative.answering import Answerer

        checkpoint = self.checkpoint()
        layout, used, window, output = self._local_prompt(task, train, seed)
        model, tokenizer = checkpoint.frozen("generative"), checkpoint.tokenizer
        answerer = Answerer(model, tokenizer, layout, window, output, self.max_answer_tokens, self.constrained)
        return _LocalPredictor(answerer, checkpoint.facts(model) | {"shots_used": used})

    def estimate(self, task: TaskInfo, train: Sequence[Example], queries: Sequence[Query], seed: int) -> Estimate:
        """It needs no key and no weights, and sends nothing."""
        if self._hosted:
            return self._on_server(task, train, seed, "").estimate(queries)
        layout, tokenizer = self._local_prompt(task, train, seed)[0], self.checkpoint().tokenizer
        tokens = sum(len(tokenizer.encode(pieces)) for pieces in (layout.prefix, *map(layout.query, queries)))
        return Estimate(None, None, tokens, None, None, layout.text(queries[0]))

    def _prefix_budget(self, window: int, output: int) -> int:
        """What the window leaves for the prefix. It depends on no query, so no test item shapes the prompt."""
        reserve = self.reserve or min(_LARGEST_RESERVE, window // 3)
        if output + reserve >= window:
            raise InputError(
                f"max_new_tokens={output} and reserve={reserve} leave no room for a prompt "
                f"in a window of {window} tokens; lower them"
            )
        return window - output - reserve

    def _local_prompt(self, task: TaskInfo, train: Sequence[Example], seed: int) -> tuple[Layout, int, int, int]:
        """With the shots that it holds, the window, and the most tokens of an answer."""
        from clues_eval.models.generative.answering import prefix_ids

        checkpoint = self.checkpoint()
        tokenizer, seq2seq = checkpoint.tokenizer, checkpoint.config.is_encoder_decoder
        if not seq2seq and any("MaskedLM" in name for name in checkpoint.config.architectures or []):
            raise InputError(f"icl takes a generative model, and {self.model!r} is a masked one; try prompt-ft")
        has_template = bool(tokenizer.pretrained.chat_template)
        if self.chat and not has_template:
            raise InputError(f"chat=true, but the model {self.model!r} has no chat template")
        frame = chat_frame(tokenizer.pretrained) if has_template and self.chat is not False else plain_frame
        window = min(self.window or checkpoint.window, checkpoint.window)
        output = self.max_new_tokens or min(64, window // 4)
        budget = self._prefix_budget(window, output)

        def layout(demonstrations: Sequence[Example]) -> Layout:
            return Layout(task, instructions(task), demonstrations, frame)

        kept = fitting_shots(
            ordered_shots(train, seed), lambda some: len(prefix_ids(tokenizer, layout(some))) <= budget
        )
        return layout([example for shot in kept for example in shot]), len(kept), window, output

    def _api_key(self) -> str:
        # OpenAI's key goes to another server only if the user names it.
        variable = self.api_key_env or (None if self.base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable) if variable else "no-key-given"
        if not key:
            named = "named by api_key_env" if self.api_key_env else "OPENAI_API_KEY"
            raise InputError(f"the environment variable {named} is not set; it should hold the API key")
        return key

    def _on_server(self, task: TaskInfo, train: Sequence[Example], seed: int, key: str) -> "ServerPredictor":
        from clues_eval.models.hosted.budget import Budget
        from clues_eval.models.hosted.chat import Chat
        from clues_eval.models.hosted.client import Server
        from clues_eval.models.hosted.predictor import ServerPredictor

        model, output = self.model.removeprefix(_OPENAI), self.max_new_tokens or 256
        room = self._prefix_budget(self.window, output) if self.window else None
        chat = Chat(task, ordered_shots(train, seed), room, self.structured)
        prices = None if self.input_price is None else (self.input_price, self.output_price or 0.0)
        budget = Budget(self._command, prices, self.budget, self.token_budget)
        server = Server(model, self.base_url, key, self.timeout, self.retries, self.concurrency)
        answering = [self.base_url or os.environ.get("OPENAI_BASE_URL"), model, self.revision]
        return ServerPredictor(server, chat, output, seed, budget, answering if self.cache else None)


@dataclass
class _LocalPredictor:
    answerer: "Answerer"
    notes: dict[str, Any]

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return self.answerer.predict(queries)

    def facts(self) -> dict[str, Any]:
        return self.notes | {"items_cut": self.answerer.items_cut}

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from clues_eval.errors import InputError
from clues_eval.methods.base import BuiltIn, Count, WithModel
from clues_eval.models.prompting import (
    Layout,
    Shot,
    chat_frame,
    fitting_shots,
    instructions,
    ordered_shots,
    plain_frame,
)
from clues_eval.types import Example, Prediction, Predictor, Query, TaskInfo

if TYPE_CHECKING:
    from clues_eval.models.answering import Answerer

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

    name: ClassVar[str] = "icl"
    incidental: ClassVar[set[str]] = WithModel.incidental | {"api_key_env", "timeout", "retries", "concurrency"}

    @property
    def _hosted(self) -> bool:
        return self.base_url is not None or self.model.startswith(_OPENAI)

    def identity(self) -> dict[str, Any]:
        return BuiltIn.identity(self) | {"model": self.model} if self._hosted else super().identity()

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        shots = ordered_shots(train, seed)
        return self._on_server(task, shots, seed) if self._hosted else self._locally(task, shots)

    def _prefix_budget(self, window: int, output: int) -> int:
        """What the window leaves for the prefix. It depends on no query, so no test item shapes the prompt."""
        reserve = self.reserve or min(_LARGEST_RESERVE, window // 3)
        if output + reserve >= window:
            raise InputError(
                f"max_new_tokens={output} and reserve={reserve} leave no room for a prompt "
                f"in a window of {window} tokens; lower them"
            )
        return window - output - reserve

    def _locally(self, task: TaskInfo, shots: Sequence[Shot]) -> Predictor:
        from clues_eval.models.answering import Answerer, prefix_ids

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

        kept = fitting_shots(shots, lambda some: len(prefix_ids(tokenizer, layout(some))) <= budget)
        model, chosen = (checkpoint.frozen("generative"), layout([example for shot in kept for example in shot]))
        answerer = Answerer(model, tokenizer, chosen, window, output, self.max_answer_tokens)
        return _LocalPredictor(answerer, checkpoint.facts(model) | {"shots_used": len(kept)})

    def _on_server(self, task: TaskInfo, shots: Sequence[Shot], seed: int) -> Predictor:
        from clues_eval.models.server import Server, ServerPredictor

        # OpenAI's key goes to another server only if the user names it.
        variable = self.api_key_env or (None if self.base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable) if variable else "no-key-given"
        if not key:
            named = "named by api_key_env" if self.api_key_env else "OPENAI_API_KEY"
            raise InputError(f"the environment variable {named} is not set; it should hold the API key")
        output = self.max_new_tokens or 256
        server = Server(
            self.model.removeprefix(_OPENAI), self.base_url, key, output, self.timeout, self.retries, self.concurrency
        )
        budget = self._prefix_budget(self.window, output) if self.window else None
        return ServerPredictor(server, task, shots, budget, seed)


@dataclass
class _LocalPredictor:
    answerer: "Answerer"
    notes: dict[str, Any]

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return self.answerer.predict(queries)

    def facts(self) -> dict[str, Any]:
        return self.notes | {"items_cut": self.answerer.items_cut}

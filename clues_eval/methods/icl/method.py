from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from clues_eval.errors import InputError
from clues_eval.methods.base import Count
from clues_eval.methods.icl.estimate import UsageEstimate
from clues_eval.methods.icl.hosted.settings import HostedSettings
from clues_eval.protocol import Example, Prediction, Predictor, Query, TaskInfo
from clues_eval.text.prompting import (
    Layout,
    chat_frame,
    fitting_shots,
    instructions,
    ordered_shots,
    plain_frame,
)

if TYPE_CHECKING:
    from clues_eval.methods.icl.answering import Answerer


class InContextLearning(HostedSettings):
    """Shows the examples in a prompt, to a local generative model or an OpenAI-compatible server."""

    model: str = "HuggingFaceTB/SmolLM2-360M"
    max_answer_tokens: Count = 20
    chat: bool | None = None
    constrained: bool = True

    name: ClassVar[str] = "icl"
    added: ClassVar[set[str]] = HostedSettings.added | {"constrained"}

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        if self._hosted:
            return self._on_server(task, train, seed, self._api_key())
        from clues_eval.methods.icl.answering import Answerer

        checkpoint = self.checkpoint()
        layout, used, window, output = self._local_prompt(task, train, seed)
        model, tokenizer = checkpoint.frozen("generative"), checkpoint.tokenizer
        answerer = Answerer(model, tokenizer, layout, window, output, self.max_answer_tokens, self.constrained)
        return _LocalPredictor(answerer, checkpoint.facts(model) | {"shots_used": used})

    def estimate(self, task: TaskInfo, train: Sequence[Example], queries: Sequence[Query], seed: int) -> UsageEstimate:
        """It needs no key and no weights, and sends nothing."""
        if self._hosted:
            return self._on_server(task, train, seed, "").estimate(queries)
        layout, tokenizer = self._local_prompt(task, train, seed)[0], self.checkpoint().tokenizer
        tokens = sum(len(tokenizer.encode(pieces)) for pieces in (layout.prefix, *map(layout.query, queries)))
        return UsageEstimate(None, None, tokens, None, None, layout.text(queries[0]))

    def _local_prompt(self, task: TaskInfo, train: Sequence[Example], seed: int) -> tuple[Layout, int, int, int]:
        """With the shots that it holds, the window, and the most tokens of an answer."""
        from clues_eval.methods.icl.answering import prefix_ids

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


@dataclass
class _LocalPredictor:
    answerer: "Answerer"
    notes: dict[str, Any]

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return self.answerer.predict(queries)

    def facts(self) -> dict[str, Any]:
        return self.notes | {"items_cut": self.answerer.items_cut}

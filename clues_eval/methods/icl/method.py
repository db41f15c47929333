"""The method `icl`: its settings, and the prompt that they give."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from clues_eval.errors import InputError
from clues_eval.methods.base import Count
from clues_eval.methods.icl.estimate import UsageEstimate
from clues_eval.methods.icl.hosted.settings import HostedSettings
from clues_eval.protocol import Example, Predictor, Query, TaskInfo
from clues_eval.text.prompting import (
    FewShotPrompt,
    answer_header,
    chat_frame,
    fitting_shots,
    instructions,
    ordered_shots,
    plain_frame,
)


class _LocalPrompt(NamedTuple):
    prompt: FewShotPrompt
    shots_used: int
    max_new_tokens: int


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
        from clues_eval.backends import GenerativeLM
        from clues_eval.methods.icl.predictor import GenerativePredictor

        prompt, shots_used, max_new_tokens = self._local_prompt(task, train, seed)
        backend, facts = GenerativeLM(self.checkpoint(), max_length=self.window), {"shots_used": shots_used}
        return GenerativePredictor(backend, prompt, max_new_tokens, self.max_answer_tokens, self.constrained, facts)

    def estimate(self, task: TaskInfo, train: Sequence[Example], queries: Sequence[Query], seed: int) -> UsageEstimate:
        """Count what a cell would ask of the model. It needs no key and no weights, and sends nothing."""
        if self._hosted:
            return self._on_server(task, train, seed, "").estimate(queries)
        prompt, tokenizer = self._local_prompt(task, train, seed).prompt, self.checkpoint().tokenizer
        tokens = sum(len(tokenizer.encode(pieces)) for pieces in (prompt.prefix, *map(prompt.query, queries)))
        return UsageEstimate(None, None, tokens, None, None, prompt.text(queries[0]))

    def version_on(self, task: TaskInfo) -> int | None:
        """Version 1 misread some models' windows, and left out what a chat template puts before an answer."""
        if self._hosted:
            return super().version_on(task)
        from clues_eval.backends.first_release import had_other_length

        header = self._uses_chat_template() and answer_header(self.checkpoint().tokenizer.pretrained)
        return 2 if header or had_other_length(self.checkpoint(), self.window) else None

    def _uses_chat_template(self) -> bool:
        has_template = bool(self.checkpoint().tokenizer.pretrained.chat_template)
        if self.chat and not has_template:
            raise InputError(f"chat=true, but the model {self.model!r} has no chat template")
        return has_template and self.chat is not False

    def _local_prompt(self, task: TaskInfo, train: Sequence[Example], seed: int) -> _LocalPrompt:
        """The prompt with as many whole shots as fit the window."""
        from clues_eval.backends.prefix import Prefix

        checkpoint = self.checkpoint()
        if checkpoint.is_masked:
            raise InputError(f"icl takes a generative model, and {self.model!r} is a masked one; try prompt-ft")
        frame = chat_frame(checkpoint.tokenizer.pretrained) if self._uses_chat_template() else plain_frame
        max_length = checkpoint.max_length(self.window)
        max_new_tokens = self.max_new_tokens or min(64, max_length // 4)
        budget = self._prefix_budget(max_length, max_new_tokens)

        def prompt_with(demonstrations: Sequence[Example]) -> FewShotPrompt:
            return FewShotPrompt(task, instructions(task), demonstrations, frame)

        def fits(demonstrations: Sequence[Example]) -> bool:
            return Prefix(checkpoint.tokenizer, prompt_with(demonstrations).prefix).length <= budget

        kept = fitting_shots(ordered_shots(train, seed), fits)
        return _LocalPrompt(prompt_with([example for shot in kept for example in shot]), len(kept), max_new_tokens)

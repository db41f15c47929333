"""The text of a few-shot prompt, apart from any model."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from clues_eval.protocol import Example, Query, TaskInfo, group_shots
from clues_eval.text.templates import PromptPiece, render
from clues_eval.text.tokens import CONTROL

NOTHING = "none"
SEPARATOR = " | "
Shot = list[Example]
# Some chat templates insert today's date, which would make a run depend on its day.
_FIXED_DATE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"


def ordered_shots(train: Sequence[Example], seed: int) -> list[Shot]:
    """Group the examples by context, and shuffle the groups by the seed."""
    shots = group_shots(train)
    random.Random(seed).shuffle(shots)
    return shots


def fitting_shots(shots: Sequence[Shot], fits: Callable[[list[Example]], bool]) -> list[Shot]:
    """Keep the shots that fit the prompt, in order. A shot that does not fit is left out whole."""
    if not fits([]):
        raise ValueError("the task's description alone does not fit the window less the reserve")
    if fits([example for shot in shots for example in shot]):
        return list(shots)
    kept: list[Shot] = []
    for shot in shots:
        if fits([example for some in (*kept, shot) for example in some]):
            kept.append(shot)
    return kept


def in_reading_order(example: Example) -> list[str]:
    """The spans of an example's answer, in the order in which its context has them."""
    return sorted(example.answer, key=lambda span: (example.query.context.find(span), span))


def answer_text(example: Example) -> str:
    """An example's answer as a model should write it."""
    return SEPARATOR.join(in_reading_order(example)) or NOTHING


def instructions(task: TaskInfo) -> str:
    """The task's description, followed by the rules for writing an answer."""
    lines = [task.description]
    if task.labels:
        lines.append(f"The possible answers are: {', '.join(task.labels)}.")
    if task.max_answers is None:
        lines.append(f"Put{SEPARATOR}between answers.")
    if task.allows_empty:
        lines.append(f"If there is no answer, write {NOTHING}.")
    return " ".join(filter(None, lines))


class FewShotPrompt:
    """A few-shot prompt: the prefix that all queries share, and the text that goes around each query.

    `frame(n)` gives the n + 1 separators around n alternating questions and answers.
    """

    def __init__(
        self, task: TaskInfo, intro: str, demonstrations: Sequence[Example], frame: Callable[[int], list[PromptPiece]]
    ) -> None:
        self.task = task
        separators = iter(frame(2 * len(demonstrations) + 1))
        self.prefix = [next(separators), PromptPiece(f"{intro}\n\n" if intro else "")]
        for example in demonstrations:
            question = [PromptPiece(piece.text) for piece in self._question(example.query)]
            self.prefix += [*question, next(separators), PromptPiece(answer_text(example)), next(separators)]
        last = next(separators)
        # A trailing space belongs to the answer's first token, not to the prompt's last.
        self.cue = PromptPiece(last.text.rstrip(" "), last.field)
        self.space = last.text[len(self.cue.text) :]
        closing = frame(3)[2]
        self.ending = PromptPiece(closing.text.partition("\n")[0] or "\n", closing.field)

    def query(self, query: Query) -> list[PromptPiece]:
        """What follows the prefix for one query, up to where the answer starts."""
        return [*self._question(query), self.cue]

    def text(self, query: Query) -> str:
        """The whole prompt for one query."""
        return "".join(piece.text for piece in (*self.prefix, *self.query(query)))

    def _question(self, query: Query) -> list[PromptPiece]:
        *pieces, last = render(self.task, query, "prompt")
        return [*pieces, PromptPiece(last.text.rstrip(" "), last.field)]


def plain_frame(turns: int) -> list[PromptPiece]:
    """The separators of a plain prompt: a space before each answer, and a blank line after it."""
    return [PromptPiece(""), *(PromptPiece("\n\n" if turn % 2 else " ") for turn in range(turns))]


def chat_frame(tokenizer: Any) -> Callable[[int], list[PromptPiece]]:
    """The separators of a model's chat template. It is rendered around markers, so it never sees users' text."""

    def frame(turns: int) -> list[PromptPiece]:
        *separators, generation_prompt = _chat_separators(tokenizer, turns, add_generation_prompt=True)
        return [PromptPiece(text, CONTROL) for text in (*separators, generation_prompt + answer_header(tokenizer))]

    return frame


def answer_header(tokenizer: Any) -> str:
    """What a chat template puts between its generation prompt and an answer, such as gpt-oss's channel name."""
    generation_prompt = _chat_separators(tokenizer, 1, add_generation_prompt=True)[1]
    before_answer = _chat_separators(tokenizer, 2, add_generation_prompt=False)[1]
    header = before_answer.removeprefix(generation_prompt) if before_answer.startswith(generation_prompt) else ""
    return header if header.strip() else ""


def _chat_separators(tokenizer: Any, turns: int, add_generation_prompt: bool) -> list[str]:
    messages = [{"role": "assistant" if turn % 2 else "user", "content": "\ue000"} for turn in range(turns)]
    text: str = tokenizer.apply_chat_template(
        messages,
        tokenize=False,
        add_generation_prompt=add_generation_prompt,
        enable_thinking=False,
        chat_template=_FIXED_DATE + tokenizer.get_chat_template(),
    )
    separators = text.split("\ue000")
    if len(separators) != turns + 1:
        raise ValueError("this chat template does not keep every turn; use --set chat=false")
    return separators

"""The text of a few-shot prompt, apart from any model."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from clues_eval.protocol import Example, Query, TaskInfo, group_shots
from clues_eval.text.templates import Piece, render
from clues_eval.text.tokens import CONTROL

NOTHING = "none"
SEPARATOR = " | "
Shot = list[Example]
# Some chat templates insert today's date, which would make a run depend on its day.
_FIXED_DATE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"


def ordered_shots(train: Sequence[Example], seed: int) -> list[Shot]:
    shots = group_shots(train)
    random.Random(seed).shuffle(shots)
    return shots


def fitting_shots(shots: Sequence[Shot], fits: Callable[[list[Example]], bool]) -> list[Shot]:
    """In order, leaving out whole each shot that would not fit."""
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
    return sorted(example.answer, key=lambda span: (example.query.context.find(span), span))


def written(example: Example) -> str:
    return SEPARATOR.join(in_reading_order(example)) or NOTHING


def instructions(task: TaskInfo) -> str:
    lines = [task.description]
    if task.labels:
        lines.append(f"The possible answers are: {', '.join(task.labels)}.")
    if task.max_answers is None:
        lines.append(f"Put{SEPARATOR}between answers.")
    if task.allows_empty:
        lines.append(f"If there is no answer, write {NOTHING}.")
    return " ".join(filter(None, lines))


class Layout:
    """A prefix that all queries share, and what goes around each query.

    `frame(n)` gives the n + 1 stretches of text around n alternating questions and answers.
    """

    def __init__(
        self, task: TaskInfo, intro: str, demonstrations: Sequence[Example], frame: Callable[[int], list[Piece]]
    ) -> None:
        self.task = task
        joints = iter(frame(2 * len(demonstrations) + 1))
        self.prefix = [next(joints), Piece(f"{intro}\n\n" if intro else "")]
        for example in demonstrations:
            question = [Piece(piece.text) for piece in self._question(example.query)]
            self.prefix += [*question, next(joints), Piece(written(example)), next(joints)]
        last = next(joints)
        # A trailing space belongs to the answer's first token, not to the prompt's last.
        self.cue = Piece(last.text.rstrip(" "), last.field)
        self.space = last.text[len(self.cue.text) :]
        closing = frame(3)[2]
        self.ending = Piece(closing.text.partition("\n")[0] or "\n", closing.field)

    def query(self, query: Query) -> list[Piece]:
        return [*self._question(query), self.cue]

    def text(self, query: Query) -> str:
        return "".join(piece.text for piece in (*self.prefix, *self.query(query)))

    def _question(self, query: Query) -> list[Piece]:
        *pieces, last = render(self.task, query, "prompt")
        return [*pieces, Piece(last.text.rstrip(" "), last.field)]


def plain_frame(turns: int) -> list[Piece]:
    return [Piece(""), *(Piece("\n\n" if turn % 2 else " ") for turn in range(turns))]


def chat_frame(tokenizer: Any) -> Callable[[int], list[Piece]]:
    """The model's chat template, rendered around markers so that it never sees users' text."""

    def frame(turns: int) -> list[Piece]:
        messages = [{"role": "assistant" if turn % 2 else "user", "content": "\ue000"} for turn in range(turns)]
        text = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=_FIXED_DATE + tokenizer.get_chat_template(),
        )
        joints = text.split("\ue000")
        if len(joints) != turns + 1:
            raise ValueError("this chat template does not keep every turn; use --set chat=false")
        return [Piece(joint, CONTROL) for joint in joints]

    return frame

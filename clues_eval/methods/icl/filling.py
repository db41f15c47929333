"""Ranking the candidates for a gap by the likelihood of the sentence that each one completes."""

from collections.abc import Sequence
from dataclasses import replace

from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.prompting import FewShotPrompt, in_reading_order, plain_frame
from clues_eval.text.templates import MASK, PromptPiece, render


class FilledPrompt(FewShotPrompt):
    """Running text: each demonstration is its cloze with the gap filled, and the query's cloze stops at its gap."""

    def __init__(self, task: TaskInfo, demonstrations: Sequence[Example]) -> None:
        super().__init__(task, "", [], plain_frame)
        for example in demonstrations:
            for answer in in_reading_order(example)[:1]:
                before = "".join(piece.text for piece in self.query(example.query))
                self.prefix += [PromptPiece(before + self._rest(example.query, answer)), PromptPiece("\n\n")]

    def query(self, query: Query) -> list[PromptPiece]:
        *pieces, last = (piece for piece in self._around_gap(query)[0] if piece.text)
        return [*pieces, PromptPiece(last.text.rstrip(" "), last.field)]

    def completions(self, query: Query) -> list[list[PromptPiece]]:
        """Each candidate with the rest of its sentence."""
        return [[PromptPiece(self._rest(query, name))] for name in query.candidates]

    def _rest(self, query: Query, candidate: str) -> str:
        before, after = ("".join(piece.text for piece in side) for side in self._around_gap(query))
        return before[len(before.rstrip(" ")) :] + candidate + after

    def _around_gap(self, query: Query) -> tuple[list[PromptPiece], list[PromptPiece]]:
        pieces = render(self.task, query, "cloze")
        if any(piece.field == "context" for piece in pieces[pieces.index(MASK) :]):  # a causal model needs it first
            pieces = render(replace(self.task, templates=()), query, "cloze")
        gap = pieces.index(MASK)
        return pieces[:gap], pieces[gap + 1 :]

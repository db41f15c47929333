"""Greedy generation that can only write spans of the context, or the empty set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch

from clues_eval.protocol import Query, TaskInfo
from clues_eval.text.prompting import NOTHING, SEPARATOR
from clues_eval.text.spans import Span, units

Spell = Callable[[str], list[tuple[int, int]]]
"""The tokens of a text as it would be written next, each with the offset at which it ends."""


@dataclass
class _Node:
    children: dict[int, "_Node"] = field(default_factory=dict)
    answer: str | None = None
    """Set where an answer may end; "" is the empty set."""

    def insert(self, tokens: Sequence[tuple[int, int]], answers: dict[int, str]) -> dict[int, str]:
        """Add a path, with an answer at each of these offsets. Returns those that fall inside a token."""
        left, node = dict(answers), self
        for index, (token, end) in enumerate(tokens):
            if not left:
                break
            node = node.children.setdefault(token, _Node())
            whole = index + 1 == len(tokens) or tokens[index + 1][1] > end  # bytes of one character share an end
            if whole and end in left:
                answer = left.pop(end)
                node.answer = answer if node.answer is None else node.answer
        return left


@dataclass(frozen=True)
class Grammar:
    """How a model writes answers: the first, each later one after its separator, and the end."""

    task: TaskInfo
    first: Spell
    later: Spell
    stops: list[int]
    max_answer_tokens: int


class Writer:
    """One answer in progress. Each span is looked up by its path, so its text is the context's own."""

    def __init__(self, grammar: Grammar, query: Query, visible: Span) -> None:
        self.grammar, self.query, self.visible = grammar, query, visible
        self.tokens: tuple[int, ...] = ()
        self.spans: list[str] = []
        self.score = 0.0
        self._node = _Node()
        if grammar.task.allows_empty:
            self._node.insert(grammar.first(NOTHING), {len(NOTHING): ""})
        self._fill(self._node, grammar.first, "")
        self.done = self.impossible = not self._node.children

    def advance(self, log_probabilities: torch.Tensor) -> None:
        node = self._node
        more = self._later.children if node.answer and self.grammar.task.max_answers is None else {}
        options = [*node.children, *more]
        token = options[int(log_probabilities[options].argmax())] if options else None
        going_on = -torch.inf if token is None else float(log_probabilities[token])
        stopping = -torch.inf if node.answer is None else float(log_probabilities[self.grammar.stops].logsumexp(0))
        self.score += max(going_on, stopping)
        stop = token is None or stopping > going_on
        if node.answer and (stop or token in more):
            stop = stop or node.answer in self.spans  # a set has no repeats: the model is going in circles
            self.spans.append(node.answer)
        if stop or token is None:
            self.done = True
        else:
            self._node = more.get(token) or node.children[token]
            self.tokens += (token,)

    @cached_property
    def _later(self) -> _Node:
        return self._fill(_Node(), self.grammar.later, SEPARATOR)

    def _fill(self, root: _Node, spell: Spell, before: str) -> _Node:
        for text, ends in self._stretches():
            answers = {len(before) + end: text[:end] for end in ends}
            for end, answer in root.insert(spell(before + text), answers).items():
                # "U.S." in "U.S.)" ends inside a token, so it needs a path of its own.
                tokens = spell(before + answer)
                root.insert(tokens, {tokens[-1][1] if tokens else end: answer})
        return root

    def _stretches(self) -> Iterator[tuple[str, list[int]]]:
        """The longest answer that starts at each word, with the offsets at which it may end."""
        if self.query.candidates:
            yield from ((name, [len(name)]) for name in self.query.candidates)
            return
        for line in self.query.context.strip()[slice(*self.visible)].split("\n"):
            words = units(line)
            for index, (start, _) in enumerate(words):
                ends = [end - start for _, end in words[index : index + self.grammar.max_answer_tokens]]
                yield line[start : start + ends[-1]], ends


class FreeWriter:
    """Plain greedy generation, as other tools do it. What it writes need not be in the context."""

    impossible = False

    def __init__(self, grammar: Grammar, decode: Callable[[Sequence[int]], str]) -> None:
        self.grammar, self.decode = grammar, decode
        self.tokens: tuple[int, ...] = ()
        self.score, self.done = 0.0, False

    def advance(self, log_probabilities: torch.Tensor) -> None:
        token = int(log_probabilities.argmax())
        self.score += float(log_probabilities[token])
        self.tokens += () if token in self.grammar.stops else (token,)
        self.done = token in self.grammar.stops or "\n" in self.decode(self.tokens)

    @property
    def text(self) -> str:
        return self.decode(self.tokens).partition("\n")[0].strip()

    @property
    def spans(self) -> list[str]:
        return [] if self.text == NOTHING else [part.strip() for part in self.text.split(SEPARATOR.strip())]

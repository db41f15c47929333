"""Answering with a local generative model: closed answers are ranked, and open ones generated under a constraint."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from clues_eval.backends.generative import GenerativeLM, GreedyHypothesis
from clues_eval.methods.choice import choose
from clues_eval.methods.icl.calibration import Scores, calibrated
from clues_eval.methods.icl.constraint import AnswerGrammar, SpanHypothesis
from clues_eval.methods.icl.filling import FilledPrompt
from clues_eval.protocol import Prediction, Query, Status
from clues_eval.text.prompting import NOTHING, SEPARATOR, FewShotPrompt
from clues_eval.text.spans import Span, whole_words
from clues_eval.text.templates import PromptPiece
from clues_eval.text.tokens import Token, sliding_windows, truncate

_CHUNK = 1024  # queries at a time, so that memory does not grow with the test set


class PromptWindow(NamedTuple):
    """The tokens that follow the shared prefix, and the characters of the context that they show."""

    ids: list[int]
    visible: Span


class GenerativePredictor:
    """Asks a generative model each query behind one prefix of instructions and demonstrations."""

    def __init__(
        self,
        backend: GenerativeLM,
        prompt: FewShotPrompt,
        max_new_tokens: int,
        max_answer_tokens: int,
        constrained: bool = True,
        facts: Mapping[str, Any] | None = None,
        calibrate: bool = False,
    ) -> None:
        backend.set_prefix(prompt.prefix)
        self.backend, self.tokenizer, self.prompt, self.task = backend, backend.tokenizer, prompt, prompt.task
        self.max_new_tokens, self.constrained, self.seq2seq = max_new_tokens, constrained, backend.checkpoint.is_seq2seq
        first = partial(self._tokenize_after, "" if self.seq2seq else prompt.cue.text[-1:] or ":")
        later = partial(self._tokenize_after, "a")
        self.grammar = AnswerGrammar(self.task, first, later, self._stop_ids(), max_answer_tokens)
        self.calibrate, self.items_cut, self._facts = calibrate, 0, dict(facts or {})

    def facts(self) -> dict[str, Any]:
        return self.backend.facts() | self._facts | {"items_cut": self.items_cut}

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self.items_cut = 0
        ranked = [bool(self.task.max_answers == 1 and query.candidates) for query in queries]
        predictions: dict[int, Prediction] = {}
        for is_ranked, answer in ((True, self._rank), (False, self._generate)):
            indices = [index for index, one in enumerate(ranked) if one == is_ranked]
            for chunk in (indices[start : start + _CHUNK] for start in range(0, len(indices), _CHUNK)):
                predictions.update(zip(chunk, answer([queries[index] for index in chunk]), strict=True))
        return [predictions[index] for index in range(len(queries))]

    def windows(self, query: Query) -> list[PromptWindow]:
        """The prompts for generating a query's answer: more than one if its context does not fit."""
        return self._windows(query, self.backend.prefix.tokens(self.prompt.query(query)), self.max_new_tokens)

    def _windows(self, query: Query, tokens: Sequence[Token], output_length: int) -> list[PromptWindow]:
        limit = self.backend.max_prompt_length(output_length)
        self.items_cut += len(tokens) > limit
        windows = []
        for window in [truncate(tokens, limit)] if self.task.labels else sliding_windows(tokens, limit, "context"):
            context = [token for token in window if token.field == "context"] or [Token(0)]
            visible = whole_words(query.context.strip(), context[0].start, context[-1].end)
            windows.append(PromptWindow([token.id for token in window], visible))
        return windows

    def continuations(self, query: Query) -> tuple[list[Token], dict[str, tuple[int, ...]]]:
        """The tokens of a query's prompt and of each candidate, with "" for the empty set."""
        if isinstance(self.prompt, FilledPrompt):
            tokens, completions = self.backend.split(self.prompt.query(query), self.prompt.completions(query))
            return tokens, dict(zip(query.candidates, completions, strict=True))
        texts = {name: name for name in query.candidates} | ({"": NOTHING} if self.task.allows_empty else {})
        # Without its ending, a candidate could never lose to a longer one that it begins.
        nested = any(a != b and b.startswith(a) for a in texts.values() for b in texts.values())
        space = "" if self.seq2seq else self.prompt.space
        ending = [self.prompt.ending] if nested and not self.seq2seq else []
        answers = [[PromptPiece(space + text), *ending] for text in texts.values()]
        tokens, continuations = self.backend.split(self.prompt.query(query), answers)
        end_ids = self.tokenizer.end_ids if nested and self.seq2seq else []
        return tokens, {name: (*ids, *end_ids) for name, ids in zip(texts, continuations, strict=True) if ids}

    def _rank(self, queries: Sequence[Query]) -> list[Prediction]:
        scores = calibrated(self._scores, queries) if self.calibrate else self._scores(queries)
        margins = [{name: score - some.get("", 0.0) for name, score in some.items() if name} for some in scores]
        return [choose(some, self.task) for some in margins]

    def _scores(self, queries: Sequence[Query]) -> list[Scores]:
        """The log-probability of each query's candidates, each from the window where it does best."""
        asked = []
        for index, query in enumerate(queries):
            tokens, candidates = self.continuations(query)
            windows = self._windows(query, tokens, max(map(len, candidates.values()))) if candidates else []
            asked += [(index, window.ids, candidates) for window in windows]
        scores = self.backend.score_ids([ids for _, ids, _ in asked], [list(some.values()) for _, _, some in asked])
        best: list[Scores] = [{} for _ in queries]
        for (index, _, candidates), values in zip(asked, scores, strict=True):
            for name, score in zip(candidates, values, strict=True):
                best[index][name] = max(score, best[index].get(name, score))
        return best

    def _generate(self, queries: Sequence[Query]) -> list[Prediction]:
        asked = [(index, window) for index, query in enumerate(queries) for window in self.windows(query)]

        def begin(number: int) -> SpanHypothesis | GreedyHypothesis:
            index, window = asked[number]
            if self.constrained:
                return SpanHypothesis(self.grammar, queries[index], window.visible)
            return GreedyHypothesis(self.tokenizer.pretrained.decode, self.grammar.stop_ids, "\n")

        hypotheses = self.backend.generate_ids([window.ids for _, window in asked], begin, self.max_new_tokens)
        by_query: list[list[SpanHypothesis | GreedyHypothesis]] = [[] for _ in queries]
        for (index, _), hypothesis in zip(asked, hypotheses, strict=True):
            by_query[index].append(hypothesis)
        return [self._merge(some) for some in by_query]

    def _merge(self, hypotheses: Sequence[SpanHypothesis | GreedyHypothesis]) -> Prediction:
        """Join the answers of a query's windows: all of them, or the likeliest where only one span is wanted."""
        found = sorted((one for one in hypotheses if _spans(one)), key=lambda one: -one.log_prob)
        spans = [span for one in found[: self.task.max_answers] for span in _spans(one)]
        raw = "\n".join(one.text.strip() for one in hypotheses if isinstance(one, GreedyHypothesis))
        # An empty line is not the word for the empty set.
        unreadable = "" in spans or all(isinstance(one, SpanHypothesis) and one.impossible for one in hypotheses)
        status: Status = "truncated" if not all(one.done for one in hypotheses) else "unparsed" if unreadable else "ok"
        return Prediction(spans, status, raw=None if self.constrained else raw)

    def _tokenize_after(self, before: str, text: str) -> list[tuple[int, int]]:
        space = self.prompt.space if before and not text.startswith(" ") else ""
        tokens = self.tokenizer.encode([PromptPiece(before, "before"), PromptPiece(space), PromptPiece(text, "answer")])
        skipped = len(self.tokenizer.ids(before))
        return [(token.id, token.end if token.field == "answer" else 0) for token in tokens[skipped:]]

    def _stop_ids(self) -> list[int]:
        stops = self.backend.end_ids
        for ending in () if self.seq2seq else (self.prompt.ending, PromptPiece("\n"), PromptPiece("\n\n")):
            for after in ([], [PromptPiece("a")]):  # line breaks merge differently at the end of a text
                stops |= {token.id for token in self.tokenizer.encode([PromptPiece("a"), ending, *after])[1:2]}
        return sorted(stops)


def _spans(hypothesis: SpanHypothesis | GreedyHypothesis) -> list[str]:
    if isinstance(hypothesis, SpanHypothesis):
        return hypothesis.spans
    text = hypothesis.text.strip()
    return [] if text == NOTHING else [part.strip() for part in text.split(SEPARATOR.strip())]

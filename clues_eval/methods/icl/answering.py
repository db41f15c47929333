"""Answering with a local generative model: closed answers ranked, open ones generated under a constraint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import torch

from clues_eval.backends.decoders import Decoder, Path, decoder_for
from clues_eval.methods.choice import choose
from clues_eval.methods.icl.constraint import FreeWriter, Grammar, Writer
from clues_eval.protocol import Prediction, Query, Status
from clues_eval.text.prompting import NOTHING, Layout
from clues_eval.text.spans import Span, whole_words
from clues_eval.text.templates import Piece
from clues_eval.text.tokens import Token, Tokenizer, shorten, slide
from clues_eval.utils.progress import track

# A pack's tokens all attend over the pack, so it is kept small; but generation takes a pass per token for each pack.
_RANKED_PACK, _GENERATED_PACK = 384, 1024
_LEAD_PIECES = 8
_HELD_TOKENS = 4
"""The prefix's last tokens may merge with a query's first, so they are not part of what is shared."""


@dataclass(frozen=True)
class Stem:
    """One window's tokens after the shared prefix, and the part of the context that it shows."""

    ids: list[int]
    visible: Span


def prefix_ids(tokenizer: Tokenizer, layout: Layout) -> list[int]:
    """With exactly one start token, whether the tokenizer or the chat template supplies it."""
    ids = [token.id for token in tokenizer.encode(layout.prefix)]
    return ids if ids[: len(tokenizer.opening)] == tokenizer.opening else tokenizer.opening + ids


def _common_length(*rows: Sequence[int]) -> int:
    """How many tokens all the rows begin with."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))))


class Answerer:
    def __init__(
        self,
        model: Any,
        tokenizer: Tokenizer,
        layout: Layout,
        window: int,
        max_new_tokens: int,
        max_answer_tokens: int,
        constrained: bool = True,
        lead: Sequence[int] = (),
    ) -> None:
        self.tokenizer, self.layout, self.task = tokenizer, layout, layout.task
        self.max_new_tokens, self.seq2seq = max_new_tokens, bool(model.config.is_encoder_decoder)
        # Each query is tokenised behind the end of the prefix, which gives the whole text's tokens cheaply.
        self._lead = layout.prefix[-_LEAD_PIECES:]
        lead_length = len(tokenizer.encode(self._lead))
        held = min(_HELD_TOKENS, lead_length)
        self._skip, ids = lead_length - held, prefix_ids(tokenizer, layout)
        self.shared = [*lead, *ids[: len(ids) - held]]
        self._closing = tokenizer.closing if self.seq2seq else []
        self._room = window - len(self.shared) - len(self._closing)
        first = partial(self._spell, "" if self.seq2seq else layout.cue.text[-1:] or ":")
        self._grammar = Grammar(self.task, first, partial(self._spell, "a"), self._stops(model), max_answer_tokens)
        self._model = model
        self.constrained, self.items_cut = constrained, 0

    @cached_property
    def _decoder(self) -> Decoder:
        return decoder_for(self._model, self.shared)

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self.items_cut = 0
        predictions: dict[int, Prediction] = {}
        for pack in track(list(self._packs(queries)), "predicting"):
            ranked = self.task.max_answers == 1 and queries[pack[0]].candidates
            with torch.inference_mode():
                answers = (self._rank if ranked else self._generate)([queries[index] for index in pack])
            predictions |= dict(zip(pack, answers, strict=True))
        return [predictions[index] for index in range(len(queries))]

    def stems(self, query: Query, tokens: Sequence[Token] | None = None, answer_room: int | None = None) -> list[Stem]:
        tokens = self._tokens(query) if tokens is None else tokens
        room = self._room - (0 if self.seq2seq else answer_room or self.max_new_tokens)
        self.items_cut += len(tokens) > room
        stems = []
        for window in [shorten(tokens, room)] if self.task.labels else slide(tokens, room, "context"):
            context = [token for token in window if token.field == "context"] or [Token(0)]
            visible = whole_words(query.context.strip(), context[0].start, context[-1].end)
            stems.append(Stem([token.id for token in window] + self._closing, visible))
        return stems

    def _tokens(self, query: Query, *answer: Piece) -> list[Token]:
        return self.tokenizer.encode([*self._lead, *self.layout.query(query), *answer])[self._skip :]

    def _packs(self, queries: Sequence[Query]) -> Iterator[list[int]]:
        """Queries of one mode, closed or open, in groups of bounded size."""
        for closed in (True, False):
            limit = _RANKED_PACK if closed and not self.seq2seq else _GENERATED_PACK
            pack: list[int] = []
            size = 0
            previous: list[int] = []
            for index, query in enumerate(queries):
                if bool(query.candidates) == closed:
                    ids = [token.id for token in self._tokens(query)]
                    cost = len(ids) + (len(self.shared) if self.seq2seq else 0)
                    cost += sum(len(name) // 3 + 1 for name in query.candidates)
                    # Later windows of a long query begin elsewhere, so they share nothing.
                    shares = not self.seq2seq and len(ids) + self.max_new_tokens <= self._room
                    saved = _common_length(previous, ids[:-1]) if shares else 0
                    if pack and size + cost - saved > limit:
                        yield pack
                        pack, size, saved = [], 0, 0
                    pack.append(index)
                    size, previous = size + cost - saved, ids
            if pack:
                yield pack

    def _continuations(self, query: Query) -> tuple[list[Token], dict[str, tuple[int, ...]]]:
        """The prompt's tokens and each candidate's, split where the whole texts' tokens first differ."""
        texts = {name: name for name in query.candidates} | ({"": NOTHING} if self.task.allows_empty else {})
        # Without its ending, a candidate could never lose to a longer one that it begins.
        nested = any(a != b and b.startswith(a) for a in texts.values() for b in texts.values())
        prompt = self._tokens(query)
        if self.seq2seq:
            ending = self.tokenizer.closing if nested else []
            return prompt, {name: (*self.tokenizer.ids(text), *ending) for name, text in texts.items()}
        wholes = {
            name: [t.id for t in self._tokens(query, Piece(self.layout.space + text), *[self.layout.ending] * nested)]
            for name, text in texts.items()
        }
        common = _common_length([token.id for token in prompt], *(ids[:-1] for ids in wholes.values()))
        return prompt[:common], {name: tuple(ids[common:]) for name, ids in wholes.items()}

    def _rank(self, queries: Sequence[Query]) -> list[Prediction]:
        stems: list[Stem] = []
        asked = []
        for index, query in enumerate(queries):
            prompt, continuations = self._continuations(query)
            for stem in self.stems(query, prompt, max(map(len, continuations.values()))):
                asked += [(index, name, len(stems), ids) for name, ids in continuations.items() if ids]
                stems.append(stem)
        with self._decoder.open([stem.ids for stem in stems]) as read:
            scores = read([Path(stem, ids[:-1], len(ids)) for _, _, stem, ids in asked])
        found: list[dict[str, float]] = [{} for _ in queries]
        for (index, name, _, ids), steps in zip(asked, scores, strict=True):
            score = float(steps[range(len(ids)), list(ids)].sum())
            found[index][name] = max(score, found[index].get(name, score))
        margins = [{name: score - some.get("", 0.0) for name, score in some.items() if name} for some in found]
        return [choose(some, self.task) for some in margins]

    def _generate(self, queries: Sequence[Query]) -> list[Prediction]:
        owned = [(index, stem) for index, query in enumerate(queries) for stem in self.stems(query)]
        writers = [self._writer(queries[index], stem) for index, stem in owned]
        with self._decoder.open([stem.ids for _, stem in owned]) as read:
            for _ in range(self.max_new_tokens):
                active = [number for number, writer in enumerate(writers) if not writer.done]
                if not active:
                    break
                for number, scores in zip(active, read([Path(n, writers[n].tokens) for n in active]), strict=True):
                    writers[number].advance(scores[0])
        return [
            self._merge([writer for (owner, _), writer in zip(owned, writers, strict=True) if owner == index])
            for index in range(len(queries))
        ]

    def _writer(self, query: Query, stem: Stem) -> Writer | FreeWriter:
        if self.constrained:
            return Writer(self._grammar, query, stem.visible)
        return FreeWriter(self._grammar, self.tokenizer.pretrained.decode)

    def _merge(self, writers: Sequence[Writer | FreeWriter]) -> Prediction:
        """The windows' answers as one: all of them, or the likeliest where only one span is wanted."""
        found = sorted((writer for writer in writers if writer.spans), key=lambda writer: -writer.score)
        spans = [span for writer in found[: self.task.max_answers] for span in writer.spans]
        raw = "\n".join(writer.text for writer in writers if isinstance(writer, FreeWriter))
        # An empty line is not the word for the empty set.
        unreadable = "" in spans or all(writer.impossible for writer in writers)
        status: Status = "truncated" if not all(w.done for w in writers) else "unparsed" if unreadable else "ok"
        return Prediction(spans, status, raw=None if self.constrained else raw)

    def _spell(self, after: str, text: str) -> list[tuple[int, int]]:
        space = self.layout.space if after and not text.startswith(" ") else ""
        tokens = self.tokenizer.encode([Piece(after, "before"), Piece(space), Piece(text, "answer")])
        lead = len(self.tokenizer.ids(after))
        return [(token.id, token.end if token.field == "answer" else 0) for token in tokens[lead:]]

    def _stops(self, model: Any) -> list[int]:
        declared = model.generation_config.eos_token_id
        stops = [self.tokenizer.pretrained.eos_token_id, *(declared if isinstance(declared, list) else [declared])]
        if not self.seq2seq:
            for ending in (self.layout.ending, Piece("\n"), Piece("\n\n")):
                for after in ([], [Piece("a")]):  # line breaks merge differently at the end of a text
                    tokens = self.tokenizer.encode([Piece("a"), ending, *after])
                    stops += [token.id for token in tokens[1:2]]
        return sorted({stop for stop in stops if stop is not None})

"""Objectives that point into a text: one span (or none), or a tag for every word."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.choice import choose
from clues_eval.methods.finetune.encoder import EncoderObjective, in_chunks, word_scores
from clues_eval.methods.finetune.training import Lesson, choice_loss
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.spans import Span, disjoint_places, occurrences, units
from clues_eval.text.templates import Piece, render
from clues_eval.text.tokens import CONTROL, masks, slide
from clues_eval.text.views import View, central, words_in

OUTSIDE, BEGIN, INSIDE = range(3)


class _Reader(EncoderObjective[Lesson]):
    """Scores each token. With `prompted`, the input is a cloze and tokens are scored against its mask."""

    def __init__(
        self, checkpoint: Checkpoint, task: TaskInfo, prompted: bool, window: int | None, outputs: int
    ) -> None:
        super().__init__(checkpoint, prompted, window)
        self.task, self.prompted = task, prompted
        width = checkpoint.config.hidden_size * (2 if prompted else 1)
        self.head = torch.nn.Linear(width, outputs).to(checkpoint.device)
        if prompted:  # so that the pretrained model alone decides until there is something to learn from
            torch.nn.init.zeros_(self.head.weight)
            torch.nn.init.zeros_(self.head.bias)

    def views(self, query: Query) -> list[View]:
        text, source = query.context.strip(), "context"
        separator = Piece(self.tokenizer.pretrained.sep_token or "\n", CONTROL)
        if self.prompted:
            pieces = render(self.task, query, "cloze")
        elif self.task.labels:
            text, source = ", ".join(query.candidates), "labels"
            pieces = [Piece(f"{query.question} "), Piece(text, source)]
            for name, segment in zip(("first", "second"), query.segments, strict=False):
                pieces += [separator, Piece(segment.strip(), name)]
        else:
            pieces = [Piece(query.question), separator, Piece(text, source)]
        tokens = self.tokenizer.split_punctuation(self.tokenizer.encode(pieces), source, text)
        self.notes["items_cut"] += len(tokens) > self.room
        windows = [self.tokenizer.framed(part) for part in slide(tokens, self.room, source)]
        spans = units(text)
        return [View(window, text, words_in(window, source, spans)) for window in windows]

    def vocabulary(self, lessons: Sequence[Any]) -> set[int]:
        return {token.id for lesson in lessons for token in lesson.view.window}.union(self.tokenizer.ids(" none"))

    def token_scores(self, views: Sequence[View], copy_column: int) -> list[torch.Tensor]:
        """For each view, (tokens, outputs)."""
        states = self.states([view.window for view in views])
        if not self.prompted:
            return [self.head(state).float() for state in states]
        gaps = torch.stack([state[masks(view.window)[0]] for view, state in zip(views, states, strict=True)])
        nothing = self.tokenizer.ids(" none")[0]
        column = torch.eye(self.head.out_features, device=gaps.device)[copy_column]
        scores = []
        for view, state, gap, words in zip(views, states, gaps, word_scores(self.model, gaps), strict=True):
            # How much better than "none" the model thinks each token would fill the mask.
            copied = words[[nothing, *(token.id for token in view.window[1:])]] - words[nothing]
            scores.append(self.head(torch.cat([state, state * gap], -1)).float() + copied[:, None] * column)
        return scores

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        predictions = []
        for chunk in in_chunks(queries):
            views = [self.views(query) for query in chunk]
            scores = iter(self.scores([view for some in views for view in some]))
            for query, some in zip(chunk, views, strict=True):
                predictions.append(self.decode(query, [(view, next(scores).cpu()) for view in some]))
        return predictions

    def scores(self, views: Sequence[View]) -> list[torch.Tensor]:
        raise NotImplementedError

    def decode(self, query: Query, scored: Sequence[tuple[View, torch.Tensor]]) -> Prediction:
        raise NotImplementedError


class _SpanLesson(NamedTuple):
    view: View
    options: list[tuple[int, int]]
    gold: list[int]
    """Indices of the right options; none means "no answer"."""


class SpanObjective(_Reader[_SpanLesson]):
    """A span scores as its start plus its end, against the first token, which stands for "no answer"."""

    def __init__(
        self, checkpoint: Checkpoint, task: TaskInfo, prompted: bool, window: int | None, max_answer_tokens: int
    ) -> None:
        super().__init__(checkpoint, task, prompted, window, outputs=2)
        self.max_answer_tokens = max_answer_tokens

    def scores(self, views: Sequence[View]) -> list[torch.Tensor]:
        return self.token_scores(views, copy_column=0)

    def _places(self, query: Query, view: View, answer: str) -> list[tuple[int, int]]:
        if self.task.labels:  # by position in the list, since one label may be part of another
            start = sum(len(label) + 2 for label in query.candidates[: query.candidates.index(answer)])
            spans = [(start, start + len(answer))]
        else:
            spans = occurrences(view.text, answer)
        return [words for span in spans if (words := view.covering(span))]

    def _options(self, query: Query, view: View) -> dict[tuple[int, int], str]:
        """Each allowed pair of first and last word, with its answer."""
        if query.candidates:
            return {place: name for name in query.candidates for place in self._places(query, view, name)}
        words, limit = view.words, self.max_answer_tokens
        return {
            (first, last): view.text[word.start : words[last].end]
            for first, word in enumerate(words)
            for last in range(first, min(first + limit, len(words)))
            if last == first or words[last].last_token - word.first_token < limit
        }

    def lessons(self, example: Example) -> list[_SpanLesson]:
        lessons = []
        for view in self.views(example.query):
            gold = [place for span in sorted(example.answer) for place in self._places(example.query, view, span)]
            options = list(dict.fromkeys([*gold, *self._options(example.query, view)]))
            lessons.append(_SpanLesson(view, options, list(range(len(set(gold))))))
        return lessons if not example.answer or any(lesson.gold for lesson in lessons) else []

    def loss(self, batch: Sequence[_SpanLesson]) -> torch.Tensor:
        losses = []
        for lesson, scores in zip(batch, self.scores([lesson.view for lesson in batch]), strict=True):
            margins = _margins(lesson.view, lesson.options, scores)
            losses.append(choice_loss(margins, lesson.gold, self.task.max_answers, may_be_empty=True))
        return torch.stack(losses).sum()

    def decode(self, query: Query, scored: Sequence[tuple[View, torch.Tensor]]) -> Prediction:
        margins: dict[str, float] = {}
        for view, scores in scored:
            options = self._options(query, view)
            for answer, margin in zip(options.values(), _margins(view, list(options), scores).tolist(), strict=True):
                margins[answer] = max(margin, margins.get(answer, margin))
        return choose(margins, self.task, keep_scores=bool(query.candidates))


def _margins(view: View, options: Sequence[tuple[int, int]], scores: torch.Tensor) -> torch.Tensor:
    starts = [view.words[first].first_token for first, _ in options]
    ends = [view.words[last].last_token for _, last in options]
    return scores[starts, 0] + scores[ends, 1] - scores[0].sum()


class _TagLesson(NamedTuple):
    view: View
    tags: list[int]


class TaggingObjective(_Reader[_TagLesson]):
    """One tagging problem for each question: is a word outside, at the start of, or inside an answer?"""

    def __init__(self, checkpoint: Checkpoint, task: TaskInfo, prompted: bool, window: int | None) -> None:
        super().__init__(checkpoint, task, prompted, window, outputs=3)

    def scores(self, views: Sequence[View]) -> list[torch.Tensor]:
        scores = self.token_scores(views, copy_column=BEGIN)
        return [some[[word.first_token for word in view.words]] for view, some in zip(views, scores, strict=True)]

    def lessons(self, example: Example) -> list[_TagLesson]:
        views = self.views(example.query)
        places = disjoint_places(views[0].text, sorted(example.answer))
        if places is None:
            return []
        lessons = []
        for view in views:
            tags = [OUTSIDE] * len(view.words)
            for first, last in filter(None, map(view.covering, places)):
                if not any(tags[first : last + 1]):
                    tags[first : last + 1] = [BEGIN] + [INSIDE] * (last - first)
            lessons.append(_TagLesson(view, tags))
        return lessons

    def loss(self, batch: Sequence[_TagLesson]) -> torch.Tensor:
        scores = torch.cat(self.scores([lesson.view for lesson in batch]))
        tags = torch.tensor([tag for lesson in batch for tag in lesson.tags], dtype=torch.long)
        return torch.nn.functional.cross_entropy(scores, tags.to(scores.device), reduction="sum")

    def decode(self, query: Query, scored: Sequence[tuple[View, torch.Tensor]]) -> Prediction:
        tags = torch.cat([scores.argmax(-1) for _, scores in scored]).tolist()
        spans: list[Span] = []
        previous = OUTSIDE
        for (start, end), index in central([view for view, _ in scored]).items():
            tag = tags[index]
            if tag == INSIDE and previous != OUTSIDE:
                spans[-1] = spans[-1][0], end
            elif tag != OUTSIDE:
                spans.append((start, end))
            previous = tag
        return Prediction([scored[0][0].text[start:end] for start, end in spans])

"""NER in two steps: find the spans that may be names, then ask the masked model what each one is."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch

from clues_eval.methods.auto.expected import best_set
from clues_eval.methods.auto.heads import Scaler, softmax_weights
from clues_eval.methods.auto.looks import Backbone, at_depths
from clues_eval.methods.auto.passages import Passage, edges, passage_of
from clues_eval.methods.auto.span_scores import Place, SpanScorer, described, likely
from clues_eval.protocol import Example, Prediction, Query, TaskInfo, group_shots
from clues_eval.text.spans import covering, disjoint_places
from clues_eval.text.templates import MASK, Piece
from clues_eval.text.tokens import Token
from clues_eval.utils.progress import track

_LEAST_CHANCE = 0.1  # each span above it costs a pass
_AROUND = 25
"""The words on each side of a name that are shown with it."""
_PROMPTS = {"en": [(" ", " is a ", "."), (' Here, "', '" refers to a ', ".")], "zh": [("", "是一个", "。")]}
_IN_ANY_LANGUAGE = [(" ", " (", ")")]
_TYPE_VARIANCE, _NAME_VARIANCE = 30.0, 3.0
_TYPE_WORD_WEIGHT = 0.4


class _Sentence(NamedTuple):
    passage: Passage
    edges: tuple[torch.Tensor, ...]


class _Mention(NamedTuple):
    words: torch.Tensor
    gap: torch.Tensor
    type_words: torch.Tensor
    """How well each type's own name fills the gap."""


class EntityFinder:
    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.typing = backbone, task, "typing" not in without
        self.questions = list(dict.fromkeys([*task.entity_types, *(example.query.question for example in train)]))
        self.type_words = tuple(task.entity_types.get(question, question) for question in self.questions)
        self.notes: dict[str, Any] = {"examples_skipped": 0}
        sentences, gold = [], []
        for shot in track(group_shots(train), "reading"):
            sentence = self._sentence(shot[0].query.context)
            if (names := self._gold(sentence.passage, shot)) is None:
                self.notes["examples_skipped"] += len(shot)
            else:
                sentences.append(sentence)
                gold.append(names)
        if not any(gold):
            raise ValueError("no training answer could be found in its context, so there is nothing to learn from")
        self.finder = SpanScorer([described(*one) for one in sentences], [list(names) for names in gold], single=False)
        self._fit_types(sentences, gold)

    def _sentence(self, context: str) -> _Sentence:
        passage = passage_of(self.backbone, context.strip())
        return _Sentence(passage, self.backbone.keep(_read_sentence, passage.text))

    def _gold(self, passage: Passage, shot: Sequence[Example]) -> dict[Place, int] | None:
        """A sentence's examples together label it in full."""
        names = [(name, self.questions.index(e.query.question)) for e in shot for name in sorted(e.answer)]
        places = disjoint_places(passage.text, [name for name, _ in names])
        if places is None or not passage.words:
            return None
        return {place: names[n][1] for span, n in places.items() if (place := covering(passage.words, span))}

    def _fit_types(self, sentences: Sequence[_Sentence], gold: Sequence[dict[Place, int]]) -> None:
        """The finder's held-out mistakes teach which of its spans are no names, or names of no asked type."""
        mentions, chances, kinds = [], [], []
        for sentence, names, probabilities in zip(
            track(sentences, "typing"), gold, self.finder.held_out(), strict=True
        ):
            found = likely(probabilities, _LEAST_CHANCE)
            for place in found | names:
                mentions.append(self._mention(sentence, place))
                chances.append(found.get(place, 0.0))
                kinds.append(names.get(place, -1))
        words, gaps, type_words = (torch.stack(column) for column in zip(*mentions, strict=True))
        self.scale_words, self.scale_gaps, self.usual = Scaler(words, 0.7), Scaler(gaps), type_words.mean(0)
        rows, offsets = self._rows(mentions)
        kind, chance = torch.tensor(kinds), torch.tensor(chances)
        named, proposed = kind >= 0, chance > 0
        self.type_weights = softmax_weights(rows[named], offsets[named], kind[named], _TYPE_VARIANCE)
        self.name_weights = softmax_weights(
            rows[proposed], _logits(chance[proposed]), named[proposed].long(), _NAME_VARIANCE
        )

    def _mention(self, sentence: _Sentence, place: Place) -> _Mention:
        (first, last), passage = place, sentence.passage
        words = sentence.edges[2][first : last + 1].mean(0)
        if not self.typing:
            return _Mention(words, torch.zeros(1), torch.zeros(len(self.questions)))
        around = passage.spelled(max(first - _AROUND, 0), min(last + _AROUND, len(passage.words) - 1))
        name, language = passage.spelled(first, last), self.task.language[:2]
        return _Mention(words, *self.backbone.keep(_ask_type, around, name, language, self.type_words))

    def _rows(self, mentions: Sequence[_Mention]) -> tuple[torch.Tensor, torch.Tensor]:
        words, gaps, type_words = (torch.stack(column) for column in zip(*mentions, strict=True))
        rows = torch.cat([self.scale_words(words), self.scale_gaps(gaps), torch.full((len(words), 1), 0.3)], 1)
        return rows, _TYPE_WORD_WEIGHT * (type_words - self.usual)

    def _chances(self, sentence: _Sentence) -> dict[Place, list[float]]:
        """For each span that may be a name, the chance that it is one of each type."""
        found = likely(self.finder(described(*sentence)), _LEAST_CHANCE) if sentence.passage.words else {}
        if not found:
            return {}
        rows, offsets = self._rows([self._mention(sentence, place) for place in found])
        named = (rows @ self.name_weights + _logits(torch.tensor(list(found.values())))).softmax(1)[:, 1:]
        return dict(zip(found, (named * (rows @ self.type_weights + offsets).softmax(1)).tolist(), strict=True))

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        asked: dict[str, list[int]] = {}
        for index, query in enumerate(queries):
            if query.question not in self.questions:
                raise ValueError(f"neither the task file nor an example has the question {query.question!r}")
            asked.setdefault(query.context, []).append(index)
        answers, self.notes["items_cut"] = {}, 0
        for context in track(list(asked), "predicting"):
            sentence = self._sentence(context)
            chances = self._chances(sentence)
            for index in asked[context]:
                kind = self.questions.index(queries[index].question)
                of_kind = {place: by_kind[kind] for place, by_kind in chances.items()}
                answers[index] = best_set(of_kind, sentence.passage.spelled, self.task)
                self.notes["items_cut"] += len(sentence.passage.views) > 1
        return [Prediction(answers[index]) for index in range(len(queries))]

    def facts(self) -> dict[str, Any]:
        return self.backbone.facts(self.finder.weights, self.type_weights, self.name_weights) | self.notes


def _logits(chances: torch.Tensor) -> torch.Tensor:
    return torch.stack([torch.zeros_like(chances), chances.logit(1e-4)], 1)


def _read_sentence(backbone: Backbone, text: str) -> tuple[torch.Tensor, ...]:
    passage = passage_of(backbone, text)
    return edges(passage, passage.looks(backbone))


def _ask_type(
    backbone: Backbone, around: str, name: str, language: str, type_words: tuple[str, ...]
) -> tuple[torch.Tensor, ...]:
    tokenizer, prompts = backbone.tokenizer, _PROMPTS.get(language, _IN_ANY_LANGUAGE)
    askings = [
        tokenizer.encode([Piece(f"{opening}{name}{link}"), MASK, Piece(end)])[-backbone.room :]
        for opening, link, end in prompts
    ]
    shown = [Token(number) for number in tokenizer.ids(f" {around}")[: backbone.room - max(map(len, askings))]]
    gaps = backbone.look(shown, [[], *askings]).gaps  # the text is read as it stands, and sees no prompt
    scores = backbone.word_scores(gaps[-1]).mean(0)
    fillers = [backbone.filler(word) for word in type_words]
    return at_depths(gaps, 0.875, 1).flatten(), torch.stack([scores[ids].mean() for ids in fillers])

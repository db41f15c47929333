"""What a method is given and what it returns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, Protocol

Kind = Literal["classification", "pair", "ner", "mrc"]
Status = Literal["ok", "unparsed", "refused", "truncated"]
Answer = frozenset[str]


def as_answer(spans: Iterable[str]) -> Answer:
    """The set of spans. `[""]` is the empty set, as the official files write it."""
    if isinstance(spans, str | bytes):
        raise TypeError(f"an answer is a collection of strings, not a bare string: write [{spans!r}]")
    answer = list(spans)
    for span in answer:
        if not isinstance(span, str):
            raise TypeError(f"an answer holds only strings, not {span!r} ({type(span).__name__})")
    return frozenset(str(span) for span in answer if span)


class FrozenMap(dict[str, str]):
    """A read-only mapping that, unlike `MappingProxyType`, can be copied, pickled and hashed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("this mapping is read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMap, (dict(self),)


@dataclass(frozen=True, slots=True)
class Query:
    """One question about one context. It holds nothing else of its source row, so it cannot leak."""

    context: str
    question: str
    segments: tuple[str, ...] = ()
    """The context's parts: two for a pair task, else the context alone."""
    candidates: tuple[str, ...] = ()
    """The closed answer set; empty when any span may be the answer."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "segments", tuple(self.segments) or (self.context,))
        object.__setattr__(self, "candidates", tuple(self.candidates))


@dataclass(frozen=True, slots=True)
class Example:
    query: Query
    answer: Answer

    def __post_init__(self) -> None:
        object.__setattr__(self, "answer", as_answer(self.answer))


@dataclass(frozen=True, slots=True)
class Template:
    """One wording of a task. A form left out falls back to the default for the task's kind."""

    name: str
    cloze: str | None = None
    """For masked models: text with one `{mask}`."""
    prompt: str | None = None
    """For generative models: text that the answer follows."""


@dataclass(frozen=True, slots=True)
class TaskInfo:
    """What the task file declares. It holds no statistic of the test set."""

    name: str
    kind: Kind
    description: str = ""
    language: str = "en"
    labels: tuple[str, ...] = ()
    ordinal: bool = False
    allows_empty: bool = False
    max_answers: int | None = 1
    entity_types: Mapping[str, str] = field(default_factory=FrozenMap)
    placeholder: str | None = None
    templates: tuple[Template, ...] = ()
    """The cell's own template comes first."""
    label_words: Mapping[str, str] = field(default_factory=FrozenMap)

    def __post_init__(self) -> None:
        for name in ("labels", "templates"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("entity_types", "label_words"):
            object.__setattr__(self, name, FrozenMap(getattr(self, name)))


@dataclass(frozen=True, slots=True)
class Prediction:
    """An answer with more to say. Any status but `ok` scores 0, even where the gold set is empty."""

    answer: Collection[str] = frozenset()
    status: Status = "ok"
    scores: Mapping[str, float] | None = None
    raw: str | None = None
    score_type: Literal["logits", "probabilities"] | None = None
    """What `scores` holds. If it is None, scores that look like probabilities are read as such."""


class Predictor(Protocol):
    def predict(self, queries: Sequence[Query]) -> Sequence[Collection[str] | Prediction]: ...


class Method(Protocol):
    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor: ...


class Wrapper:
    """A method that changes the examples which another method learns from."""

    name: str
    method: Method

    def examples(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Sequence[Example]:
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        return self.method.fit(task, self.examples(task, train, seed), seed)


def unwrapped(method: Any) -> Any:
    return unwrapped(method.method) if isinstance(method, Wrapper) else method


def group_shots(train: Sequence[Example]) -> list[list[Example]]:
    """A shot is one context with all of its questions."""
    shots: dict[str, list[Example]] = {}
    for example in train:
        shots.setdefault(example.query.context, []).append(example)
    return list(shots.values())


def takes(method: object, kind: Kind) -> bool:
    """A method may list the `kinds` of task that it takes; otherwise it takes all."""
    return kind in (getattr(unwrapped(method), "kinds", None) or [kind])

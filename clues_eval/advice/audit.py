"""General checks of a task's data. None of them knows any task by name."""

import math
import os.path
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any, Literal

from scipy.stats import hypergeom

from clues_eval.data.items import Item
from clues_eval.data.task import HEAVY_OVERLAP, Task, text_key, unlocated
from clues_eval.errors import listing
from clues_eval.metrics import item_s1, strict_s1
from clues_eval.models.spans import units
from clues_eval.types import Prediction

_OUR_KEYS = {"id", "context", "question", "answer", "alternatives", "segments", "candidates", "entities"}
_ALPHA = 0.05


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["info", "warning"]
    message: str
    count: int | None = None
    ids: Sequence[str] = ()
    figures: dict[str, Any] = field(default_factory=dict)


def audit(task: Task, length: Callable[[str], int], window: int) -> list[Finding]:
    checks = (
        _bounds,
        _balance,
        _shift,
        _overlap,
        _conflicts,
        _spans,
        _splits,
        _questions,
        _form,
        _leaks,
        _shortcuts,
    )
    pool = _pool(task)
    found = [finding for check in checks for finding in check(task, pool)]
    long = [item for item in task.test if length(f"{item.query.question} {item.query.context}") > window]
    return found + list(_some("window", long, f"test items are longer than a window of {window} tokens"))


def estimated_tokens(text: str) -> int:
    """Subword tokenizers cut some words in two."""
    return round(1.15 * len(units(text)))


def _pool(task: Task) -> list[Item]:
    """Every training example, once."""
    return list(
        {(item.query, item.gold): item for items in task.training_sets.values() for item in items}.values()
    )


def _some(check: str, items: Sequence[Item], what: str, level: Any = "warning") -> Iterator[Finding]:
    if ids := [item.id for item in items]:
        yield Finding(check, level, f"{len(ids)} {what}: {listing(ids, 3)}", len(ids), ids)


def _outcome(task: Task, item: Item) -> str:
    """What a shortcut would predict: the label, or for spans whether there is any."""
    return ", ".join(sorted(item.gold[0])) if task.info.labels else "answered" if item.gold[0] else "empty"


def _bounds(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    yield Finding(
        "floor",
        "info",
        f"the floor is {task.floor.score:.1f} ({task.floor.strategy})",
        figures=task.floor._asdict(),
    )

    def best(metric: Callable[..., float]) -> float:
        """With one answer for each distinct query, made only of what the query offers."""
        total = 0.0
        for items in _grouped(task.test, lambda item: item.query).values():
            offered = items[0].query.candidates or items[0].query.context
            answers = [
                [s for s in sorted(gold) if s in offered][: task.info.max_answers]
                for i in items
                for gold in i.gold
            ]
            total += max(sum(metric(Prediction(answer), item.gold) for item in items) for answer in answers)
        return 100 * total / len(task.test)

    ceiling, strict = best(item_s1), best(strict_s1)
    yield Finding(
        "ceiling",
        "info",
        f"the ceiling is {ceiling:.1f}, answering only with spans or candidates",
        figures={"score": ceiling},
    )
    if several := [item for item in task.test if len(item.gold) > 1]:
        message = f"{len(several)} test items have alternative answers; read as one set, they cap S1 at {strict:.1f}"
        yield Finding(
            "alternatives",
            "info",
            message,
            len(several),
            [item.id for item in several],
            {"strict_ceiling": strict},
        )


def _grouped(items: Sequence[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _balance(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    def classes(items: Sequence[Item]) -> Counter[str]:
        if task.info.labels:
            return Counter(label for item in items for label in item.gold[0])
        return Counter(task.info.entity_types[item.query.question] for item in items if item.gold[0])

    if not (wanted := task.info.labels or tuple(task.info.entity_types.values())):
        return
    counts = classes(task.test)
    shares = listing(f"{name} {count}" for name, count in counts.most_common())
    skewed = task.info.labels and max(counts.values(), default=0) > 3 * min(counts[name] for name in wanted)
    yield Finding(
        "label-balance",
        "warning" if skewed else "info",
        f"the test set has {shares}",
        figures={n: counts[n] for n in wanted},
    )
    sets = {"the test set": task.test} | {
        f"{shots} shots split {split}": items for (shots, split), items in sorted(task.training_sets.items())
    }
    absent = {
        name: [label for label in wanted if label not in present]
        for name, items in sets.items()
        for present in [classes(items)]
    }
    if absent := {name: labels for name, labels in absent.items() if labels}:
        where = listing((f"{name} ({listing(labels, 3)})" for name, labels in absent.items()), 3)
        yield Finding(
            "missing-labels",
            "warning",
            f"{len(absent)} sets lack a label: {where}",
            len(absent),
            figures=absent,
        )


def _enriched(hits: int, drawn: int, total_hits: int, total: int) -> float:
    """Fisher's exact test, one-sided."""
    return float(hypergeom.sf(hits - 1, total, total_hits, drawn))


def _shift(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    train, test = (Counter(_outcome(task, item) for item in items) for items in (pool, task.test))
    for outcome in sorted(test) if pool else ():
        both = train[outcome] + test[outcome]
        p = _enriched(test[outcome], len(task.test), both, len(pool) + len(task.test))
        shares = {"train": train[outcome] / len(pool), "test": test[outcome] / len(task.test)}
        if p * len(test) < _ALPHA and shares["test"] - shares["train"] > 0.1:
            message = f"{shares['test']:.0%} of test answers are {outcome}, but {shares['train']:.0%} of training answers"
            yield Finding("answer-shift", "warning", message, figures=shares)


def _overlap(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    texts = {text_key(item.query.context) for item in pool}
    asked = {(text_key(item.query.context), item.query.question) for item in pool}
    shared = [item for item in task.test if text_key(item.query.context) in texts]
    same = [item for item in shared if (text_key(item.query.context), item.query.question) in asked]
    yield from _some("overlap", same, "test items are also training examples")
    yield from _some(
        "shared-context",
        [item for item in shared if item not in same],
        "test items share their context with a training example",
    )
    ids = {item.id for items in task.training_sets.values() for item in items}
    reused = [item for item in task.test if item.id in ids and item not in same]
    yield from _some("reused-ids", reused, "test ids are reused for other rows in the training sets")


def _conflicts(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    groups = _grouped([*pool, *task.test], lambda item: (text_key(item.query.context), item.query.question))
    differing = [
        item for items in groups.values() if len({item.gold[0] for item in items}) > 1 for item in items
    ]
    yield from _some("conflicting-duplicates", differing, "rows have a duplicate with a different answer")
    repeats = [item for items in _grouped(task.test, lambda item: item.query).values() for item in items[1:]]
    yield from _some("duplicates", repeats, "test items repeat another test item")


def _spans(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    yield from _some("not-a-span", unlocated(task.test), "test answers are not a span of their context")
    yield from _some(
        "not-a-span-in-training", unlocated(pool), "training answers are not a span of their context"
    )


def _splits(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    sets = {key: {item.query for item in items} for key, items in task.training_sets.items()}
    loose = [
        f"split {split} from {small} to {large} shots"
        for small, large in pairwise(task.shots)
        for split in task.splits(small)
        if not sets[small, split] <= sets.get((large, split), sets[small, split])
    ]
    if loose:
        yield Finding(
            "not-nested",
            "warning",
            f"smaller training sets do not nest in larger ones: {listing(loose, 3)}",
            len(loose),
        )
    if heavy := {shots: share for shots in task.shots if (share := task.overlap(shots)) >= HEAVY_OVERLAP}:
        shares = listing(f"{share:.0%} at {shots} shots" for shots, share in heavy.items())
        yield Finding(
            "split-overlap", "warning", f"the splits overlap heavily, so they understate the noise: {shares}"
        )
    if sets and (rows := fmean(len(task.training_sets[key]) / key[0] for key in sets)) >= 1.5:
        yield Finding(
            "rows-per-shot", "info", f"a shot is {rows:.3g} rows, since a context has several questions"
        )


def _questions(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    questions = list(dict.fromkeys(item.query.question for item in task.test))
    unnamed = [
        label
        for label in task.info.labels
        if label.replace("_", " ").casefold() not in questions[0].replace("_", " ").casefold()
    ]
    if len(questions) == 1 and 0 < 2 * len(unnamed) <= len(task.info.labels):
        message = f"the question {questions[0]!r} names the other labels but not {listing(map(repr, unnamed))}; is it misspelt?"
        yield Finding("label-not-in-question", "warning", message, len(unnamed))
    if gap := task.info.placeholder:
        yield from _some(
            "placeholder",
            [i for i in task.test if i.query.question.count(gap) > 1],
            f"questions hold the placeholder {gap} more than once",
        )
    frame = os.path.commonprefix(questions)
    if task.info.kind == "mrc" and len(questions) >= 10 and len(frame.split()) > 3:
        yield Finding("question-frame", "warning", f"every question is wrapped in the same words: {frame!r}")


def _form(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    """How the rows are written, where a naive reader would go wrong."""
    test = task.test
    yield from _some(
        "stray-spaces",
        [i for i in test if any(s != s.strip() for s in i.query.segments)],
        "test texts have leading or trailing spaces",
    )
    quoted = [
        item for item in test if item.query.context.startswith('"') and item.query.context.endswith(' "')
    ]
    yield from _some("stray-quotes", quoted, "test texts are wrapped in stray quotes")
    yield from _some(
        "empty-string",
        [i for i in test if i.row.get("answer") == [""]],
        'test rows write the empty set as [""]',
        "info",
    )
    yield from _some(
        "list-context",
        [i for i in test if isinstance(i.row.get("context"), list)],
        "test rows give the context as a list",
        "info",
    )
    ends = [
        item.query.context[entity["end"]].isalnum()
        for item in test
        for entity in item.row.get("entities") or []
    ]
    if ends and fmean(ends) > 0.5:
        yield Finding(
            "inclusive-offsets", "info", "the candidates' end offsets are inclusive, and are read so"
        )
    elif ends:
        yield Finding(
            "exclusive-offsets",
            "warning",
            "the candidates' end offsets look exclusive, but are read as inclusive",
        )


def _leaks(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    """Parts of a test row, hidden from methods here, that would give its outcome away to other code."""
    outcomes = Counter(_outcome(task, item) for item in task.test)
    errors_of_a_guess = len(task.test) - max(outcomes.values())

    def gives_away(feature: Callable[[Item], Hashable]) -> bool:
        groups = _grouped(task.test, feature).values()
        errors = sum(len(g) - max(Counter(_outcome(task, item) for item in g).values()) for g in groups)
        return 10 * len(groups) <= len(task.test) and errors < 0.1 * errors_of_a_guess

    for key in sorted({key for item in task.test for key in item.row} - _OUR_KEYS):
        if gives_away(lambda item: repr(item.row.get(key))) or gives_away(
            lambda item: bool(item.row.get(key))
        ):  # noqa: B023
            yield Finding(
                "leaking-field",
                "warning",
                f"the field {key!r} gives the answer away; methods never see it",
                figures={"field": key},
            )
    shared = len(os.path.commonprefix([item.id for item in task.test]))
    if any(gives_away(lambda item: item.id[:size]) for size in range(shared + 1, shared + 5)):  # noqa: B023
        yield Finding("leaking-id", "warning", "the id's prefix gives the answer away; methods never see it")


def _shortcuts(task: Task, pool: Sequence[Item]) -> Iterator[Finding]:
    """Words tied to one outcome, in the text that should not decide it alone: a hypothesis, or a question."""
    if task.info.kind == "ner":
        return
    items = list({item.query: item for item in [*pool, *task.test]}.values())
    outcomes, words = Counter(_outcome(task, item) for item in items), defaultdict[str, Counter[str]](Counter)
    for item in items:
        text = (item.query.question if task.info.kind == "mrc" else item.query.segments[-1]).casefold()
        for word in {text[start:end] for start, end in units(text)}:
            words[word][_outcome(task, item)] += 1
    common = {word: counts for word, counts in words.items() if counts.total() >= 5}
    found = []
    for word, counts in common.items():
        [(outcome, hits)] = counts.most_common(1)
        p = (
            _enriched(hits, counts.total(), outcomes[outcome], len(items))
            if 3 * hits >= 2 * counts.total()
            else math.inf
        )
        if p * len(common) < _ALPHA:  # Bonferroni, since every word is tried
            found.append((p, word, f"{word!r} -> {outcome} ({hits} of {counts.total()})"))
    if found := sorted(found):
        message = f"{len(found)} tokens predict the answer on their own: {listing((text for _, _, text in found), 5)}"
        yield Finding(
            "shortcut-tokens",
            "warning",
            message,
            len(found),
            figures={"tokens": [word for _, word, _ in found]},
        )

"""Drawing a test set, nested training splits and folds. Items that share a text always stay together."""

import random
from collections import Counter
from collections.abc import Sequence

from clues_eval.data.items import Item
from clues_eval.data.task import text_key
from clues_eval.errors import InputError, listing
from clues_eval.utils.progress import note

Group = list[Item]
FEWEST = 10
SPLITS = (1, 2, 3, 4, 5)
DEFAULT_SHOTS = ("10", "20", "30")
_LARGEST_TEST = 500


def by_text(items: Sequence[Item], source: object) -> list[Group]:
    """Pairs go by their first text, since one premise often comes with several hypotheses."""
    for segments in (1, None):
        groups: dict[str, Group] = {}
        for item in items:
            groups.setdefault(text_key(" ".join(item.query.segments[:segments])), []).append(item)
        if len(groups) >= FEWEST:
            return list(groups.values())
    raise InputError(f"{source}: too few examples: {len(groups)} different texts, and at least {FEWEST} are needed")


def stratum(group: Group) -> tuple[str, ...]:
    """A label; or for spans, whether there are any."""
    query, answer = group[0].query, group[0].gold[0]
    labelled = query.candidates and not all(name in query.context for name in query.candidates)
    return tuple(sorted(answer))[:1] if labelled else ("span",) * any(item.gold[0] for item in group)


def balanced_order(groups: Sequence[Group], draw: random.Random) -> list[Group]:
    """Shuffled so that every leading run has about the whole's proportions.

    One group of every stratum leads, so that a small training set lacks no label needlessly.
    """
    shuffled = draw.sample(list(groups), len(groups))
    sizes, seen = Counter(map(stratum, shuffled)), Counter[tuple[str, ...]]()
    offsets = {name: draw.random() for name in sizes}
    places = []
    for name in map(stratum, shuffled):
        places.append((seen[name] > 0, (seen[name] + offsets[name]) / sizes[name]))
        seen[name] += 1
    return [shuffled[index] for index in sorted(range(len(shuffled)), key=places.__getitem__)]


def hold_out(items: Sequence[Item], size: int | None, seed: int, source: object) -> tuple[list[Item], list[Item]]:
    """The pool and the test set. The test set is drawn from the end of the order, so each label stays in the pool."""
    draw = random.Random(f"test {seed}")
    groups = balanced_order(by_text(items, source), draw)
    total = len({item.query.context for item in items})
    wanted = size or min(total // 3, _LARGEST_TEST)
    test: list[Group] = []
    held = 0
    while held < wanted and groups:
        test.append(groups.pop())
        held += len({item.query.context for item in test[-1]})
    if len(groups) < 2:
        raise InputError(f"{source}: a test set of {wanted} leaves nothing to train on of its {total} texts")
    draw.shuffle(test)  # so that an item's position says nothing of its label
    tested = {item.id for group in test for item in group}
    return [item for item in items if item.id not in tested], [item for group in test for item in group]


def without_test_texts(pool: Sequence[Item], test: Sequence[Item], source: object) -> list[Item]:
    """Where a text was joined from columns, its longest part counts too: one file may lack the other's titles."""

    def texts(item: Item) -> set[str]:
        return {text_key(item.query.context), text_key(max(item.row.get("parts") or [item.query.context], key=len))}

    tested = {text for item in test for text in texts(item)}
    if shared := dict.fromkeys(item.query.context for item in pool if texts(item) & tested):
        starts = listing((repr(context[:30]) for context in shared), 3)
        note(f"{source}: {len(shared)} texts left out, as the test file has them too: {starts}.")
    return [item for item in pool if item.query.context not in shared]


def training_sets(pool: Sequence[Item], shots: Sequence[str], seed: int) -> dict[tuple[int, int], list[Item]]:
    """By (shots, split). Each split is one order of the pool, so its smaller sets lie inside its larger."""
    contexts: dict[str, Group] = {}
    for item in pool:
        contexts.setdefault(item.query.context, []).append(item)
    if stray := [size for size in shots if size != "all" and not (size.isdecimal() and int(size))]:
        raise InputError(f"--shots: expected whole numbers above 0, or all, not {stray[0]!r}")
    sizes = sorted({len(contexts) if size == "all" else int(size) for size in shots})
    supported = [size for size in sizes if 0 < size <= len(contexts)]
    if not supported and (shots != DEFAULT_SHOTS or len(contexts) < 2):
        raise InputError(
            f"too few examples: {len(contexts)} texts are left to train on, and --shots asks for {listing(shots)}. "
            "Ask for fewer, or for a smaller --test-size"
        )
    if too_large := listing(size for size in sizes if size not in supported):
        note(f"Only {len(contexts)} texts are left to train on, so {too_large} shots are not offered.")
    sets: dict[tuple[int, int], list[Item]] = {}
    for split in SPLITS:
        order = balanced_order(list(contexts.values()), random.Random(f"split {seed} {split}"))
        sets |= {(size, split): [item for shot in order[:size] for item in shot] for size in supported or [len(order)]}
    return sets


def folds(groups: Sequence[Group], count: int, draw: random.Random) -> list[list[Group]]:
    """Dealt out stratum by stratum, so that the folds are alike in size and in their labels."""
    dealt = sorted(draw.sample(list(groups), len(groups)), key=stratum)
    return [dealt[index::count] for index in range(count)]

"""The answer set with the highest expected S1."""

from collections.abc import Callable, Mapping

import numpy as np

from clues_eval.methods.auto.span_scores import Place
from clues_eval.protocol import TaskInfo

_DRAWS = 1000


def best_set(chances: Mapping[Place, float], spell: Callable[[int, int], str], task: TaskInfo) -> set[str]:
    """Tries the likeliest spans, one more each time, on gold sets drawn from the chances."""
    places = sorted(chances, key=lambda place: (-chances[place], place))
    rivals = [[n for n in range(index) if _cross(place, places[n])] for index, place in enumerate(places)]
    uniform = np.random.default_rng(0).random((len(places), _DRAWS))
    drawn = np.zeros((len(places), _DRAWS), dtype=bool)
    gold: dict[str, np.ndarray] = {}
    for index, place in enumerate(places):
        # Overlapping spans exclude each other, so one is drawn from the chance that its rivals leave.
        left = max(1 - sum(chances[places[n]] for n in rivals[index]), 1e-6)
        drawn[index] = (uniform[index] < chances[place] / left) & ~drawn[rivals[index]].any(0)
        gold[spell(*place)] = gold.get(spell(*place), False) | drawn[index]
    sizes = sum(gold.values(), np.zeros(_DRAWS))
    best, highest = set[str](), float(np.mean(sizes == 0)) if task.allows_empty else -1.0
    taken: list[int] = []
    for index in range(len(places)):
        if set(taken).isdisjoint(rivals[index]) and len(taken) != task.max_answers:
            taken.append(index)
            answer = {spell(*places[n]) for n in taken}
            expected = float(np.mean(2 * sum(gold[span].astype(int) for span in answer) / (sizes + len(answer))))
            if expected > highest:
                best, highest = answer, expected
    return best


def _cross(one: Place, other: Place) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]

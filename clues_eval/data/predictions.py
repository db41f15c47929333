"""Predictions: checked once, stored as JSON Lines, and scored against a test set."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from clues_eval.data.items import POSITIONS, Item, as_positions, check_positions, field, row_id, strings
from clues_eval.data.task import text_key
from clues_eval.errors import InputError, listing
from clues_eval.metrics import item_s1, normalized_s1, strict_s1
from clues_eval.protocol import Prediction, Status, as_answer
from clues_eval.utils.files import as_json_lines, json_lines, read_text

STATUSES: tuple[Status, ...] = get_args(Status)


def as_prediction(value: object, context: str | None = None) -> Prediction:
    """Check what a predictor returned for one query, and put it in a form that can be stored. Raises `TypeError`.

    If the query's `context` is given, any positions must mark the answer in it.
    """
    given: Any = value if isinstance(value, Prediction) else Prediction(value)  # type: ignore[arg-type]
    if given.status not in STATUSES:
        raise TypeError(f"the status {given.status!r} is not one of {', '.join(STATUSES)}")
    answer = () if given.answer is None and given.status != "ok" else given.answer
    if not isinstance(answer, Iterable) or isinstance(answer, Mapping):
        raise TypeError(f"an answer is a collection of strings, not {answer!r:.60}; the empty set is []")
    if not isinstance(given.raw, str | None):
        raise TypeError(f"'raw' must be a string, not {type(given.raw).__name__}")
    if given.score_type not in (None, "logits", "probabilities"):
        raise TypeError(f"'score_type' must be 'logits', 'probabilities' or None, not {given.score_type!r:.60}")
    spans, positions = as_answer(answer), as_positions(given.positions)
    if context is not None:
        check_positions(positions, spans, context)
    return Prediction(spans, given.status, _scores(given.scores), given.raw, given.score_type, positions)


def _scores(scores: object) -> dict[str, float] | None:
    if scores is None:
        return None
    if not isinstance(scores, Mapping) or not all(isinstance(score, Real) for score in scores.values()):
        raise TypeError(f"'scores' must map candidates to numbers, not {scores!r:.60}")
    # JSON has no infinity, and a ruled-out candidate needs no score.
    return {str(name): float(score) for name, score in scores.items() if math.isfinite(score)}


def dump_predictions(items: Sequence[Item], predictions: Sequence[Prediction]) -> str:
    rows = []
    for item, prediction in zip(items, predictions, strict=True):
        row = {"id": item.id, "answer": sorted(prediction.answer), "status": prediction.status}
        extras = {
            "scores": prediction.scores,
            "score_type": prediction.score_type if prediction.scores else None,
            "raw": prediction.raw,
            POSITIONS: prediction.positions or None,
        }
        rows.append(row | {name: value for name, value in extras.items() if value is not None})
    return as_json_lines(rows)


def read_predictions(path: Path, items: Sequence[Item]) -> list[Prediction]:
    """One prediction for each item, in the items' order; anything else is refused."""
    known = {item.id: item.query.context for item in items}
    found: dict[str, Prediction] = {}
    faults: dict[str, list[str]] = {"duplicate": [], "unknown": []}
    for place, row in json_lines(read_text(path), path):
        try:
            name, answer = row_id(row), strings(field(row, "answer"), "answer")
            optional = (row.get("scores"), row.get("raw"), row.get("score_type"), row.get(POSITIONS, ()))
            prediction = as_prediction(Prediction(answer, row.get("status", "ok"), *optional), known.get(name))
        except TypeError as error:
            raise InputError(f"{place}: {error}") from None
        if name in found or name not in known:
            faults["duplicate" if name in known else "unknown"].append(f"{name!r} ({place.split(', ')[-1]})")
        found[name] = prediction
    faults["missing"] = [repr(item.id) for item in items if item.id not in found]
    if any(faults.values()):
        lines = [f"\n  {len(ids)} {fault}: {listing(ids)}" for fault, ids in faults.items() if ids]
        raise InputError(f"{path}: the ids do not match the test set{''.join(lines)}")
    return [found[item.id] for item in items]


def item_scores(items: Sequence[Item], predictions: Sequence[Prediction]) -> list[float]:
    return [100 * item_s1(prediction, item.gold) for item, prediction in zip(items, predictions, strict=True)]


def score_predictions(items: Sequence[Item], predictions: Sequence[Prediction]) -> dict[str, Any]:
    pairs = list(zip(predictions, (item.gold for item in items), strict=True))
    statuses = Counter(prediction.status for prediction in predictions)
    return {
        "s1": fmean(item_scores(items, predictions)),
        "s1_strict": 100 * fmean(strict_s1(*pair) for pair in pairs),
        "s1_normalized": 100 * fmean(normalized_s1(*pair) for pair in pairs),
        "items": len(items),
        **{status: statuses[status] for status in STATUSES if status != "ok"},
    }


def near_misses(items: Sequence[Item], predictions: Sequence[Prediction]) -> list[str]:
    """The ids of answers that are wrong only in spacing, case or Unicode form, as saving a file can make them."""
    return [
        item.id
        for item, prediction in zip(items, predictions, strict=True)
        if frozenset(prediction.answer) not in item.gold
        and any(set(map(text_key, prediction.answer)) - {""} == set(map(text_key, gold)) for gold in item.gold)
    ]

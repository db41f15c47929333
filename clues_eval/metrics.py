"""S1, and the two secondary readings of it."""

import re
import string
from collections.abc import Iterable, Sequence

from clues_eval.protocol import Answer, Prediction, as_answer

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def s1(predicted: Iterable[str], gold: Iterable[str]) -> float:
    """The F1 of two sets of strings, compared exactly; 1 if both are empty."""
    return _set_f1(as_answer(predicted), as_answer(gold))


def item_s1(prediction: Prediction, gold: Sequence[Answer]) -> float:
    """The headline score: the best over the item's alternatives, and 0 for a failure."""
    if prediction.status != "ok":
        return 0.0
    answer = frozenset(prediction.answer)
    return max(_set_f1(answer, alternative) for alternative in gold)


def strict_s1(prediction: Prediction, gold: Sequence[Answer]) -> float:
    """Reads all alternatives as one set to be found."""
    return item_s1(prediction, [frozenset().union(*gold)])


def normalized_s1(prediction: Prediction, gold: Sequence[Answer]) -> float:
    """Ignores case, punctuation, articles and spacing, as SQuAD does."""
    normalized = Prediction(_normalize(prediction.answer), prediction.status)
    return item_s1(normalized, [_normalize(alternative) for alternative in gold])


def _set_f1(predicted: Answer, gold: Answer) -> float:
    total = len(predicted) + len(gold)
    return 2 * len(predicted & gold) / total if total else 1.0


def _normalize(answer: Iterable[str]) -> Answer:
    # A span that normalises to "" stays in the set: answering "the" is not answering nothing.
    return frozenset(" ".join(_ARTICLES.sub(" ", span.lower().translate(_NO_PUNCTUATION)).split()) for span in answer)

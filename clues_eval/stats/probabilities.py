"""A prediction's scores as probabilities."""

import math

from clues_eval.protocol import Prediction, TaskInfo


def probabilities(prediction: Prediction, task: TaskInfo) -> dict[str, float]:
    """By candidate, with "" for the empty set where it competes with them.

    Scores are probabilities where they look like them, and otherwise logits, on which "no answer" is 0.
    """
    scores = dict(prediction.scores or {})
    bounded = prediction.score_type != "logits" and all(0 <= score <= 1 for score in scores.values())
    if prediction.score_type == "probabilities" or not scores:
        return scores
    if task.max_answers is None:
        return scores if bounded else {name: (1 + math.tanh(score / 2)) / 2 for name, score in scores.items()}
    if bounded and (len(scores) <= 1 or math.isclose(sum(scores.values()), 1, abs_tol=0.01)):
        return scores
    scores |= {"": 0.0} if task.allows_empty else {}
    top = max(scores.values())
    weights = {name: math.exp(score - top) for name, score in scores.items()}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def confidence(prediction: Prediction, task: TaskInfo) -> float | None:
    """The answer's probability by the method's own scores; for several labels, that of the least sure one."""
    found, answer = probabilities(prediction, task), set(prediction.answer)
    if not found or not answer <= set(found):
        return None
    if task.max_answers is None:
        return min(chance if name in answer else 1 - chance for name, chance in found.items())
    return found.get(min(answer, default=""))

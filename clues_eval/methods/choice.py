"""Deciding among scored options, whatever scored them."""

from clues_eval.protocol import Prediction, TaskInfo


def choose(margins: dict[str, float], task: TaskInfo, keep_scores: bool = True) -> Prediction:
    """The best option; or each that beats "no answer", or none, where the task allows that."""
    ranked = sorted(margins, key=lambda name: -margins[name])
    answer = [name for name in ranked[: task.max_answers] if margins[name] > 0]
    if not answer and not task.allows_empty:
        if not ranked:
            return Prediction(status="unparsed")
        answer = ranked[:1]
    return Prediction(answer, scores=margins, score_type="logits") if keep_scores else Prediction(answer)

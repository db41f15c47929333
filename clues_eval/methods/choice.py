"""Turning scored options, or spans, into a `Prediction`."""

from collections.abc import Sequence

from clues_eval.protocol import Prediction, TaskInfo
from clues_eval.text.spans import Span


def choose(margins: dict[str, float], task: TaskInfo, keep_scores: bool = True) -> Prediction:
    """Pick the best option, or each that beats "no answer", or none if allowed. Margins are relative to "no answer"."""
    ranked = sorted(margins, key=lambda name: -margins[name])
    answer = [name for name in ranked[: task.max_answers] if margins[name] > 0]
    if not answer and not task.allows_empty:
        if not ranked:
            return Prediction(status="unparsed")
        answer = ranked[:1]
    return Prediction(answer, scores=margins, score_type="logits") if keep_scores else Prediction(answer)


def prediction_at(context: str, spans: Sequence[Span]) -> Prediction:
    """The answer made of these character spans of the stripped context, with their positions in the whole one."""
    indent = len(context) - len(context.lstrip())
    positions = sorted((start + indent, end + indent) for start, end in spans)
    return Prediction([context[start:end] for start, end in positions], positions=positions)

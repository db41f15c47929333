"""Learning and deciding among scored options, whatever scored them."""

import torch

from clues_eval.types import Prediction, TaskInfo


def choice_loss(
    margins: torch.Tensor, gold: list[int], max_answers: int | None, may_be_empty: bool
) -> torch.Tensor:
    """Margins are scores relative to "no answer". Any of the gold options counts as right."""
    if max_answers is None:
        targets = torch.zeros_like(margins)
        targets[gold] = 1
        return torch.nn.functional.binary_cross_entropy_with_logits(margins, targets, reduction="sum")
    nothing = margins.new_zeros(1)
    everything = torch.cat([margins, nothing]) if may_be_empty else margins
    return everything.logsumexp(0) - (margins[gold] if gold else nothing).logsumexp(0)


def choose(margins: dict[str, float], task: TaskInfo, keep_scores: bool = True) -> Prediction:
    """The best option; or each that beats "no answer", or none, where the task allows that."""
    ranked = sorted(margins, key=lambda name: -margins[name])
    answer = [name for name in ranked[: task.max_answers] if margins[name] > 0]
    if not answer and not task.allows_empty:
        if not ranked:
            return Prediction(status="unparsed")
        answer = ranked[:1]
    return Prediction(answer, scores=margins if keep_scores else None)

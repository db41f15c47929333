"""Contextual calibration (Zhao et al. 2021): removing a prompt's bias towards some labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from clues_eval.protocol import Query

_CONTENT_FREE = ("N/A", "[MASK]", "")
Scores = dict[str, float]


def calibrated(score: Callable[[Sequence[Query]], list[Scores]], queries: Sequence[Query]) -> list[Scores]:
    """Score the queries, and divide each label's probability by its mean on texts with no content.

    The bias is measured under a query's own question and labels, so that no other query has a say in it.
    """
    blanks = [_with_text(query, "") for query in queries]
    distinct = list(dict.fromkeys(blanks))
    probed = iter(score([_with_text(blank, text) for blank in distinct for text in _CONTENT_FREE]))
    biases = {blank: _bias([next(probed) for _ in _CONTENT_FREE]) for blank in distinct}
    return [
        {label: value - biases[blank][label] for label, value in scores.items()}
        for scores, blank in zip(score(queries), blanks, strict=True)
    ]


def _with_text(query: Query, text: str) -> Query:
    segments = (text,) * len(query.segments)
    return replace(query, context="\n".join(segments), segments=segments)


def _bias(probed: Sequence[Scores]) -> Scores:
    """The logarithm of each label's mean share of the probability."""
    shares = torch.tensor([list(scores.values()) for scores in probed], dtype=torch.float64).log_softmax(1)
    return dict(zip(probed[0], (shares.logsumexp(0) - shares.logsumexp((0, 1))).tolist(), strict=True))

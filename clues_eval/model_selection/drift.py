"""How often an augmented copy gets another answer than its original."""

from collections.abc import Sequence

import numpy as np

from clues_eval.data.importing.labelled import LabelledData
from clues_eval.methods.augment.eda import AugmentedShot
from clues_eval.model_selection.fitted import fit
from clues_eval.protocol import Example
from clues_eval.runner.cell import predict
from clues_eval.stats.interval import estimate


def changed_answers(
    method: str, data: LabelledData, shots: Sequence[list[Example]], copies: Sequence[list[AugmentedShot]], seed: int
) -> list[str]:
    """Lines for the user: the share of all copies, and of each operation's."""
    pairs = [
        (copy.operation, number, original.query, altered.query)
        for number, (shot, its_copies) in enumerate(zip(shots, copies, strict=True))
        for copy in its_copies
        for original, altered in zip(shot, copy.examples, strict=True)
    ]
    queries = list(dict.fromkeys(query for _, _, *both in pairs for query in both))
    found = dict(zip(queries, predict(fit(method, {}, data, seed).predictor, queries), strict=True)) if pairs else {}
    judged: dict[str, list[tuple[int, bool]]] = {}
    for operation, number, a, b in pairs:
        for key in ("all", operation) if found[a].status == found[b].status == "ok" else ():
            judged.setdefault(key, []).append((number, found[a].answer != found[b].answer))
    lines = [f"  {key}: {_share(judged[key])}" for key in sorted(judged)]
    if failed := len(pairs) - len(judged.get("all", [])):
        lines.append(f"  left out, as it gave no answer: {failed}")
    return [f"{method}, fitted on the originals, changes its answer on these copies:", *lines]


def _share(judged: Sequence[tuple[int, bool]]) -> str:
    """The copies of one original are one cluster. With no change at all, the interval would claim certainty."""
    originals, changed = zip(*judged, strict=True)
    share = estimate(100.0 * np.array([changed]), originals)
    interval = " [{:.1f}, {:.1f}]".format(*share.interval()) if share.variance else ""
    return f"{share.mean:.1f}% ({sum(changed)} of {len(changed)}){interval}"

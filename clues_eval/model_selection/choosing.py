"""Cross-validating methods on the user's examples alone."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from statistics import median

import numpy as np

from clues_eval.data.importing.drawing import by_text, folds
from clues_eval.data.items import Item
from clues_eval.data.predictions import item_scores
from clues_eval.errors import explain, origin
from clues_eval.methods import build
from clues_eval.model_selection.shortlist import Candidate
from clues_eval.protocol import Method, TaskInfo
from clues_eval.runner.cell import run_cell
from clues_eval.stats.interval import ALPHA, Estimate, holm
from clues_eval.stats.resampled import cross_validated
from clues_eval.utils.progress import OutOfTime, duration, note, time_limit, track

_CHEAP_REPEAT = 120.0
"""Seconds. A dearer method runs once, although five folds alone give a weak test."""
_SAME_COST = 0.1


@dataclass
class Trial:
    candidate: Candidate
    method: Method
    scores: list[list[float]] = field(default_factory=list)
    """Repeats × items."""
    seconds: list[float] = field(default_factory=list)
    failures: int = 0
    """Replies that were not `ok`."""
    problem: str | None = None
    crashed: bool = False

    @property
    def cost(self) -> float:
        """The median fold, since the first also loads the model."""
        return median(self.seconds)


@dataclass(frozen=True)
class Standing:
    trial: Trial
    estimate: Estimate
    p: float
    """Against the best, with Holm's correction."""

    @property
    def tied(self) -> bool:
        return self.p >= ALPHA


class Contest:
    """Every method meets the same folds, so that their differences are paired."""

    def __init__(
        self, task: TaskInfo, items: Sequence[Item], source: object, count: int, repeats: int, seed: int
    ) -> None:
        groups = by_text(items, source)
        self.task, self.seed, self.count = task, seed, min(count, len(groups))
        self.items = [item for group in groups for item in group]
        self.clusters = [number for number, group in enumerate(groups) for _ in group]
        self.folds = []
        for repeat in range(repeats):
            dealt = folds(groups, self.count, random.Random(f"folds {seed} {repeat}"))
            fold_of = {item.id: number for number, fold in enumerate(dealt) for group in fold for item in group}
            self.folds.append([fold_of[item.id] for item in self.items])

    def run(self, candidates: Sequence[Candidate], seconds: float) -> list[Trial]:
        trials = [Trial(candidate, build(candidate.method, dict(candidate.settings))) for candidate in candidates]
        end = time.monotonic() + seconds
        for repeat in range(len(self.folds)):
            for trial in trials:
                fits = repeat == 0 or (
                    len(trial.scores) == repeat and trial.cost * self.count < min(_CHEAP_REPEAT, end - time.monotonic())
                )
                if fits:
                    self._attempt(trial, repeat, end)
        return trials

    def _attempt(self, trial: Trial, repeat: int, end: float) -> None:
        started, label = time.monotonic(), trial.candidate.label
        try:
            with time_limit(end - started):
                trial.scores.append(self._repeat(trial, repeat, end))
            if repeat == 0:
                note(f"{label}: {self.count} folds in {duration(time.monotonic() - started)}")
        except OutOfTime:
            trial.problem = None if trial.scores else "it did not fit the time limit; raise --minutes"
        except Exception as error:
            trial.problem, trial.crashed, trial.scores = (f"it failed: {explain(error)}{origin(error)}", True, [])
        if trial.problem:
            note(f"{label}: {trial.problem}")

    def _repeat(self, trial: Trial, repeat: int, end: float) -> list[float]:
        scores: dict[str, float] = {}
        for fold in track(range(self.count), trial.candidate.label):
            if fold > 1 and min(trial.seconds) * (self.count - fold) > end - time.monotonic():
                raise OutOfTime  # leave the time to the other methods
            placed = list(zip(self.items, self.folds[repeat], strict=True))
            train = [item.example for item, number in placed if number != fold]
            test = [item for item, number in placed if number == fold]
            random.Random(self.seed + repeat).shuffle(train)
            predictions, facts = run_cell(
                trial.method, self.task, train, [item.query for item in test], self.seed + repeat
            )
            scores |= dict(zip((item.id for item in test), item_scores(test, predictions), strict=True))
            trial.seconds.append(facts["fit_seconds"] + facts["predict_seconds"])
            trial.failures += sum(prediction.status != "ok" for prediction in predictions)
        return [scores[item.id] for item in self.items]

    def standings(self, trials: Sequence[Trial]) -> list[Standing]:
        """Best first."""
        ranked = sorted((trial for trial in trials if trial.scores), key=lambda trial: -round(np.mean(trial.scores), 9))
        tests = holm([self._difference(ranked[0], other).p for other in ranked[1:]])
        return [
            Standing(trial, cross_validated(np.array(trial.scores), self.folds[: len(trial.scores)], self.clusters), p)
            for trial, p in zip(ranked, [1.0, *tests], strict=False)
        ]

    def _difference(self, a: Trial, b: Trial) -> Estimate:
        shared = min(len(a.scores), len(b.scores))
        differences = np.array(a.scores[:shared]) - np.array(b.scores[:shared])
        return cross_validated(differences, self.folds[:shared], self.clusters, differences=True)


def contenders(standings: Sequence[Standing]) -> list[Standing]:
    """The methods that cannot be told from the best; the one to recommend, the cheapest, comes first."""
    # Noisy folds can hide a gap. A method that scored below one shown to be worse gets no benefit from that.
    leading = list(takewhile(lambda standing: standing.tied, standings))
    tied = [standing for standing in leading if not standing.trial.candidate.reference] or leading
    # Below a tenth of a second, timing is noise, and the better score decides.
    return sorted(tied, key=lambda standing: max(standing.trial.cost, _SAME_COST))

"""How far an annotator has come, and which steps they may see or answer now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clues_eval.annotation.steps import Step
from clues_eval.annotation.study import Annotation, Annotator, ItemKey
from clues_eval.protocol import Answer


@dataclass(frozen=True)
class AnnotatorProgress:
    """An annotator's steps and stored answers at one moment. A position is an index into `steps`."""

    annotator: Annotator
    steps: Sequence[Step]
    annotations: Mapping[ItemKey, Annotation]

    @cached_property
    def current(self) -> int:
        """The first position with no answer; the number of steps if all are answered."""
        return next((n for n, step in enumerate(self.steps) if step.key not in self.annotations), len(self.steps))

    def saved(self, position: int) -> Answer | None:
        """Return the stored answer at a position, if there is one."""
        annotation = self.annotations.get(self.steps[position].key) if self._exists(position) else None
        return annotation.answer if annotation else None

    def may_answer(self, position: int) -> bool:
        """Whether this is the current step or an earlier test item. Practice items have shown their answers."""
        if not self._exists(position):
            return False
        return position == self.current or (position < self.current and not self.steps[position].is_practice)

    def follows_practice(self, position: int) -> bool:
        return self._exists(position - 1) and self.steps[position - 1].is_practice

    def to_json(self, position: int) -> dict[str, Any]:
        """Return what the page needs to show a position."""
        saved = self.saved(position)
        return {
            "annotator": self.annotator.name,
            "position": position,
            "length": len(self.steps),
            "can_go_back": self.may_answer(position - 1),
            "follows_practice": self.follows_practice(position),
            "saved": None if saved is None else sorted(saved),
            "step": self.steps[position].to_json() if self._exists(position) else None,
        }

    def _exists(self, position: int) -> bool:
        return 0 <= position < len(self.steps)

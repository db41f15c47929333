"""Names for the parts of a context, for pages that people read."""

import re

from clues_eval.protocol import TaskInfo

_NAMED_FIELD = re.compile(r"^(\w[\w ]{0,23})[:：] ?\{(first|second)\}", re.MULTILINE)


def segment_names(task: TaskInfo, count: int) -> list[str]:
    """Return a name for each of a context's `count` parts, or none if it has only one.

    A pair is named as the task's own prompt names it (`Premise: {first}`). Other parts are numbered.
    """
    prompt = task.templates[0].prompt if task.templates else None
    named = {field: name for name, field in _NAMED_FIELD.findall(prompt or "")}
    if count == len(named) == 2:
        return [named["first"], named["second"]]
    return [f"Text {number}" for number in range(1, count + 1)] if count > 1 else []

import pytest

from clues_eval.protocol import TaskInfo, Template
from clues_eval.text.segments import segment_names


@pytest.mark.parametrize(
    ("prompt", "count", "names"),
    [
        ("Premise: {first}\nHypothesis: {second}\nRelation:", 2, ["Premise", "Hypothesis"]),
        ("Claim: {second}\nGiven facts: {first}\nVerdict:", 2, ["Given facts", "Claim"]),
        ("前提：{first}\n假设：{second}\n关系：", 2, ["前提", "假设"]),
        ("{first}\nQuestion: {second}", 2, ["Text 1", "Text 2"]),
        (None, 3, ["Text 1", "Text 2", "Text 3"]),
        ("Review: {context}", 1, []),
    ],
)
def test_the_parts_of_a_context_are_named_as_the_prompt_names_them(prompt, count, names):
    assert segment_names(TaskInfo("task", "pair", templates=(Template("default", prompt=prompt),)), count) == names

"""Small tasks of the shapes that the starter suite lacks: a gap to fill, and several labels."""

from clues_eval import TaskInfo
from tests.support import example

GAP = TaskInfo("gap", "mrc", placeholder="@placeholder")
PASSAGE, ENTITIES = (
    "Ann Lee flew from Oslo to Kuala Lumpur. Ann liked it.",
    ("Ann Lee", "Oslo", "Kuala Lumpur", "Ann"),
)
GAPS = [
    example(PASSAGE, f'It says, "{sentence}". What is @placeholder?', answer, candidates=ENTITIES)
    for sentence, answer in [
        ("@placeholder was on a plane.", "Ann Lee"),
        ("She landed in @placeholder.", "Kuala Lumpur"),
    ]
]
TOPICS = TaskInfo(
    "topics", "classification", labels=("sport", "sport news", "money"), max_answers=None, allows_empty=True
)
TAGGED = [
    example(text, "Topics?", *labels, candidates=TOPICS.labels)
    for text, labels in [("The club was sold.", ["sport", "money"]), ("Late scores", ["sport news"]), ("Hello.", [])]
]

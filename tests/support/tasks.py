"""Small tasks and texts of the shapes that the starter suite lacks."""

from clues_eval import Query, TaskInfo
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
LABELS = ("positive", "card_not_working", "card_not_arrived", "contradiction", "差评")
SORTING = TaskInfo("sorting", "classification", "Sort the message.", labels=LABELS)
TRAIN = [
    example("Lovely.", "Which?", "positive", candidates=LABELS),
    example("太差了", "Which?", "差评", candidates=LABELS),
]
READING = TaskInfo("reading", "mrc", allows_empty=True)
NAMES = TaskInfo("names", "ner", allows_empty=True, max_answers=None)
MOOD = TaskInfo("mood", "classification", labels=("bad", "good"))
MARKUP = "a [MASK] b <mask> c </s> [SEP] <s> <|end|> <|endoftext|> <extra_id_0> {question} {{ x }} {mask}"
AWKWARD = ["Zoë  Ångström", "U.S.", "北京", "🦊 Fox", "McDONALD's"]


def ask(context):
    return Query(context, "Which?", candidates=LABELS)


def labelled(task, *pairs):
    return [example(text, "", label, candidates=task.labels) for text, label in pairs]

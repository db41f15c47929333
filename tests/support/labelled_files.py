"""Small labelled files, and what a task imported from them holds."""

from tests.support import table_text

HEADER = ["text", "label"]
ROWS = [[f'Café visit {n}, "twice"; it was {("bad", "good")[n % 2]}', ("no", "yes")[n % 2]] for n in range(24)]
CLEAN = table_text([HEADER, *ROWS])
TOKENS = ["Ann", "Lee", "Bob", "#", "in", "Oslo"]
SCHEMES = {
    "IOB2": "B-PER I-PER B-PER O O B-LOC",
    "IOB1": "I-PER I-PER B-PER O O I-LOC",
    "BIOES": "B-PER E-PER S-PER O O S-LOC",
    "BILOU": "B-PER L-PER U-PER O O U-LOC",
}


def everything(task):
    return [*task.train(task.shots[-1], 1), *task.test]


def answers(task):
    return {item.query.context: min(item.gold[0], default=None) for item in everything(task)}


def conll(scheme="IOB2", gap=" ", between="\n\n"):
    sentences = [zip([*TOKENS, f"w{n}"], [*SCHEMES[scheme].split(), "O"], strict=True) for n in range(15)]
    return between.join("\n".join(gap.join(pair) for pair in sentence) for sentence in sentences)

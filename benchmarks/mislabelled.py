"""How many of the rows that `choose` lists as mislabelled really are.

Each draw takes 100 rows and gives 10 of them a wrong label. A corpus's own errors count as false alarms.
"""

import random
from collections import Counter

from practice import practice

from clues_eval import choose

EXAMPLES, FLIPPED = 100, 10


def measure(task, method, seed):
    rows, draw = task.draw(seed)[:EXAMPLES], random.Random(seed)
    labels = sorted({row["label"] for row in rows})
    flipped = [row | {"label": draw.choice([one for one in labels if one != row["label"]])} for row in rows[:FLIPPED]]
    listed = choose(flipped + rows[FLIPPED:], task.kind, [method]).mislabelled["text"]
    return Counter(
        flipped=FLIPPED, listed=len(listed), found=listed.isin([row["text"].strip() for row in flipped]).sum()
    )


if __name__ == "__main__":
    draws, cases = practice(__doc__, 430, ("trec", "ag_news", "sst2"))
    for task, method in cases:
        counts = sum((measure(task, method, seed) for seed in range(draws)), Counter())
        print(f"{method.name:13}{task.name:12}", *(f"{name} {counts[name]}" for name in ("flipped", "listed", "found")))

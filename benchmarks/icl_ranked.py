"""`icl` ranking labels at 30 shots, beside lm-evaluation-harness."""

from harness import arguments, finish
from in_context import METHOD, compare


def same(ours, theirs):
    close = all(abs(ours.scores[label] - score) < 1e-2 for label, score in theirs.items())
    return close and list(ours.answer) == [max(theirs, key=theirs.get)]


if __name__ == "__main__":
    options = arguments(__doc__)
    plans = (
        {"sst2": (4, [1, 4]), "mnli": (2, [1, 2])} if options.quick else {"sst2": (16, [1, 4, 16]), "mnli": (8, [1, 4])}
    )
    finish(options, [compare(options, task, None, *plan, same) for task, plan in plans.items()], 15, METHOD)

"""`icl` ranking labels at 30 shots, beside lm-evaluation-harness."""

from harness import arguments, default_dtype, finish
from in_context import METHOD, compare


def same(ours, theirs):
    close = default_dtype() != "float32" or all(
        abs(ours.scores[label] - score) < 1e-2 for label, score in theirs.items()
    )
    return close and list(ours.answer) == [max(theirs, key=theirs.get)]


if __name__ == "__main__":
    options = arguments(__doc__)
    batch_sizes = {"sst2": [1, 4], "mnli": [1, 2]}
    finish(options, [compare(options, task, None, sizes, same) for task, sizes in batch_sizes.items()], 15, METHOD)

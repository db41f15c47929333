"""`icl` generating entities at 30 shots, beside lm-evaluation-harness. Our span constraint is off, as it has none."""

from harness import arguments, finish
from in_context import METHOD, compare

if __name__ == "__main__":
    options = arguments(__doc__)
    plan = (120, 2, [1, 2]) if options.quick else (None, 8, [1, 2])
    row = compare(options, "conll03", *plan, lambda ours, theirs: ours.raw == theirs, constrained=False)
    finish(options, [row], 8, METHOD)

"""`icl` generating entities at 30 shots, beside lm-evaluation-harness. Our span constraint is off, as it has none."""

from harness import arguments, finish
from in_context import METHOD, compare

if __name__ == "__main__":
    options = arguments(__doc__, items="our test items; default: all, or 120 with --quick")
    items = options.items or (120 if options.quick else None)
    row = compare(options, "conll03", items, [1, 2], lambda ours, theirs: ours.raw == theirs, constrained=False)
    finish(options, [row], 8, METHOD)

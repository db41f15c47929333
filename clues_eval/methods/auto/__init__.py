"""The parts of `auto`: small convex heads over what a frozen masked model computes, and one tuned cloze."""

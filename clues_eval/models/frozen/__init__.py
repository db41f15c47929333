"""Small convex heads over what a frozen masked model computes. No pass depends on a label, so cells share them."""

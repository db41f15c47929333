"""Entries: how a run becomes one, how one is checked, and the tables built from them."""

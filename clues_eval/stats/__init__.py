"""Intervals, paired tests and sources of variance, all from tables of item scores."""

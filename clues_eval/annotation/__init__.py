"""Measuring a human baseline: people see what a model sees, in a browser."""

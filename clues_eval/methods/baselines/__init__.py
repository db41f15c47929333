"""Baselines that need no model: trivial answers, and keyword rules."""

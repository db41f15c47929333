"""Methods without a model: the floors, and keyword rules."""

"""Pretrained models, and the objectives that turn them into predictors."""

"""Answering with a generative model on this machine."""

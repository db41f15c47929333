"""Text without a model: words, spans, tokens, templates and prompts."""

"""Model back ends: a few verbs over lists of texts, with batching, caching and precision done for you.

The built-in methods are written with these classes, and so can an adapter be. Importing one of them loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clues_eval.backends.encoder import Encoder
    from clues_eval.backends.generative import GenerativeLM
    from clues_eval.backends.masked import MASK, MaskedLM
    from clues_eval.backends.pairs import CrossEncoder, ExtractiveReader
    from clues_eval.backends.sentence import SentenceEncoder
    from clues_eval.backends.training import Recipe

__all__ = [
    "MASK",
    "CrossEncoder",
    "Encoder",
    "ExtractiveReader",
    "GenerativeLM",
    "MaskedLM",
    "Recipe",
    "SentenceEncoder",
]
_MODULES = {
    "MASK": "masked",
    "CrossEncoder": "pairs",
    "Encoder": "encoder",
    "ExtractiveReader": "pairs",
    "GenerativeLM": "generative",
    "MaskedLM": "masked",
    "Recipe": "training",
    "SentenceEncoder": "sentence",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

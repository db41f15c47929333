"""Reading a setting's value from text, as `--set` and sweep files give it."""

import json
import math
from typing import Any

_WORDS = {"true": True, "false": False, "null": None, "None": None, "True": True, "False": False}


def parse_value(text: str) -> Any:
    """Return the text as JSON where it parses as JSON, and as it is otherwise."""
    try:
        value = _WORDS[text] if text in _WORDS else json.loads(text)
    except ValueError:
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value

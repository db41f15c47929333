"""Compressing an entry's long lists, which hold a value for each of thousands of test items."""

import base64
import json
import lzma
from typing import Any

_PREFIX = "xz:"
_LONGEST_PLAIN = 1000
_MAX_BYTES = 2**27


def pack(values: Any, always: bool = False) -> Any:
    """Return a long list as `xz:` and the Base64 of its compressed JSON. A short one stays readable as it is."""
    if not isinstance(values, list) or (len(values) <= _LONGEST_PLAIN and not always):
        return values
    compressed = lzma.compress(json.dumps(values, separators=(",", ":")).encode(), preset=4)
    return _PREFIX + base64.b64encode(compressed).decode()


def unpack(stored: Any) -> Any:
    """Undo `pack`. Raises `ValueError` if the text is damaged."""
    if not (isinstance(stored, str) and stored.startswith(_PREFIX)):
        return stored
    try:
        decompressor = lzma.LZMADecompressor(memlimit=_MAX_BYTES)
        content = decompressor.decompress(base64.b64decode(stored.removeprefix(_PREFIX)), _MAX_BYTES)
        if not decompressor.eof:
            raise ValueError("the packed list is cut short, or too long")
        return json.loads(content)
    except (lzma.LZMAError, RecursionError) as error:
        raise ValueError(f"the packed list is damaged: {error}") from None

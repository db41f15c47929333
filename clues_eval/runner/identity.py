"""Turning a method's settings into stable JSON without secrets, and saying how two such values differ."""

import inspect
import math
import os
import re
from collections.abc import Mapping
from enum import Enum
from functools import partial
from types import CodeType
from typing import Any

from clues_eval.utils.files import digest

_SECRET = re.compile(
    r"api.?key|secret|password|authorization|credential|^_*(key|token)$|(access|auth|hf|api|bearer|openai)_(token|key)",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_MAX_DEPTH = 8


def to_jsonable(value: Any, depth: int = 0) -> Any:
    """Convert any value to JSON that depends on no memory address or hash order. Keys and logins are left out."""
    inner = partial(to_jsonable, depth=depth + 1)
    if isinstance(value, Enum | re.Pattern) or (isinstance(value, float) and not math.isfinite(value)):
        return repr(value)
    if isinstance(value, str | os.PathLike):
        return _URL_LOGIN.sub("", str(value))
    if value is None or isinstance(value, bool | int | float):
        return value
    if depth > _MAX_DEPTH or inspect.ismodule(value):
        return type(value).__qualname__
    if isinstance(value, Mapping):
        return {str(inner(key)): inner(item) for key, item in value.items() if not _is_secret(key, item)}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((inner(item) for item in value), key=repr)
    if isinstance(value, bytes):
        return digest(value)
    if isinstance(value, type):
        return value.__qualname__
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, CodeType):
        return digest(inner([value.co_code, value.co_names, value.co_consts]))
    if inspect.isfunction(value):
        closure = inspect.getclosurevars(value).nonlocals
        return {"function": value.__name__, "code": digest(inner([value.__code__, value.__defaults__, closure]))}
    if callable(getattr(value, "tolist", None)):
        listed = value.tolist()
        return digest(repr(listed)) if isinstance(listed, list) else inner(listed)
    if state := attributes(value):
        return {"class": type(value).__qualname__, **inner(state)}
    return re.sub(r" at 0x\w+", "", repr(value))


def attributes(value: object) -> dict[str, Any]:
    """Return an object's instance attributes, from its slots and its `__dict__`."""
    slots = [name for owner in type(value).__mro__ for name in getattr(owner, "__slots__", ())]
    stored = {name: getattr(value, name) for name in slots if not name.startswith("__") and hasattr(value, name)}
    return stored | dict(getattr(value, "__dict__", {}))


def _is_secret(name: object, value: object) -> bool:
    return isinstance(value, str) and bool(_SECRET.search(str(name))) and not str(name).endswith("_env")


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Describe each change between two JSON values in one line."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = dict.fromkeys([*old, *new])
        return [line for key in keys for line in differences(old.get(key), new.get(key), f"{path} {key}")]
    if old == new:
        return []
    hashes = all(isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value) for value in (old, new))
    return [f"{path.strip()}: " + ("its content has changed" if hashes else f"{_brief(old)} -> {_brief(new)}")]


def _brief(value: Any) -> str:
    return repr(value) if len(repr(value)) <= 48 else f"{value!r:.45}..."

"""Finding and hashing the source code of an outside adapter."""

import ast
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from clues_eval.protocol import Method, unwrapped
from clues_eval.runner.identity import to_jsonable
from clues_eval.utils.files import digest

_NOT_HASHED = ("builtins", "abc", "typing", "clues_eval")


class SourceModule(NamedTuple):
    """One of the user's own modules, with the files beside it that it imports."""

    module: str
    root: Path
    path: str
    """Relative to `root`, as the names in `files` are."""
    files: tuple[tuple[str, bytes], ...]


class SourceHashes(NamedTuple):
    """Hashes of a method's code. A built-in method declares a version instead of having its code hashed."""

    classes: dict[str, str]
    """Of the file that defines each of its classes. They are part of a cell's key, so an edit refuses a resume."""
    files: dict[str, str]
    """Of the files in `source_modules`. Most of a package has no bearing on a method, so an edit only warns."""


def hash_sources(method: Method) -> SourceHashes:
    """Hash the code of a method, or of the method inside a wrapper."""
    classes = {owner.__qualname__: digest(_code(owner)) for owner in _outside_classes(method)}
    files = {}
    with suppress(OSError):  # a file that cannot be read was not imported either
        files = {name: digest(content) for source in source_modules(method) for name, content in source.files}
    return SourceHashes(classes, files)


def source_modules(method: Method) -> tuple[SourceModule, ...]:
    """Return the user's own modules that define the method's classes, base classes first.

    Installed packages are left out. So are scripts and notebooks, whose classes are pickled whole.
    """
    modules = dict.fromkeys(owner.__module__ for owner in reversed(_outside_classes(method)))
    return tuple(filter(None, map(_source_module, modules)))


def is_built_in(method: Method) -> bool:
    """Say whether the method, or the one inside a wrapper, is of one of this package's own classes."""
    return type(unwrapped(method)).__module__.startswith("clues_eval.")


def _outside_classes(method: Method) -> list[type]:
    classes = () if is_built_in(method) else type(unwrapped(method)).__mro__
    return [owner for owner in classes if owner.__module__.partition(".")[0] not in _NOT_HASHED]


def _module_file(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file).resolve() if file and Path(file).is_file() else None


def _code(owner: type) -> object:
    """The class's file or, if it was defined in a notebook or at a prompt, its members."""
    if path := _module_file(owner.__module__):
        with suppress(OSError):
            return path.read_bytes()
    return to_jsonable({name: member for name, member in vars(owner).items() if name != "__slotnames__"})


def _source_module(name: str) -> SourceModule | None:
    path = _module_file(name)
    if not path or name.partition(".")[0] in ("__main__", *sys.stdlib_module_names):
        return None
    if {"site-packages", "dist-packages"} & set(path.parts):
        return None
    root = path.parents[name.count(".") + (path.name == "__init__.py")]
    files: dict[Path, bytes] = {}
    waiting = [path, *_files_of(name, root)]
    while waiting:
        if (next_path := waiting.pop()) not in files:
            files[next_path] = next_path.read_bytes()
            waiting += [found for module in _imports(files[next_path]) for found in _files_of(module, root)]
    listed = tuple((found.relative_to(root).as_posix(), content) for found, content in sorted(files.items()))
    return SourceModule(name, root, path.relative_to(root).as_posix(), listed)


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> list[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it fails where it is imported, if it ever is
        return []
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return modules


def _files_of(module: str, root: Path) -> list[Path]:
    """The file of a top-level module under `root`, or all files of a package."""
    top = root / module.partition(".")[0]
    if top.name == "clues_eval":
        return []
    return (
        [top.with_suffix(".py")]
        if top.with_suffix(".py").is_file()
        else sorted(filter(Path.is_file, top.glob("**/*.py")))
    )

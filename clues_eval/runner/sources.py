"""An outside adapter's source files, and the files beside them that they import."""

import ast
import sys
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from clues_eval.protocol import Method, unwrapped
from clues_eval.utils.files import digest


class Source(NamedTuple):
    """One of the user's own modules, with the files beside it that it imports."""

    module: str
    root: Path
    path: str
    files: tuple[tuple[str, bytes], ...]


def sources_of(method: Method) -> tuple[Source, ...]:
    modules = dict.fromkeys(owner.__module__ for owner in reversed(type(unwrapped(method)).__mro__))
    return tuple(filter(None, map(_source, modules)))


def source_hashes(method: Method) -> dict[str, str]:
    """They are no part of a cell's key, as most of a package has no bearing on a method. An edit gets a warning."""
    try:
        return {name: digest(content) for source in sources_of(method) for name, content in source.files}
    except OSError:  # a file that cannot be read was not imported either
        return {}


def _source(name: str) -> Source | None:
    """None for what is installed, and for a script or notebook, whose classes are pickled whole."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name.partition(".")[0] in ("__main__", "clues_eval", *sys.stdlib_module_names):
        return None
    path = Path(file).resolve()
    if {"site-packages", "dist-packages"} & set(path.parts) or not path.is_file():
        return None
    root = path.parents[name.count(".") + (path.name == "__init__.py")]
    files: dict[Path, bytes] = {}
    waiting = [path, *_files_of(name, root)]
    while waiting:
        if (next_path := waiting.pop()) not in files:
            files[next_path] = next_path.read_bytes()
            waiting += [found for module in _imports(files[next_path]) for found in _files_of(module, root)]
    listed = tuple((found.relative_to(root).as_posix(), content) for found, content in sorted(files.items()))
    return Source(name, root, path.relative_to(root).as_posix(), listed)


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
    """A package goes whole."""
    top = root / module.partition(".")[0]
    if top.name == "clues_eval":
        return []
    return (
        [top.with_suffix(".py")]
        if top.with_suffix(".py").is_file()
        else sorted(filter(Path.is_file, top.glob("**/*.py")))
    )

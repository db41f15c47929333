"""A method with the source files that it needs, for a worker that may see none of them."""

import ast
import atexit
import importlib.util
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from clues_eval.errors import CluesError, InputError, explain
from clues_eval.runs.workers.job import Done, Failed, Here, Job
from clues_eval.types import Method, unwrapped


class _Source(NamedTuple):
    """One of the user's own modules, with the files beside it that it imports."""

    module: str
    root: Path
    path: str
    files: tuple[tuple[str, bytes], ...]


class Parcel(NamedTuple):
    method: bytes
    sources: tuple[_Source, ...]
    version: str


def packed(method: Method) -> Parcel:
    modules = dict.fromkeys(owner.__module__ for owner in reversed(type(unwrapped(method)).__mro__))
    try:
        pickled = cloudpickle.dumps(method)
    except Exception as error:
        raise InputError(
            f"the method cannot be sent to a worker ({explain(error)}). "
            "Store only settings in __init__; load models and clients in fit()"
        ) from None
    return Parcel(pickled, tuple(filter(None, map(_source, modules))), _version())


def perform(parcel: Parcel, job: Job) -> Done | Failed:
    """Runs in the worker."""
    with redirect_stdout(sys.stderr):
        try:
            worker = _unpacked(parcel)
        except Exception as error:
            return Failed("", CluesError(f"a worker could not load the method: {explain(error)}"))
        return worker.run(job)


def _version() -> str:
    return str(sys.modules["clues_eval"].__version__)


def _source(name: str) -> _Source | None:
    """None for what is installed, and for a script or notebook, whose classes are pickled whole."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name.partition(".")[0] in ("__main__", "clues_eval", *sys.stdlib_module_names):
        return None
    path = Path(file).resolve()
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
    return _Source(name, root, path.relative_to(root).as_posix(), listed)


def _imports(source: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it fails where it is imported, if it ever is
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _files_of(module: str, root: Path) -> list[Path]:
    """A package goes whole."""
    top = root / module.partition(".")[0]
    if top.name == "clues_eval":
        return []
    return [top.with_suffix(".py")] if top.with_suffix(".py").is_file() else sorted(top.glob("**/*.py"))


@lru_cache(maxsize=1)
def _unpacked(parcel: Parcel) -> Here:
    if parcel.version != _version():
        raise CluesError(f"it has clues-eval {_version()}, and the run needs {parcel.version}")
    for source in parcel.sources:
        root = source.root if _is_here(source) else _written_out(source)
        sys.path.append(str(root))
        named_by_path = not source.path.replace("/", ".").startswith(f"{source.module}.")
        spec = importlib.util.spec_from_file_location(source.module, root / source.path)
        if named_by_path and spec:
            module = sys.modules[source.module] = importlib.util.module_from_spec(spec)
            exec(compile(dict(source.files)[source.path], root / source.path, "exec"), vars(module))
    return Here(pickle.loads(parcel.method))


def _is_here(source: _Source) -> bool:
    """Then any data files beside it are too."""
    paths = ((source.root / name, content) for name, content in source.files)
    return all(path.is_file() and path.read_bytes() == content for path, content in paths)


def _written_out(source: _Source) -> Path:
    root = Path(tempfile.mkdtemp(prefix="clues-adapter-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    for name, content in source.files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root

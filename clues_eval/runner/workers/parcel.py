"""A method with the source files that it needs, for a worker that may see none of them."""

import atexit
import importlib.util
import pickle
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from clues_eval.errors import CluesError, InputError, explain
from clues_eval.protocol import Method
from clues_eval.runner.sources import Source, sources_of
from clues_eval.runner.workers.job import Done, Failed, Here, Job


class Parcel(NamedTuple):
    method: bytes
    sources: tuple[Source, ...]
    version: str


def packed(method: Method) -> Parcel:
    try:
        pickled = cloudpickle.dumps(method)
    except Exception as error:
        raise InputError(
            f"the method cannot be sent to a worker ({explain(error)}). "
            "Store only settings in __init__; load models and clients in fit()"
        ) from None
    return Parcel(pickled, sources_of(method), _version())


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


def _is_here(source: Source) -> bool:
    """Then any data files beside it are too."""
    paths = ((source.root / name, content) for name, content in source.files)
    return all(path.is_file() and path.read_bytes() == content for path, content in paths)


def _written_out(source: Source) -> Path:
    root = Path(tempfile.mkdtemp(prefix="clues-adapter-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    for name, content in source.files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root

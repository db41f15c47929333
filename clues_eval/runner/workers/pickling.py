"""Sending a method, with the source files that it needs, to a worker that may not see those files."""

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
from clues_eval.runner.sources import SourceModule, source_modules
from clues_eval.runner.workers.job import Job, JobFailure, JobResult, LocalWorker


class PickledMethod(NamedTuple):
    """A pickled method, the user's modules that it needs, and the release of clues-eval that pickled it."""

    method: bytes
    sources: tuple[SourceModule, ...]
    version: str


def pickle_method(method: Method) -> PickledMethod:
    """Prepare a method to be sent to workers."""
    try:
        pickled = cloudpickle.dumps(method)
    except Exception as error:
        raise InputError(
            f"the method cannot be sent to a worker ({explain(error)}). "
            "Store only settings in __init__; load models and clients in fit()"
        ) from None
    return PickledMethod(pickled, source_modules(method), _version())


def run_pickled(pickled: PickledMethod, job: Job) -> JobResult | JobFailure:
    """Run a job in a worker's process. The method is unpickled for its first job only."""
    with redirect_stdout(sys.stderr):
        try:
            worker = _unpickle_method(pickled)
        except Exception as error:
            reason = f"a worker could not load the method: {explain(error)}"
            return JobFailure(reason, CluesError(reason))
        return worker.run(job)


def _version() -> str:
    return str(sys.modules["clues_eval"].__version__)


@lru_cache(maxsize=1)
def _unpickle_method(pickled: PickledMethod) -> LocalWorker:
    if pickled.version != _version():
        raise CluesError(f"it has clues-eval {_version()}, and the run needs {pickled.version}")
    for source in pickled.sources:
        root = source.root if _is_on_this_machine(source) else _write_copy(source)
        sys.path.append(str(root))
        named_by_path = not source.path.replace("/", ".").startswith(f"{source.module}.")
        spec = importlib.util.spec_from_file_location(source.module, root / source.path)
        if named_by_path and spec:
            module = sys.modules[source.module] = importlib.util.module_from_spec(spec)
            exec(compile(dict(source.files)[source.path], root / source.path, "exec"), vars(module))
    return LocalWorker(pickle.loads(pickled.method))


def _is_on_this_machine(source: SourceModule) -> bool:
    """If so, the module is imported from its own folder, where it finds any data files beside it."""
    paths = ((source.root / name, content) for name, content in source.files)
    return all(path.is_file() and path.read_bytes() == content for path, content in paths)


def _write_copy(source: SourceModule) -> Path:
    root = Path(tempfile.mkdtemp(prefix="clues-adapter-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    for name, content in source.files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root

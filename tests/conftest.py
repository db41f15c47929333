import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

OFFICIAL = Path(os.environ.get("CLUES_DATA") or SHARED / "clues").resolve()


@pytest.fixture(autouse=True, scope="session")
def _apart_from_the_user(tmp_path_factory):
    """No test reads or writes the user's own data, baselines or key. Downloaded models are shared."""
    from huggingface_hub.constants import HF_HOME

    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("CLUES_DATA_URL", (home / "nothing.zip").as_uri())
        for name in ("CLUES_DATA", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def official():
    if not (OFFICIAL / "CLUES-JSON").is_dir():
        pytest.skip("needs the official data: set CLUES_DATA to a folder with CLUES-JSON and its zip")
    return OFFICIAL


@pytest.fixture(scope="session")
def starter():
    from clues_eval.data.suite import open_suite

    return {task.name: task for task in open_suite("starter").tasks()}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small, randomly initialised model of a real architecture, with a real tokenizer."""
    from tests.tiny_models import save

    root = tmp_path_factory.mktemp("models")

    def folder(name):
        if not (root / name).exists():
            save(name, root / name)
        return str(root / name)

    return folder

import pytest

from tests.support import cli, saved
from tests.support.adapters import ADAPTER, GRID, predictions


@pytest.fixture
def adapter(tmp_path):
    """The name of an adapter in a file of its own, whose answers are drawn from the global generator."""
    return f"{saved(tmp_path / 'adapter.py', ADAPTER)}:Adapter"


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """That adapter's predictions from a run that nothing interrupted."""
    folder = tmp_path_factory.mktemp("undisturbed")
    assert cli("run", f"{saved(folder / 'adapter.py', ADAPTER)}:Adapter", *GRID, "--out", folder / "run").code == 0
    return predictions(folder / "run")

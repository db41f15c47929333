import pytest

from tests.support import saved


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """The path of a small file of synonyms."""
    return str(saved(tmp_path_factory.mktemp("own") / "synonyms.txt", "quick, fast\nbig\tlarge\n# a note\n酒店 宾馆\n"))

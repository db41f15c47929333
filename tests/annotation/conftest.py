from contextlib import ExitStack

import pytest

from tests.support.annotation import AnnotationPage, new_study, serving, write_suite


@pytest.fixture
def suite(tmp_path):
    return write_suite(tmp_path / "suite")


@pytest.fixture
def served(tmp_path):
    """Serves a new study of one task, and gives it with its annotator's link."""
    with ExitStack() as servers:

        def start(suite, task, shots=0):
            study, app = new_study(tmp_path / "study.sqlite", suite, [task], shots)
            return study, f"{servers.enter_context(serving(app))}/a/{study.annotators()[0].token}/"

        yield start


@pytest.fixture
def begin(new_page):
    """Opens a link, and goes past the instructions to the first item."""

    def open_link(link, **options):
        page = AnnotationPage(new_page, link, **options)
        page.press("Enter")
        return page

    return open_link

"""A MkDocs hook that makes links to files outside docs/ work in the built manual.

Pages link to such files by their real paths, so that the links work in the plain files too. MkDocs knows only docs/, so
each linked file is added to the site below `repository/`, and the links are pointed there.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
_LINKED_PATH = re.compile(r"(?<=\]\()[^\s():#]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add every file of the repository that can be reached by links from a page."""
    pages = list(files.documentation_pages())
    while pages:
        page = pages.pop()
        for link in _LINKED_PATH.findall(page.content_string):
            target = _target(page, link)
            if target and files.get_file_from_path(_site_path(target)) is None:
                added = File.generated(config, _site_path(target), abs_src_path=str(target))
                files.append(added)
                if added.is_documentation_page():
                    pages.append(added)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point each link at its file's place in the site. A dead link is left for MkDocs to report."""

    def moved(link: re.Match[str]) -> str:
        target = _target(page.file, link[0])
        return posixpath.relpath(_site_path(target), posixpath.dirname(page.file.src_uri) or ".") if target else link[0]

    return _LINKED_PATH.sub(moved, markdown)


def _target(page: File, link: str) -> Path | None:
    path = (Path(page.abs_src_path).parent / link).resolve()
    return path if path.is_file() and path.is_relative_to(ROOT) else None


def _site_path(path: Path) -> str:
    return (path.relative_to(DOCS) if path.is_relative_to(DOCS) else "repository" / path.relative_to(ROOT)).as_posix()

"""Runs the manual's marked blocks, page by page, as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from clues_eval.data.task_file import read_task_file
from tests.support import EXAMPLES, ROOT, read_rows

BLOCK = re.compile(r"<!-- (tested|file)(?:: (\S+))? -->\n```(\w+)\n(.*?)```", re.DOTALL)
PAGES = sorted((ROOT / "docs").glob("*.md"))


def follow(page, folder, request):
    shutil.copytree(EXAMPLES, folder / "docs/examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for mark, argument, language, code in BLOCK.findall(page.read_text()):
        if mark == "file":
            (folder / argument).write_text(code)
            continue
        if argument == "official":
            environment["CLUES_DATA"] = str(request.getfixturevalue("official"))
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    return printed


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("running", '"s1": 100.0'),
        ("adapters", "keeps the protocol"),
        ("reports", "tfidf"),
        ("methods", "rules"),
        ("workers", "majority"),
        ("hosted", "Prompt tokens"),
        ("sweeps", "classifier=knn"),
        ("augmentation", "original,operation"),
        ("data", "split-overlap"),
        ("statistics", "Prompt sensitivity"),
        ("leaderboard", "ok    leaderboard/entries/my-tf-idf.json"),
    ],
)
def test_a_pages_commands_work(name, expected, tmp_path, request):
    assert expected in follow(ROOT / f"docs/{name}.md", tmp_path, request)
    for path in tmp_path.glob("*.yaml") if name == "data" else ():
        assert read_task_file(path, "example")[0].templates


def test_the_readme_takes_a_newcomer_to_an_entry_a_table_and_a_variance(tmp_path, request):
    printed = follow(ROOT / "README.md", tmp_path, request)
    assert all(part in printed for part in ("entries/nearest-example.json", "auto RoBERTa-Large", "clues-eval predict"))
    assert "T5-Large FT" in (tmp_path / "runs/table.tex").read_text()
    assert (EXAMPLES / "nearest.py").read_text() in (ROOT / "docs/adapters.md").read_text()


def test_the_walk_throughs_end_in_a_chosen_method_and_a_labelled_file(tmp_path, request):
    assert follow(ROOT / "docs/own-data.md", tmp_path, request).count("Next:\n  clues-eval predict") == 2
    reviews = pd.read_excel(tmp_path / "labelled.xlsx")
    assert (list(reviews.columns), len(reviews)) == (["Order", "Review", "prediction", "confidence"], 10)
    assert set(reviews.prediction) == {"positive", "negative"}
    first = read_rows(tmp_path / "recipes.jsonl")[0]["prediction"]
    assert ("butter" in first["INGREDIENT"], "skillet" in first["UTENSIL"]) == (True, True)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "human_eval/README.md", *PAGES], ids=lambda page: page.name
)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)(?:#([^)]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(errors="replace"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]

"""`table`, and entries wherever a run is expected."""

import json
import shutil
import subprocess

import pytest

import clues_eval
from tests.support import ROOT, Oracle, cli, saved

AUTO = ROOT / "leaderboard/entries/auto-roberta-large.json"
PAPER = r"""\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}
\begin{document}See \ref{tab:mine}.\input{table}\end{document}"""


@pytest.fixture
def mine(official, tmp_path, monkeypatch):
    monkeypatch.setenv("CLUES_DATA", str(official))
    method = Oracle("clues", official, 0.5)
    return clues_eval.evaluate(method, tasks=["sst2", "mnli"], shots=[30], out=tmp_path / "mine")


def test_a_table_sets_runs_beside_entries_and_published_rows(mine):
    given = [mine.path, "entry:auto-roberta-large", "published:T5-Large FT", "--tasks", "mnli,sst2"]
    rows = cli("table", *given, "--rename", "sst2=SST-2", "--format", "json").json()["rows"]
    found = {row.pop("System"): row for row in rows}
    assert list(found) == ["mine", "auto RoBERTa-Large", "T5-Large FT (published)", "Humans", "Floor"]
    assert list(found["T5-Large FT (published)"].items()) == [("mnli", 36.8), ("SST-2", 52.3), ("average", 44.55)]
    assert found["mine"]["average"] == pytest.approx(mine.to_frame().s1.mean())


def test_its_latex_is_input_into_a_paper_with_the_users_text_as_text(mine, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex with booktabs")
    wording = ["--caption", r"50% of \mine & more", "--rename", "mine=a_b", "--label", "tab:mine"]
    assert cli("table", mine.path, "published:LiST", *wording, "--out", tmp_path / "table.tex").code == 0
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", saved(tmp_path / "paper.tex", PAPER)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"\newlabel{tab:mine}" in (tmp_path / "paper.aux").read_text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["published:List"], "unknown published system"),
        (["entry:none"], "auto-roberta-large"),
        (["published:LiST", "--shots", 0], "LiST has no score at 0 shots"),
        (["published:LiST", "--tasks", "sst"], "Did you mean 'sst2'"),
        (["published:LiST", "--rename", "sst=x"], "unknown row or column"),
        (["published:LiST", "--rename", "sst2"], "OLD=NEW"),
        (["published:LiST", "--label", "a}b"], "--label"),
    ],
)
def test_a_bad_table_is_refused(given, message):
    refused = cli("table", *given)
    assert (refused.code, message in refused.err) == (2, True)


def test_published_rows_do_not_stand_beside_another_suite(tmp_path):
    clues_eval.evaluate(Oracle(), "starter", tasks=["sentiment"], shots=[30], out=tmp_path)
    assert "run on another" in cli("table", tmp_path, "published:LiST").err


def test_an_entry_opens_as_the_run_that_it_was_made_from(mine, tmp_path):
    flags = ["--code", "README.md", "--writeup", "no/such.md", "--outside-labeled", "no", "--outside-unlabeled", "no"]
    flags += ["--name", "mine", "--chosen-on", "nothing", "--partial", "--leaderboard", tmp_path / "board"]
    done = cli("submit", mine.path, *flags)
    assert "there is no no/such.md" in done.err
    entry = clues_eval.load_run(done.out.strip())
    assert entry.to_frame(items=True).equals(mine.to_frame(items=True))
    assert clues_eval.summary(entry).equals(clues_eval.summary(mine))
    from_entry, from_run = cli("report", entry.path, mine.path, "--format", "json").json()["runs"]
    assert from_entry["environment"] == from_run["environment"] is not None
    assert cli("report", entry.path, "--format", "html").code == cli("variance", entry.path).code == 0
    assert {row["verdict"] for row in cli("compare", entry.path, AUTO, "--format", "json").json()["aggregate"]} == {
        "worse"
    }
    edited = json.loads(entry.path.read_text())
    edited["cells"][0]["scores"] = [100] * len(edited["cells"][0]["scores"])
    assert "is stored as 100" in cli("report", saved(entry.path, json.dumps(edited))).err


def test_the_leaderboards_rows_are_listed_by_the_names_that_open_them():
    assert all(name in cli("list", "entries").out for name in ("entry:auto-roberta-large", "published:T5-Large FT"))

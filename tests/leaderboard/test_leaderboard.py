import csv
import json
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from clues_eval import evaluate, load_method
from tests.support import ROOT, Oracle, cli

DECLARED = {
    "--code": "https://example.org/code",
    "--writeup": "https://example.org/paper",
    "--chosen-on": "literature",
    "--outside-labeled": "no",
    "--outside-unlabeled": "no",
}
AWKWARD = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_x", r"[x] \input{y} $z$ & #1 ~^ 差评 *é*"]


def submit(run, board, name, *more, **changed):
    flags = DECLARED | {f"--{key.replace('_', '-')}": value for key, value in changed.items()}
    return cli(
        "submit", run, "--name", name, "--leaderboard", board, *(x for f in flags.items() if f[1] for x in f), *more
    )


def listed(board):
    entries = cli("leaderboard", "--leaderboard", board, "--format", "json").json()["entries"]
    return {e["name"]: e | {"scores": {(s["task"], s["shots"]): s for s in e["scores"]}} for e in entries}


@pytest.fixture(scope="module")
def runs(official, tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for name, accuracy in [("good", 0.8), ("alike", 0.799), ("poor", 0.4)]:
        evaluate(Oracle("clues", official, accuracy), data=official, tasks=["sst2"], out=root / name)
    return root


@pytest.fixture(scope="module")
def awkward(runs, tmp_path_factory):
    board = tmp_path_factory.mktemp("awkward")
    for name in AWKWARD:
        assert submit(runs / "good", board, name, notes=name).code == 0
    return board


def test_the_committed_entries_verify_and_the_tables_are_current(official):
    verified = cli("verify", "--leaderboard", ROOT / "leaderboard", "--data", official)
    assert (verified.code, verified.out.count("ok ") >= 3) == (0, True)


def test_published_figures_humans_and_floors_need_no_data():
    entries = listed(ROOT / "leaderboard")
    for row in csv.DictReader((ROOT / "leaderboard/published.csv").open()):
        score = entries[row["system"]]["scores"][row["task"], "all" if row["shots"] == "all" else int(row["shots"])]
        assert (score["mean"], score["std"]) == (float(row["mean"]), float(row["std"]) if row["std"] else None)
        assert (entries[row["system"]]["source"], score["low"], score["tied_with_best"]) == ("published", None, None)
    t5 = entries["T5-Large FT"]["scores"]["average", 30]
    assert (round(t5["mean"], 1), round(t5["std"], 1), t5["beats_floor"]) == (43.1, 6.7, False)
    assert not entries["BERT-Base FT"]["scores"]["conll03", 30]["beats_floor"]
    assert [round(entries[name]["scores"]["average", 30]["mean"], 1) for name in ("Humans", "Floor")] == [81.4, 43.9]
    shown = cli("leaderboard", "--leaderboard", ROOT / "leaderboard", "--format", "markdown").out
    assert shown.count("| Humans |") == shown.count("| Floor |") >= 7


def test_an_entry_shows_its_runs_scores_ties_and_only_its_own_tasks(runs, tmp_path):
    for name in ("good", "alike", "poor"):
        assert submit(runs / name, tmp_path, name).code == 0
    entries = listed(tmp_path)
    for row in cli("report", runs / "good", "--format", "json").json()["summary"]:
        score = entries["good"]["scores"]["sst2", row["shots"]]
        assert all(score[key] == pytest.approx(row[key]) for key in ("mean", "std", "low", "high", "gap_to_human"))
    assert {task for task, _ in entries["good"]["scores"]} == {"sst2"}
    marks = [entries[name]["scores"]["sst2", 30] for name in ("good", "alike", "poor")]
    assert [(mark["tied_with_best"], mark["beats_floor"]) for mark in marks] == [
        (True, True),
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"code": None, "outside_labeled": None}, "--code, --outside-labeled"),
        ({"writeup": "javascript:alert(1)"}, "--writeup must be"),
        ({"chosen_on": "hunch"}, "unknown --chosen-on"),
        ({"chosen_on": "outside-data"}, "count as using it"),
    ],
)
def test_submit_asks_for_every_declaration(runs, tmp_path, changed, message):
    refused = submit(runs / "good", tmp_path, "mine", **changed)
    assert (refused.code, message in refused.err, list(tmp_path.iterdir())) == (2, True, [])


def test_submit_refuses_a_partial_grid_and_other_suites(official, tmp_path):
    evaluate(load_method("empty"), data=official, tasks=["sst2"], out=tmp_path / "run")
    evaluate(load_method("empty"), data=official, tasks=["mnli"], splits=[1, 2, 3, 4], out=tmp_path / "run")
    evaluate(load_method("empty"), "starter", tasks=["reading"], out=tmp_path / "starter")
    assert "mnli: the grid" in submit(tmp_path / "run", tmp_path / "board", "x").err
    assert "never rank" in submit(tmp_path / "starter", tmp_path / "board", "x").err
    assert submit(tmp_path / "run", tmp_path / "board", "x", "--tasks", "sst2").code == 0
    evaluate(load_method("empty"), data=official, tasks=["sst2"], splits=[1], seeds=[7], out=tmp_path / "run")
    assert "seed 7" in submit(tmp_path / "run", tmp_path / "board", "y", "--tasks", "sst2").err


def test_an_entry_of_30_shots_alone_is_shown_unranked_if_asked_for(official, tmp_path):
    board, grid = tmp_path / "board", {"data": official, "tasks": ["sst2"], "out": tmp_path / "run"}
    evaluate(load_method("empty"), shots=[30], **grid)
    assert "with --partial" in submit(tmp_path / "run", board, "x").err
    assert "not ranked" in submit(tmp_path / "run", board, "x", "--partial").err
    assert cli("verify", "--leaderboard", board, "--data", official).code == 0
    assert (listed(board)["x"]["ranked"], list(listed(board)["x"]["scores"])) == (False, [("sst2", 30)])
    evaluate(load_method("empty"), shots=[10], splits=[1], **grid)
    assert "10 shots split 2" in submit(tmp_path / "run", board, "y", "--partial").err


def test_submit_overwrites_nothing_unasked(runs, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "would be overwritten" in submit(runs / "good", tmp_path, "a b").err
    board = tmp_path / "board"
    assert [submit(runs / "good", board, name).code for name in ("a b", "a-b", "A B", "LiST", "floor")] == [
        0,
        0,
        2,
        2,
        2,
    ]
    assert submit(runs / "poor", board, "a b", "--force").code == 0
    assert [listed(board)[name]["scores"]["sst2", 30]["beats_floor"] for name in ("a b", "a-b")] == [False, True]


@pytest.mark.parametrize(
    ("model", "changed", "ranked"),
    [
        ("google/flan-t5-base", {}, False),
        ("facebook/bart-large-mnli", {}, False),
        ("dslim/bert-base-NER", {}, False),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", {}, False),
        ("google-t5/t5-small", {}, False),
        ("google/t5-v1_1-small", {}, True),
        ("someone/online-learner", {}, True),
        ("FacebookAI/roberta-base", {"contaminated": "saw SST-2"}, False),
        ("FacebookAI/roberta-base", {"chosen_on": "test-set"}, False),
    ],
)
def test_contaminated_and_test_tuned_entries_are_shown_apart(official, tmp_path, model, changed, ranked):
    method = Oracle("clues", official)
    method.model_name = model
    evaluate(method, data=official, tasks=["sst2"], out=tmp_path / "run")
    assert submit(tmp_path / "run", tmp_path / "board", "mine", **changed).code == 0
    assert listed(tmp_path / "board")["mine"]["ranked"] == ranked
    assert ("sst2: not ranked" in (tmp_path / "board/README.md").read_text()) != ranked


def first_wrong(entry):
    return entry["cells"][0]["scores"].index(0)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: e["summary"][0].update(mean=99.0), "the summary says 99.0"),
        (lambda e: e["summary"][1].update(std=0.1), "the summary says"),
        (lambda e: e["cells"][0].update(s1=99.0), "S1 is stored as 99"),
        (lambda e: e["cells"][0]["scores"].__setitem__(first_wrong(e), 100), "its prediction scores 0"),
        (
            lambda e: e["answers"]["sst2"].__setitem__(e["answers"]["sst2"].index(["wrong"]), ["also wrong"]),
            "were changed",
        ),
        (lambda e: e["cells"][3]["predictions"].reverse(), "were changed"),
        (lambda e: e["cells"][3]["predictions"].pop(), "damaged"),
        (lambda e: e["tasks"]["sst2"].update(data="0" * 64), "data hash"),
        (lambda e: e["tasks"]["sst2"]["clusters"].reverse(), "'clusters' differ"),
        (lambda e: e["cells"].pop(), "incomplete"),
        (lambda e: e.pop("declared"), "declared: Field required"),
    ],
)
def test_verify_fails_on_an_edit(official, runs, tmp_path, edit, message):
    path = tmp_path / submit(runs / "good", tmp_path, "mine").out.strip()
    assert cli("verify", "mine", "--leaderboard", tmp_path, "--data", official).code == 0
    entry = json.loads(path.read_text())
    edit(entry)
    path.write_text(json.dumps(entry))
    failed = cli("verify", path, "--data", official)
    assert (failed.code, message in failed.out) == (1, True)


def test_verify_fails_on_a_stale_table(official, runs, tmp_path):
    submit(runs / "good", tmp_path, "mine")
    (tmp_path / "README.md").write_text((tmp_path / "README.md").read_text().replace("91.3", "99.3"))
    command = ["verify", "--leaderboard", tmp_path, "--data", official]
    assert (cli(*command).code, "README.md: out of date" in cli(*command).out) == (1, True)
    cli("leaderboard", "--leaderboard", tmp_path, "--update")
    assert cli(*command).code == 0


def written(board, form):
    return cli("leaderboard", "--leaderboard", board, "--format", form).out


def test_names_stay_text_in_the_terminal_json_and_csv(awkward):
    assert all(name in written(awkward, "table") and name in listed(awkward) for name in AWKWARD)
    rows = list(csv.DictReader(written(awkward, "csv").splitlines()))
    assert {row["name"] for row in rows} >= {"'=1+1", *AWKWARD} - {"=1+1"}
    assert all(float(row["gap_to_human"]) < 100 for row in rows if row["gap_to_human"])


def test_names_stay_text_in_markdown(awkward):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(written(awkward, "markdown"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {parts[0].content for parts in inline if len(parts) == 1 and parts[0].type == "text"} >= set(AWKWARD)


def test_the_latex_compiles_as_it_is(awkward, runs, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex with booktabs")
    run = shutil.copytree(runs / "good", tmp_path / AWKWARD[-1])
    cli("leaderboard", "--leaderboard", awkward, "--out", tmp_path / "board.tex")
    cli("report", run, runs / "poor", "--out", tmp_path / "report.tex")
    cli("variance", run, runs / "poor", "--out", tmp_path / "variance.tex")
    for name in ("board.tex", "report.tex", "variance.tex"):
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name], cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0, done.stdout[-1500:]
    assert all(part in (tmp_path / "board.tex").read_text() for part in (r"\toprule", r"50\%\_x", r"a\textbar{}b"))


def test_the_page_sorts_filters_and_keeps_names_as_text(awkward, tmp_path, new_page):
    cli("leaderboard", "--leaderboard", awkward, "--out", tmp_path / "board.html", "--plots", tmp_path)
    signatures = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
    for plot in ("curves", "splits", "cost"):
        assert all((tmp_path / f"{plot}.{form}").read_bytes().startswith(start) for form, start in signatures.items())
    page = new_page((tmp_path / "board.html").as_uri(), offline=True, viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("[src], link:not([href^='data:'])").count() == 0
    section = page.locator("section[data-task=sst2]")

    def names():
        return section.locator("tbody tr:visible .name").all_text_contents()

    assert set(AWKWARD) <= set(names())
    assert names()[0] == "LiST"
    section.get_by_role("button", name="10 shots").click()
    assert (names()[0], names()[-1]) == ("RoBERTa-Large PT", "LiST")
    section.get_by_role("button", name="10 shots").click()
    assert (names()[0], names()[-1]) == ("RoBERTa-Large FT", "LiST")
    page.select_option("#task", "sst2")
    assert page.locator("figure:visible figcaption").all_text_contents() == ["sst2"] * 3
    page.select_option("#source", "measured")
    assert set(names()) == {*AWKWARD, "Humans", "Floor"}
    page.fill("#name", "A|")
    assert set(names()) == {"a|b", "Humans", "Floor"}
    drawn = page.locator("#splits g[id^=system]:not([style*=none]) > title").all_text_contents()
    assert set(drawn) == {"a|b"}

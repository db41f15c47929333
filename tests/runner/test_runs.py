"""Running, resuming and refusing: faults of runs that other evaluation tools have had."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from clues_eval import CluesError, evaluate, load_method, load_run
from tests.support import ROOT, cli, saved

ADAPTER = """
import os, random, time

class Adapter:
    def __init__(self, word="a", api_key=None, base_url=None):
        self.word, self.api_key, self.base_url = word, api_key, base_url

    def fit(self, task, train, seed):
        print("chatter")
        if log := os.environ.get("FIT_LOG"):
            with open(log, "a") as file:
                file.write("fit\\n")
            time.sleep(0.05)
        if len(train) == int(os.environ.get("FAIL_AT", -1)):
            raise RuntimeError("out of luck")
        self.answers = [example.answer for example in train]
        return self

    def predict(self, queries):
        return [random.choice(self.answers) for _ in queries]
"""
GRID = ["--suite", "starter", "--tasks", "sentiment"]


@pytest.fixture
def adapter(tmp_path):
    (tmp_path / "adapter.py").write_text(ADAPTER)
    return f"{tmp_path}/adapter.py:Adapter"


def predictions(folder):
    return {path.name: path.read_text() for path in folder.glob("*/shots*.jsonl")}


def start(adapter, out, log):
    command = [sys.executable, "-m", "clues_eval", "run", adapter, *GRID, "--out", out]
    return subprocess.Popen(command, env=os.environ | {"FIT_LOG": str(log)}, stdout=subprocess.DEVNULL)


class Echo:
    def fit(self, task, train, seed):
        assert not hasattr(self, "answer")
        self.answer = train[0].answer
        return self

    def predict(self, queries):
        return [self.answer for _ in queries]


def test_each_cell_fits_a_fresh_copy_and_is_a_row(tmp_path):
    frame = evaluate(Echo(), suite="starter", out=tmp_path).to_frame()
    assert len(frame) == 4 * 3 * 5
    assert list(frame.columns[:6]) == ["task", "shots", "split", "seed", "template", "s1"]
    assert (frame.shots_used == frame.shots).all()


def test_a_run_is_scored_again_without_its_method_or_suite(adapter, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "splits/starter", tmp_path / "suite")
    monkeypatch.chdir(tmp_path)
    ran = cli("run", adapter, "--suite", "suite", "--shots", 10, "--splits", "1,2", "--out", "run")
    assert (ran.code, "chatter" in ran.out, "left)" in ran.err) == (0, False, True)
    shutil.rmtree("suite")
    (tmp_path / "adapter.py").unlink()
    report = cli("report", "run", "--format", "json").json()
    assert (len(report["cells"]), len(report["summary"])) == (8, 4)
    for cell in report["cells"]:
        again = cli("score", cell["predictions"], "--suite", "starter", "--task", cell["task"], "--format", "json")
        assert again.json()["s1"] == cell["s1"]


def test_a_run_records_its_provenance(tiny, tmp_path):
    ran = cli(
        "run",
        "icl",
        "--model",
        tiny("gpt2"),
        "--set",
        "window=400",
        *GRID,
        "--shots",
        "0,30",
        "--splits",
        2,
        "--out",
        tmp_path,
    )
    assert "‡ used fewer shots" in ran.out
    report = cli("report", tmp_path, "--format", "json").json()
    [run], (zero, thirty) = report["runs"], report["cells"]
    assert (len(run["method"]["identity"]["revision"]), run["method"]["settings"]["window"]) == (40, 400)
    assert {"python", "clues_eval", "torch", "transformers"} <= set(run["environment"]["versions"])
    assert (zero["shots_used"], zero["trainable_parameters"], zero["items_cut"]) == (0, 0, 0)
    assert 0 < thirty["shots_used"] < 30
    assert {"device", "dtype", "fit_seconds", "predict_seconds"} <= set(thirty)


def test_a_changed_setting_adapter_prompt_or_data_file_never_gets_the_old_cells(adapter, tmp_path):
    suite = shutil.copytree(ROOT / "splits/starter/sentiment", tmp_path / "suite/sentiment").parent
    command = ["run", adapter, "--suite", suite, "--shots", 10, "--out", tmp_path / "run"]
    assert cli(*command).code == 0
    before = predictions(tmp_path / "run")
    refused = cli(*command, "--set", "word=b")
    assert (refused.code, "settings word: 'a' -> 'b'" in refused.err) == (2, True)
    for path, old, new, named in [
        (tmp_path / "adapter.py", "luck", "lack", "method code Adapter"),
        (suite / "sentiment/task.yaml", "It was", "It is", "task sentiment info templates"),
        (suite / "sentiment/pool.jsonl", " the ", " a ", "task sentiment data"),
    ]:
        original = path.read_text()
        path.write_text(original.replace(old, new))
        refused = cli(*command)
        assert (refused.code, refused.out, named in refused.err) == (2, "", True)
        path.write_text(original)
    assert "5 of 5 cells are done" in cli(*command).err
    assert predictions(tmp_path / "run") == before


def test_an_edit_to_a_file_that_the_adapter_imports_is_pointed_out_each_time(tmp_path):
    helper = saved(tmp_path / "its_helper.py", "WORD = 'a'")
    saved(tmp_path / "uses.py", "import its_helper\nfrom tests.support import Oracle\nclass Uses(Oracle): pass")
    command = ["run", f"{tmp_path}/uses.py:Uses", *GRID, "--out", tmp_path / "run"]
    assert ["was edited" in cli(*command).err for _ in range(2)] == [False, False]
    saved(helper, "WORD = 'b'")
    assert ["its_helper.py was edited" in cli(*command).err for _ in range(2)] == [True, True]


def test_another_model_revision_or_dtype_never_gets_the_old_cells(tiny, tmp_path):
    model = shutil.copytree(tiny("bert"), tmp_path / "model")
    command = ["run", "prompt-ft", *GRID, "--shots", 0, "--out", tmp_path / "run", "--model"]
    assert cli(*command, model).code == 0
    assert "identity model" in cli(*command, tiny("roberta")).err
    assert "identity dtype" in cli(*command, model, "--set", "dtype=float16").err
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80?")
    assert "identity revision" in cli(*command, model).err


def test_a_class_without_a_source_file_is_known_by_its_code(tmp_path):
    def run(answer):
        cell = {"__name__": "notebook"}
        exec(f"class M:\n def fit(s, *_): return s\n def predict(s, q): return [['{answer}'] for _ in q]", cell)
        return evaluate(cell["M"](), "starter", tasks=["sentiment"], shots=[10], out=tmp_path)

    assert run("positive").complete and run("positive").complete
    with pytest.raises(CluesError, match="method code M"):
        run("negative")


def test_no_key_is_stored_and_a_new_key_resumes(adapter, tmp_path):
    command = ["run", adapter, *GRID, "--out", tmp_path / "run", "--set", "base_url=http://me:hunter2@127.0.0.1/v1"]
    assert cli(*command, "--set", "api_key=hunter2").code == cli(*command, "--set", "api_key=hunter3").code == 0
    assert not any(b"hunter" in path.read_bytes() for path in (tmp_path / "run").rglob("*.json*"))


@pytest.fixture
def undisturbed(adapter, tmp_path):
    assert cli("run", adapter, *GRID, "--out", tmp_path / "calm").code == 0
    return predictions(tmp_path / "calm")


def test_kills_also_during_a_resume_lose_no_finished_cell(adapter, tmp_path, undisturbed):
    out, log = tmp_path / "run", tmp_path / "log"
    for finished in (2, 5, 9):
        process, deadline = start(adapter, out, log), time.monotonic() + 60
        while len(list(out.glob("*/shots*.json"))) < finished and time.monotonic() < deadline:
            time.sleep(0.005)
        process.kill()
        process.wait()
        assert len(load_run(out).cells) >= finished
    assert start(adapter, out, log).wait() == 0
    assert predictions(out) == undisturbed
    assert len(log.read_text().split()) <= 15 + 3


def test_two_processes_share_a_run_and_fit_each_cell_once(adapter, tmp_path, undisturbed):
    processes = [start(adapter, tmp_path / "run", tmp_path / "log") for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert predictions(tmp_path / "run") == undisturbed
    assert len((tmp_path / "log").read_text().split()) == 15


@pytest.mark.parametrize("writes", [0, 1, 6, 7])
def test_a_full_disk_stops_the_run_and_it_resumes(adapter, tmp_path, undisturbed, monkeypatch, writes):
    allowed = iter(range(writes))

    def sync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command = ["run", adapter, *GRID, "--out", tmp_path / "run"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        stopped = cli(*command)
    assert (stopped.code, "No space left" in stopped.err) == (1, True)
    assert ("2 of 15 cells are done" in cli(*command).err) == (writes > 5)
    assert predictions(tmp_path / "run") == undisturbed


def test_a_failing_cell_leaves_the_others_and_the_run_says_that_it_is_incomplete(
    adapter, tmp_path, undisturbed, monkeypatch
):
    command = ["run", adapter, *GRID, "--out", tmp_path / "run"]
    monkeypatch.setenv("FAIL_AT", "20")
    failed = cli(*command)
    assert (failed.code, "Traceback" in failed.err) == (1, False)
    assert f"RuntimeError: out of luck ({tmp_path}/adapter.py, line 15)" in failed.err
    report = cli("report", tmp_path / "run", "--format", "json")
    assert (report.code, "5 of 15 cells have no score" in report.err) == (1, True)
    assert [row["shots"] for row in json.loads(report.out)["summary"]] == [10, 30]
    monkeypatch.delenv("FAIL_AT")
    assert cli(*command).code == 0
    assert predictions(tmp_path / "run") == undisturbed


def test_a_cell_is_the_same_alone_as_after_others(adapter, tmp_path, undisturbed):
    cli("run", adapter, *GRID, "--shots", 30, "--splits", 4, "--out", tmp_path / "alone")
    [(name, alone)] = predictions(tmp_path / "alone").items()
    assert alone == undisturbed[name]


def test_training_answers_that_are_not_in_their_context_are_reported(official, tmp_path):
    ran = cli("run", "empty", "--data", official, "--tasks", "conll03", "--out", tmp_path)
    assert "8 training answers are not in their context" in ran.out


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", '"format": 1', '"format": 2', "upgrade clues-eval"),
        ("run.json", '"plan"', '"plans"', "damaged"),
        ("run.json", '"floor"', '"ceiling"', "damaged"),
        ("sentiment/test.jsonl", '["negative"]', '["positive"]', "changed since it was written"),
        ("sentiment/shots10-split1-seed0-default.jsonl", "[]", '["positive"]', "changed since it was written"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(tmp_path, name, old, new, message):
    evaluate(load_method("empty"), "starter", tasks=["sentiment"], shots=[10], splits=[1], out=tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    refused = cli("report", tmp_path)
    assert (refused.code, refused.out, message in refused.err) == (2, "", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["majorty"], "Did you mean 'majority'"),
        (["empty", "--tasks", "sentimnt"], "Did you mean 'sentiment'"),
        (["empty", "--shots", "15"], "only 0, 10, 20, 30"),
        (["empty", "--splits", "6"], "no split 6"),
        (["empty", "--seeds", "x"], "--seeds: expected whole numbers"),
        (["empty", "--templates", "nope"], "unknown entities template"),
        (["empty", "--set", "oops"], "KEY=VALUE"),
        (["empty", "--model", "bert"], "unknown empty setting 'model'"),
        (["missing.py:Name"], "cannot read it"),
        (["no.such.module:Name"], "ModuleNotFoundError"),
        (["json:JSONDecoder"], "needs fit"),
    ],
)
def test_a_bad_call_exits_2_before_anything_is_written(tmp_path, arguments, message):
    refused = cli("run", *arguments, "--suite", "starter", "--out", tmp_path / "run")
    assert (refused.code, message in refused.err, (tmp_path / "run").exists()) == (2, True, False)


def test_a_folder_of_other_files_is_not_taken_for_a_run(adapter, tmp_path):
    assert "is not a run" in cli("run", "empty", *GRID, "--out", tmp_path).err


def test_a_plug_in_is_listed_and_runs_by_name(adapter, tmp_path, monkeypatch):
    info = tmp_path / "plug-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[clues_eval.methods]\nplugged = tests.runner.test_runs:Echo\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "plugged" in cli("list", "methods").out
    assert cli("run", "plugged", *GRID, "--out", tmp_path / "run").code == 0


def test_reading_commands_import_no_model_library(tmp_path):
    [row] = evaluate(load_method("empty"), "starter", tasks=["reading"], shots=[10], splits=[1], out=tmp_path).rows
    commands = [["--help"], ["list"], ["report", str(tmp_path)], ["leaderboard"]]
    commands.append(["score", row["predictions"], "--suite", "starter", "--task", "reading"])
    script = (
        f"import sys; from tests.support import cli; assert not any(cli(*c).code for c in {commands!r});"
        "print({'torch', 'transformers', 'openai', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_a_run_with_no_finished_cell_reports_in_every_format_and_may_start_afresh(adapter, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIL_AT", "10")
    assert cli("run", adapter, *GRID, "--shots", 10, "--out", tmp_path / "run").code == 1
    for command in ("report", "variance"):
        for form in ("table", "json", "csv", "markdown", "latex", "html"):
            shown = cli(command, tmp_path / "run", "--format", form)
            assert (shown.code, "5 of 5 cells have no score" in shown.err) == (1, True)
    assert cli("run", "empty", *GRID, "--shots", 20, "--out", tmp_path / "run").code == 0


def test_a_fact_that_reports_read_must_be_a_number(tmp_path):
    class Wordy(Echo):
        def facts(self):
            return {"items_cut": "some"}

    with pytest.raises(CluesError, match="'some' for 'items_cut'"):
        evaluate(Wordy(), "starter", tasks=["sentiment"], shots=[10], splits=[1], out=tmp_path)


class Joined:
    """While its first cell is still fitting, the same method starts on another task of the same run."""

    started = False

    def __init__(self, out):
        self.out = str(out)

    def fit(self, task, train, seed):
        if not Joined.started:
            Joined.started = True
            evaluate(self, "starter", out=self.out, tasks=["entities"], shots=[10], splits=[1])
        return self

    def predict(self, queries):
        return [[] for _ in queries]


def test_two_processes_that_start_a_run_on_different_tasks_both_keep_their_cells(tmp_path):
    run = evaluate(Joined(tmp_path / "run"), "starter", out=tmp_path / "run", tasks=["sentiment"], shots=[10])
    assert (run.complete, sorted(cell.cell.task for cell in run.cells)) == (True, ["entities", *["sentiment"] * 5])

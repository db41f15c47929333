import os
import subprocess
import sys
import zipfile

from tests.support import ROOT


def test_the_wheel_holds_the_data_folders_and_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    for folder in ("tasks", "splits", "suites", "human_eval", "leaderboard"):
        files = [path.relative_to(ROOT).as_posix() for path in (ROOT / folder).rglob("*") if path.is_file()]
        assert files
        assert {f"clues_eval/_bundled/{name}" for name in files} <= names
    assert "clues_eval/annotation/static/annotate.js" in names

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, encoding="utf-8")

    assert python("-c", "from clues_eval.utils.files import bundled; print(bundled('tasks'))").startswith(str(tmp_path))
    assert "Floor" in python("-m", "clues_eval", "run", "majority", "--suite", "starter", "--out", "run")
    assert "<svg" in python("-m", "clues_eval", "leaderboard", "--tasks", "sst2", "--format", "html")
    assert "banking77" in python("-m", "clues_eval", "leaderboard", "--suite", "intents")

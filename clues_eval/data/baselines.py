"""Stored human baselines."""

import csv
from pathlib import Path

from clues_eval.data.official import manifest
from clues_eval.errors import InputError
from clues_eval.files import bundled, read_stored, read_text

FORMAT = 1


def baseline_path(suite: str) -> Path:
    """Inside a folder suite. A bundled suite is read-only, so its baselines are among the user's data."""
    if Path(suite).is_absolute():
        return Path(suite) / "human.json"
    import platformdirs

    return platformdirs.user_data_path("clues-eval") / f"human-{suite}.json"


def human_baseline(suite: str, task: str, data_hash: str) -> dict[int, float]:
    """By shots. On the official data the published figures stand, and measured ones fill their gaps."""
    official = manifest()["tasks"].get(task, {}).get("data") == data_hash
    return _measured(baseline_path(suite), data_hash) | (published_human(task) if official else {})


def published_human(task: str) -> dict[int, float]:
    """The official figures for one of the six tasks, by shots."""
    rows = csv.DictReader(read_text(bundled("human_eval") / "clues.csv").splitlines())
    return {int(row["shots"]): float(row["mean"]) for row in rows if row["task"] == task}


def _measured(path: Path, data_hash: str) -> dict[int, float]:
    """What `human score` stored for exactly this data, by shots."""
    if not path.is_file():
        return {}
    stored = read_stored(path, "a human baseline", FORMAT)
    try:
        return {int(row["shots"]): float(row["mean"]) for row in stored["scores"] if row["data"] == data_hash}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path}: each of its 'scores' needs 'data', 'shots' and 'mean'") from None

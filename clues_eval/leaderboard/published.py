"""The figures of the official leaderboard. They come with no item scores."""

import csv

from clues_eval.data.official import manifest
from clues_eval.errors import unknown
from clues_eval.report.board import ALL_SHOTS, System
from clues_eval.runner.results import Group
from clues_eval.stats.summary import Score, aggregates
from clues_eval.utils.files import bundled, read_text

PUBLISHED = "published:"


def published_system(name: str) -> System:
    systems = {system.name: system for system in published_systems()}
    if name not in systems:
        raise unknown("published system", name, systems)
    return systems[name]


def published_systems() -> list[System]:
    rows = list(csv.DictReader(read_text(bundled("leaderboard") / "published.csv").splitlines()))
    systems = []
    for name in dict.fromkeys(row["system"] for row in rows):
        own = [row for row in rows if row["system"] == name]
        scores = {
            Group(row["task"], ALL_SHOTS if row["shots"] == "all" else int(row["shots"])): Score(
                float(row["mean"]), float(row["std"]) if row["std"] else None
            )
            for row in own
        }
        details = {
            "family": own[0]["family"],
            "outside_labeled": any(row["external_labeled"] == "yes" for row in own),
            "outside_unlabeled": any(row["external_unlabeled"] == "yes" for row in own),
        }
        systems.append(
            System(name, "published", scores | aggregates(scores, list(manifest()["tasks"])), details=details)
        )
    return systems

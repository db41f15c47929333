"""A suite in the form that the `datasets` library uses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clues_eval.data.items import Item
from clues_eval.data.suite import OFFICIAL, Location, open_suite

if TYPE_CHECKING:
    from datasets import DatasetDict


def load_datasets(
    suite: Location = OFFICIAL, task: str | None = None, *, data: Location | None = None
) -> "DatasetDict":
    """The splits `test` and `train_SHOTS_SPLIT`, with the rows of one task or of all."""
    from datasets import Dataset, DatasetDict, Features, List, Value

    text = Value("string")
    features = Features(
        dict.fromkeys(("task", "id", "context", "question"), text)
        | dict.fromkeys(("answer", "segments", "candidates"), List(text))
        | {"alternatives": List(List(text))}
    )
    rows: dict[str, list[dict[str, Any]]] = {}
    for one in open_suite(suite, data).tasks(None if task is None else [task]):
        training = {f"train_{shots}_{split}": items for (shots, split), items in sorted(one.training_sets.items())}
        for name, items in ({"test": one.test} | training).items():
            rows.setdefault(name, []).extend(_rows(one.name, items))
    return DatasetDict({name: Dataset.from_list(some, features=features) for name, some in rows.items()})


def _rows(task: str, items: Sequence[Item]) -> list[dict[str, Any]]:
    return [
        {"task": task, "segments": [item.query.context], "candidates": [], "alternatives": [sorted(item.gold[0])]}
        | item.to_row()
        for item in items
    ]

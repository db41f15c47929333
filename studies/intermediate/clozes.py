"""Tunes one masked model on three clozes. A cloze starts from what the model knows, so one epoch is enough."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import yaml

from clues_eval.backends import MaskedLM
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.training import Recipe
from clues_eval.protocol import Kind, Query, TaskInfo, Template
from clues_eval.text.templates import PromptPiece, normalize_cloze, render
from clues_eval.utils.files import replace_folder
from clues_eval.utils.progress import bars
from clues_eval.utils.seeding import seeded
from studies.intermediate.data import Row


def _task(name: str, kind: Kind, cloze: str, **words: str) -> TaskInfo:
    return TaskInfo(name, kind, labels=tuple(words), templates=(Template("default", cloze),), label_words=words)


# The first two are LM-BFF's (Gao et al. 2021), which the CLUES tasks have too.
INFERENCE = _task(
    "inference", "pair", "{first}? {mask}, {second}", entailment="Yes", neutral="Maybe", contradiction="No"
)
SENTIMENT = _task("sentiment", "classification", "{context} It was {mask}.", negative="terrible", positive="great")
ANSWERS = _task("answers", "pair", "{first} Question: {second}. Is that right? {mask}.", right="Yes", wrong="No")


class _Cloze(NamedTuple):
    pieces: list[PromptPiece]
    words: list[int]
    """The token of each label's word."""
    gold: int


def query_of(*texts: str) -> Query:
    return Query("\n".join(texts), "", texts)


def tune(
    base: Checkpoint, data: Mapping[str, tuple[TaskInfo, Sequence[Row]]], layers: int, recipe: Recipe, out: Path
) -> None:
    """Tune the top layers on all the data sets, shuffled together, and write a Hugging Face folder with a card."""
    model = MaskedLM(base)
    model.unfreeze(layers)
    clozes = []
    for task, rows in data.values():
        words = [model.token_ids(f" {task.label_words[label]}")[0] for label in task.labels]
        for row in rows:
            query = query_of(*(text for column, text in row.items() if column != "label"))
            clozes.append(_Cloze(normalize_cloze(render(task, query, "cloze")), words, task.labels.index(row["label"])))

    def loss(batch: Sequence[_Cloze]) -> torch.Tensor:
        filled = model.fill_masks([one.pieces for one in batch])
        losses = [-mask[one.words].log_softmax(0)[one.gold] for one, (mask,) in zip(batch, filled, strict=True)]
        return torch.stack(losses).sum()

    with seeded(0), bars():
        facts = model.train(clozes, loss, recipe)
    # A run reads the card, and flags its entry for the data sets there.
    header = yaml.safe_dump({"library_name": "transformers", "base_model": base.name, "datasets": list(data)})
    about = f"Tuned from revision {base.revision} on {len(clozes):,} clozes, with a mean loss of {facts['final_loss']}."
    with replace_folder(out) as folder:
        model.model.save_pretrained(folder)
        model.tokenizer.pretrained.save_pretrained(folder)
        (folder / "README.md").write_text(f"---\n{header}---\n\n{about}\n", "utf-8")

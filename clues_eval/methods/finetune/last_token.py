"""A causal model as a classifier: only its last token has seen the whole text."""

from collections.abc import Sequence

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.finetune.encoder import EncoderObjective
from clues_eval.methods.finetune.label_head import LabelHead
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.templates import Piece
from clues_eval.text.tokens import shorten


class LastTokenObjective(LabelHead, EncoderObjective[Example]):
    def __init__(self, checkpoint: Checkpoint, task: TaskInfo, window: int | None) -> None:
        EncoderObjective.__init__(self, checkpoint, masked=False, window=window)
        self.task = task
        self.head = torch.nn.Linear(checkpoint.config.hidden_size, len(task.labels)).to(checkpoint.device)
        torch.nn.init.zeros_(self.head.weight)  # a few of such a model's dimensions are huge

    def vectors(self, queries: Sequence[Query]) -> torch.Tensor:
        windows = []
        for query in queries:
            texts = zip(("first", "second"), query.segments, strict=False)
            tokens = self.tokenizer.encode(
                [p for name, text in texts for p in (Piece(text.strip(), name), Piece("\n"))]
            )
            self.notes["items_cut"] += len(tokens) > self.room
            windows.append(self.tokenizer.framed(shorten(tokens, self.room)))
        return torch.stack([state[-1] for state in self.states(windows)])

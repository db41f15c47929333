"""A causal model as a classifier."""

from collections.abc import Sequence

import torch

from clues_eval.backends.encoder import Encoder
from clues_eval.backends.packing import encoder_input
from clues_eval.methods.finetune.label_head import LabelHead
from clues_eval.methods.finetune.objective import PretrainedObjective
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.templates import PromptPiece
from clues_eval.text.tokens import truncate


class LastTokenObjective(PretrainedObjective[Example, Encoder], LabelHead):
    """A label head over the last token, which alone has seen the whole text."""

    def __init__(self, backend: Encoder, task: TaskInfo) -> None:
        super().__init__(backend, task)
        self.head = torch.nn.Linear(self.checkpoint.hidden_size, len(task.labels)).to(self.hardware.device)
        torch.nn.init.zeros_(self.head.weight)  # a few of such a model's dimensions are huge

    def vectors(self, queries: Sequence[Query]) -> torch.Tensor:
        inputs, limit = [], self.backend.max_text_length
        for query in queries:
            texts = zip(("first", "second"), query.segments, strict=False)
            pieces = [piece for name, text in texts for piece in (PromptPiece(text.strip(), name), PromptPiece("\n"))]
            tokens = self.tokenizer.encode(pieces)
            self.notes["items_cut"] += len(tokens) > limit
            window = self.tokenizer.add_special_tokens(truncate(tokens, limit))
            inputs.append(encoder_input(self.tokenizer, window, None))
        return torch.stack([states[-1] for states in self.backend.encode_ids(inputs)])

"""Running an encoder over windows of tokens, in batches of similar length."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch.nn.utils.rnn import pad_sequence

from clues_eval.errors import InputError
from clues_eval.models.checkpoint import Checkpoint
from clues_eval.models.tokens import Token
from clues_eval.models.training import Lesson, Objective
from clues_eval.progress import track

Window = list[Token]
T = TypeVar("T")
_BATCH_TOKENS = 2048
_PADDING_TOKENS = 64  # past this much waste, a pass of its own is cheaper
_CHUNK = 32


class EncoderObjective(Objective[Lesson]):
    def __init__(self, checkpoint: Checkpoint, masked: bool, window: int | None) -> None:
        super().__init__(checkpoint)
        self.tokenizer = checkpoint.tokenizer
        if masked and (checkpoint.config.is_encoder_decoder or self.tokenizer.pretrained.mask_token is None):
            raise InputError(f"the model {checkpoint.name!r} is not a masked language model, which a cloze needs")
        self.model = checkpoint.trainable("masked" if masked else "none")
        frame = len(self.tokenizer.opening) + len(self.tokenizer.closing)
        self.room = min(window or checkpoint.window, checkpoint.window) - frame

    def framed(self, tokens: Sequence[Token]) -> Window:
        return [*map(Token, self.tokenizer.opening), *tokens, *map(Token, self.tokenizer.closing)]

    def states(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        """The last layer's vector for each token of each window."""
        rows = [[token.id for token in window] for window in windows]
        states = dict(encode(self.model.base_model, rows, self.tokenizer.padding))
        return [states[index] for index in range(len(windows))]

    def word_scores(self, states: torch.Tensor) -> torch.Tensor:
        """Log-probabilities over the vocabulary, computed only for the vectors that are read.

        Each architecture names and wires its masked-word head differently. So the whole model runs on
        one dummy token, and a hook swaps these vectors in for the encoder's output.
        """

        def swap(module: Any, inputs: Any, output: Any) -> Any:
            output.last_hidden_state = states[None]
            return output

        with self.model.base_model.register_forward_hook(swap):
            dummy = torch.full((1, 1), self.tokenizer.pretrained.mask_token_id, device=states.device)
            logits: torch.Tensor = self.model(input_ids=dummy).logits[0]
        return logits.float().log_softmax(-1)


def encode(model: Any, rows: Sequence[Sequence[int]], padding: int) -> Iterator[tuple[int, torch.Tensor]]:
    """Each row's index with its tokens' vectors, shortest row first."""
    for batch in by_length(list(map(len, rows))):
        hidden = model(**padded([rows[index] for index in batch], padding, model.device))[0]
        yield from ((index, state[: len(rows[index])]) for index, state in zip(batch, hidden, strict=True))


def masks(window: Window) -> list[int]:
    return [index for index, token in enumerate(window) if token.field == "mask"]


def padded(rows: Sequence[Sequence[int]], padding: int, device: str) -> dict[str, torch.Tensor]:
    """Padded on the right, where it shifts no position."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return {"input_ids": ids.to(device), "attention_mask": mask.long().to(device)}


def by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices in batches that are bounded in size and waste little on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        size = lengths[index] * (len(batch) + 1)
        waste = size - lengths[index] - sum(lengths[other] for other in batch)
        if batch and (size > _BATCH_TOKENS or waste > _PADDING_TOKENS):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def in_chunks(queries: Sequence[T]) -> Iterator[Sequence[T]]:
    """So that memory does not grow with the test set."""
    for start in track(range(0, len(queries), _CHUNK), "predicting"):
        yield queries[start : start + _CHUNK]

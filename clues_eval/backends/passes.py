"""Running a model over rows of tokens of mixed lengths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from clues_eval.backends.cache import remembered
from clues_eval.backends.checkpoint import Checkpoint

Row = Sequence[int]
# Absolute positions, and layers that are a function of the vectors below and a mask.
_PACKABLE = {"bert", "camembert", "distilbert", "roberta", "xlm-roberta"}
_PACK_TOKENS = 384  # attention spans the whole pack, so longer ones waste more than they save
_BATCH_TOKENS = 2048
_PADDING_TOKENS = 64  # past this much waste, a pass of its own is cheaper


def encode(model: Any, rows: Sequence[Row], pristine: tuple[Checkpoint, int] | None = None) -> list[torch.Tensor]:
    """The last layer's vector for each token of each row.

    `pristine` says how many of the lower layers still hold a checkpoint's own weights. Their output is remembered.
    """
    start = pristine[1] if pristine else 0
    if not packable(model.config):
        if pristine and start and start == len(layers_of(model)):  # an unknown architecture cannot be entered halfway
            return [remembered(pristine[0], (start, *row), partial(_whole, model, row)) for row in rows]
        return encode_padded(model, rows)
    layers = layers_of(model)
    states: list[torch.Tensor] = []
    for pack in _packs(rows):
        if pristine and start:
            lower = [remembered(pristine[0], (start, *row), partial(_lower, model, row, start)) for row in pack]
            hidden = torch.cat(lower, dim=1)
        else:
            hidden = _embedded(model, pack)
        lengths = [len(row) for row in pack]
        owners = torch.repeat_interleave(torch.tensor(lengths, device=hidden.device))
        mask = additive(owners[:, None] == owners, hidden.dtype) if len(pack) > 1 else None
        for layer in layers[start:]:
            hidden = layer(hidden, mask)
        states += hidden[0].split(lengths)
    return states


def encode_padded(model: Any, rows: Sequence[Row]) -> list[torch.Tensor]:
    """It suits any architecture, and defines the right result."""
    states: dict[int, torch.Tensor] = {}
    for batch in _by_length(list(map(len, rows))):
        inputs = padded([rows[index] for index in batch], getattr(model.config, "pad_token_id", 0) or 0, model.device)
        states |= {i: state[: len(rows[i])] for i, state in zip(batch, model(**inputs)[0], strict=True)}
    return [states[index] for index in range(len(rows))]


def packable(config: Any) -> bool:
    return config.model_type in _PACKABLE and not getattr(config, "is_decoder", False)


def layers_of(model: Any) -> torch.nn.ModuleList:
    """The stack of transformer layers, whatever the architecture calls it."""
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList)]
    return max(stacks, key=lambda stack: sum(parameter.numel() for parameter in stack.parameters()))


def position_ids(model: Any, positions: Sequence[int]) -> torch.Tensor:
    """RoBERTa's positions start after its padding index."""
    return torch.tensor([positions], device=model.device) + getattr(model.embeddings, "padding_idx", -1) + 1


def additive(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """(tokens, tokens) of who sees whom, as an attention mask."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)[None, None]


@contextmanager
def attending(model: Any, implementation: str) -> Iterator[None]:
    """Another of the library's attention functions, for a while. The weights are shared, so it must not last."""
    usual, model.config._attn_implementation = model.config._attn_implementation, implementation
    try:
        yield
    finally:
        model.config._attn_implementation = usual


def padded(rows: Sequence[Row], padding: int, device: str) -> dict[str, torch.Tensor]:
    """Padded on the right, where it shifts no position."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return {"input_ids": ids.to(device), "attention_mask": mask.long().to(device)}


def _embedded(model: Any, pack: Sequence[Row]) -> torch.Tensor:
    ids = torch.tensor([[token for row in pack for token in row]], device=model.device)
    positions = position_ids(model, [index for row in pack for index in range(len(row))])
    hidden: torch.Tensor = model.embeddings(input_ids=ids, position_ids=positions)
    return hidden


@contextmanager
def _without_dropout(model: Any) -> Iterator[None]:
    """For what is to be remembered."""
    training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(training)


def _lower(model: Any, row: Row, count: int) -> torch.Tensor:
    with _without_dropout(model):
        hidden = _embedded(model, [row])
        for layer in layers_of(model)[:count]:
            hidden = layer(hidden, None)
    return hidden


def _whole(model: Any, row: Row) -> torch.Tensor:
    with _without_dropout(model):
        return encode_padded(model, [row])[0]


def _packs(rows: Sequence[Row]) -> Iterator[list[Row]]:
    pack: list[Row] = []
    for row in rows:
        if pack and sum(map(len, pack)) + len(row) > _PACK_TOKENS:
            yield pack
            pack = []
        pack.append(row)
    if pack:
        yield pack


def _by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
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

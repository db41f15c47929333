"""Next-token probabilities after a shared prefix, for each kind of generative architecture."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

import torch

from clues_eval.backends.kv_cache import KeysAndValues
from clues_eval.backends.passes import padded

# Full attention, positions taken from `position_ids`, and a 4D mask passed through untouched.
_TREE_ARCHITECTURES = {"gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3"}


class Path(NamedTuple):
    """One stem followed by some tokens, and how many of the last positions to read."""

    stem: int
    tokens: tuple[int, ...]
    read: int = 1


Read = Callable[[Sequence[Path]], list[torch.Tensor]]
"""For each path, (read, vocabulary) log-probabilities of the token that comes next."""


class Decoder(Protocol):
    def open(self, stems: Sequence[Sequence[int]]) -> AbstractContextManager[Read]:
        """A stem is the part of one prompt that follows the prefix."""


def decoder_for(model: Any, prefix: Sequence[int]) -> Decoder:
    config = model.config
    if config.is_encoder_decoder:
        return Seq2SeqDecoder(model, prefix)
    if config.model_type in _TREE_ARCHITECTURES and not getattr(config, "sliding_window", None):
        return TreeDecoder(model, prefix)
    return PlainDecoder(model, prefix)


class PlainDecoder:
    """A whole pass for each path. It suits any causal model, and defines the right result."""

    def __init__(self, model: Any, prefix: Sequence[int]) -> None:
        self.model, self.prefix = model, prefix

    @contextmanager
    def open(self, stems: Sequence[Sequence[int]]) -> Iterator[Read]:
        def read_one(path: Path) -> torch.Tensor:
            ids = torch.tensor([[*self.prefix, *stems[path.stem], *path.tokens]], device=self.model.device)
            return _log_probabilities(self.model(input_ids=ids, use_cache=False).logits[0, -path.read :])

        yield lambda paths: [read_one(path) for path in paths]


class TreeDecoder:
    """Encodes the prefix once. Stems and paths then form one unpadded sequence, under a mask that lets
    each token see only the prefix and its own ancestors. So questions about one context read it once.
    """

    def __init__(self, model: Any, prefix: Sequence[int]) -> None:
        self.model, self.prefix_length, self.memory = model, len(prefix), KeysAndValues()
        if prefix:
            with torch.inference_mode():
                self.memory.forward(model.base_model, 0, input_ids=torch.tensor([prefix], device=model.device))

    @contextmanager
    def open(self, stems: Sequence[Sequence[int]]) -> Iterator[Read]:
        tree = _Tree(stems)
        yield lambda paths: self._read(tree, paths)

    def _read(self, tree: "_Tree", paths: Sequence[Path]) -> list[torch.Tensor]:
        """The positions to read must be new: earlier ones keep their keys and values, not their logits."""
        done, device = len(tree.tokens), self.model.device
        wanted = [[node - done for node in tree.add(path)[-path.read :]] for path in paths]
        lines = tree.lines[done:]
        mask = torch.zeros(len(lines), self.prefix_length + len(tree.tokens), dtype=self.model.dtype)
        branches = mask[:, self.prefix_length :].fill_(torch.finfo(mask.dtype).min)
        for row, line in zip(branches, lines, strict=True):
            row[line] = 0
        rows = {node: row for row, node in enumerate(dict.fromkeys(node for some in wanted for node in some))}
        logits = self.memory.forward(
            self.model,
            self.prefix_length + done,
            input_ids=torch.tensor([tree.tokens[done:]], device=device),
            position_ids=torch.tensor([[self.prefix_length + len(line) - 1 for line in lines]], device=device),
            attention_mask=mask[None, None].to(device),
            logits_to_keep=torch.tensor(list(rows), device=device),
        ).logits[0]
        scores = _log_probabilities(logits)
        return [scores[[rows[node] for node in some]] for some in wanted]


class _Tree:
    def __init__(self, stems: Sequence[Sequence[int]]) -> None:
        self.stems = stems
        self.tokens: list[int] = []
        self.lines: list[list[int]] = []
        """For each node, the nodes from the root down to it."""
        self._children: dict[tuple[int | None, int, int | None], int] = {}

    def add(self, path: Path) -> list[int]:
        line: list[int] = []
        stem = self.stems[path.stem]
        for token in (*stem, *path.tokens):
            # Stems share how they begin, but not their last token: a position that is read has to be new.
            owner = path.stem if len(line) + 1 == len(stem) else None
            edge = (line[-1] if line else None), token, owner
            if edge not in self._children:
                self._children[edge] = len(self.tokens)
                self.tokens.append(token)
                self.lines.append([*line, self._children[edge]])
            line = self.lines[self._children[edge]]
        return line


class Seq2SeqDecoder:
    """The encoder reads in both directions, so the prefix has to be encoded again with each stem."""

    def __init__(self, model: Any, prefix: Sequence[int]) -> None:
        self.model, self.prefix = model, prefix

    @contextmanager
    def open(self, stems: Sequence[Sequence[int]]) -> Iterator[Read]:
        model, padding = self.model, self.model.config.pad_token_id
        inputs = padded([[*self.prefix, *stem] for stem in stems], padding, model.device)
        states = model.get_encoder()(**inputs)[0]
        start = model.generation_config.decoder_start_token_id

        def read(paths: Sequence[Path]) -> list[torch.Tensor]:
            owners = [path.stem for path in paths]
            logits = model(
                encoder_outputs=(states[owners],),
                attention_mask=inputs["attention_mask"][owners],
                decoder_input_ids=padded([[start, *path.tokens] for path in paths], padding, model.device)["input_ids"],
                use_cache=False,
            ).logits
            lengths = [len(path.tokens) + 1 for path in paths]
            return [_log_probabilities(row[n - p.read : n]) for row, n, p in zip(logits, lengths, paths, strict=True)]

        yield read


def _log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    return logits.float().log_softmax(-1).cpu()

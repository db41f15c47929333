"""From a batch of word vectors to one vector for each text. Padding changes no result."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence


class Network(nn.Module):
    """Pools word vectors into one vector for each text.

    `forward` takes (texts, words, width) with zeros for padding, and (texts, words) of which words are real.
    """

    width: int
    """The width of its output."""


class Convolutions(Network):
    """Convolutions over 3, 4 and 5 words, with max pooling (Kim 2014)."""

    def __init__(self, width: int, stacked: bool) -> None:
        super().__init__()
        sizes, filters = (3, 4, 5), 100
        self.stacked, self.width = stacked, filters * (1 if stacked else len(sizes))
        inputs = [width, *[filters if stacked else width] * (len(sizes) - 1)]
        self.layers = nn.ModuleList(
            nn.Conv1d(n, filters, size, padding=size // 2) for n, size in zip(inputs, sizes, strict=True)
        )
        self.dropout = nn.Dropout(0.5)

    def forward(self, vectors: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        maps = [vectors.transpose(1, 2)]
        for layer in self.layers:
            maps.append(layer(maps[-1 if self.stacked else 0])[..., : real.shape[1]].relu() * real[:, None])
        pooled: torch.Tensor = self.dropout(torch.cat(maps[-1:] if self.stacked else maps[1:], 1).amax(2))
        return pooled


class Recurrence(Network):
    """Two bidirectional LSTM layers and a dense one, in the sizes of Wei and Zou 2019."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = 20
        self.lower = nn.LSTM(width, 64, batch_first=True, bidirectional=True)
        self.upper = nn.LSTM(128, 32, batch_first=True, bidirectional=True)
        self.dropout, self.dense = nn.Dropout(0.5), nn.Linear(64, self.width)

    def forward(self, vectors: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        states, _ = self.lower(pack_padded_sequence(vectors, real.sum(1).cpu(), batch_first=True, enforce_sorted=False))
        _, (ends, _) = self.upper(states._replace(data=self.dropout(states.data)))
        dense: torch.Tensor = self.dense(self.dropout(torch.cat(list(ends), 1)))
        return dense.relu()


class SelfAttention(Network):
    """Two transformer layers, with mean pooling."""

    def __init__(self, width: int, max_words: int) -> None:
        super().__init__()
        self.width = 64
        self.project, self.positions = (
            nn.Linear(width, self.width),
            nn.Parameter(0.02 * torch.randn(max_words, self.width)),
        )
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(self.width, 4, 128, batch_first=True, norm_first=True) for _ in range(2)
        )

    def forward(self, vectors: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        states = self.project(vectors) + self.positions[: real.shape[1]]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=~real)
        mean: torch.Tensor = states.masked_fill(~real[..., None], 0).sum(1) / real.sum(1, keepdim=True)
        return mean

"""Decoding with a causal model: as a token tree where its attention allows, and else with transformers' own cache."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from clues_eval.backends import capabilities
from clues_eval.backends.batching import TokenBudget, pad
from clues_eval.backends.decoder import Continuation, Ids, NextTokens, Step, common_length, next_tokens, numbered
from clues_eval.backends.kv_cache import KVCache

# Attention spans the whole tree, so it is kept small; but generating takes a pass for each token of each tree.
_CPU_SCORED_TOKENS, _CPU_GENERATED_TOKENS, _GPU_TREE_TOKENS = 384, 1024, 4096
_CACHED_TO_NEW_TOKENS = 8  # a cached token takes memory but next to no time
_TRIAL_PREFIX, _TRIAL_PROMPTS = [5, 6, 7], [[8, 9, 10], [8, 11]]


class TreeDecoder:
    """Encodes the prefix once. A batch of prompts and continuations then forms one unpadded sequence, under a mask
    that lets each token see only the prefix and its own ancestors. So questions about one context read it once.
    """

    def __init__(self, model: Any, prefix: Ids, budget: TokenBudget) -> None:
        self.model, self.prefix_length, self.cache = model, len(prefix), KVCache()
        self.gpu_tokens = None if model.device.type == "cpu" else min(budget.tokens, _GPU_TREE_TOKENS)
        if prefix:
            ids, positions = torch.tensor([prefix], device=model.device), torch.arange(len(prefix), device=model.device)
            self.cache.forward(model, 0, positions, None, input_ids=ids, logits_to_keep=1)

    def plan(
        self, prompts: Sequence[Ids], continuations: Sequence[Sequence[Ids]] | None
    ) -> tuple[list[int], TokenBudget]:
        costs = [
            len(ids) - common_length(before, ids[:-1]) for before, ids in zip([[], *prompts], prompts, strict=False)
        ]
        if continuations is None:
            return costs, TokenBudget(self.gpu_tokens or _CPU_GENERATED_TOKENS)
        costs = [cost + sum(len(ids) - 1 for ids in some) for cost, some in zip(costs, continuations, strict=True)]
        return costs, TokenBudget(self.gpu_tokens or _CPU_SCORED_TOKENS)

    def start(self, prompts: Sequence[Ids]) -> Step:
        tree = _TokenTree(prompts)
        return lambda continuations: self._step(tree, continuations)

    def _step(self, tree: "_TokenTree", continuations: Sequence[Continuation]) -> NextTokens:
        done, device = len(tree.tokens), self.model.device
        nodes, rows = numbered([tree.add(one)[-one.num_outputs :] for one in continuations])
        output = self.cache.forward(
            self.model,
            self.prefix_length + done,
            torch.tensor(tree.depths[done:], device=device) + self.prefix_length,
            tree.ancestors(done),
            input_ids=torch.tensor([tree.tokens[done:]], device=device),
            logits_to_keep=torch.tensor(nodes, device=device) - done,
        )
        return next_tokens(output.logits[0], rows)


class _TokenTree:
    """A trie of prompts and their continuations. Nodes are numbered in the order in which they are added."""

    def __init__(self, prompts: Sequence[Ids]) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self._parents: list[int] = []
        self._children: dict[tuple[int, int, int | None], int] = {}
        self._ancestors = np.zeros((0, 0), dtype=bool)
        self._prompts, self._ends = prompts, dict[int, int]()

    def add(self, continuation: Continuation) -> list[int]:
        """Add a continuation, and return the nodes of its prompt's last token and of its own tokens."""
        number = continuation.prompt
        if number not in self._ends:
            node, (*shared, last) = -1, self._prompts[number]
            for token in shared:
                node = self._child(node, token)
            # The cache keeps no logits, so a position whose logits are wanted must not be an older prompt's.
            self._ends[number] = self._child(node, last, owner=number)
        nodes = [self._ends[number]]
        for token in continuation.ids:
            nodes.append(self._child(nodes[-1], token))
        return nodes

    def _child(self, parent: int, token: int, owner: int | None = None) -> int:
        node = self._children.setdefault((parent, token, owner), len(self.tokens))
        if node == len(self.tokens):
            self.tokens.append(token)
            self._parents.append(parent)
            self.depths.append(0 if parent < 0 else self.depths[parent] + 1)
        return node

    def ancestors(self, first: int) -> torch.Tensor:
        """For each node from `first` on, which nodes are itself or its ancestors."""
        size = len(self.tokens)
        if size > len(self._ancestors):
            self._ancestors = np.pad(self._ancestors, (0, size + 256 - len(self._ancestors)))
        for node in range(first, size):
            if self._parents[node] >= 0:
                self._ancestors[node] = self._ancestors[self._parents[node]]
            self._ancestors[node, node] = True
        return torch.from_numpy(self._ancestors[first:size, :size])


class PlainDecoder:
    """Runs padded batches through the model's plain `forward`, which every causal model allows."""

    def __init__(self, model: Any, prefix: Ids, budget: TokenBudget) -> None:
        self.model, self.prefix, self.budget = model, list(prefix), budget

    def plan(
        self, prompts: Sequence[Ids], continuations: Sequence[Sequence[Ids]] | None
    ) -> tuple[list[int], TokenBudget]:
        rows = [len({tuple(ids[:-1]) for ids in some}) for some in continuations] if continuations else None
        costs = [self._prefix_cost() + len(ids) for ids in prompts]
        return [cost * (rows[n] if rows else 1) for n, cost in enumerate(costs)], TokenBudget(self.budget.tokens)

    def _prefix_cost(self) -> int:
        return len(self.prefix)

    def start(self, prompts: Sequence[Ids]) -> Step:
        return lambda continuations: self._batched(prompts, continuations)

    def _batched(self, prompts: Sequence[Ids], continuations: Sequence[Continuation]) -> NextTokens:
        texts = [(*prompts[one.prompt], *one.ids) for one in continuations]
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        places, rows = numbered(
            [
                [(distinct[text], column) for column in range(len(text) - one.num_outputs, len(text))]
                for text, one in zip(texts, continuations, strict=True)
            ]
        )
        logits, remaining = [], list(distinct)
        size = max(self.budget.tokens // (self._prefix_cost() + max(map(len, texts))), 1)
        wanted = torch.tensor(places, device=self.model.device)
        for start in range(0, len(remaining), size):  # one prompt may have more candidates than fit a batch
            inside = (wanted[:, 0] >= start) & (wanted[:, 0] < start + size)
            batch = self._logits(remaining[start : start + size], int(wanted[inside, 1].min()))
            width = max(map(len, remaining[start : start + size]))
            logits.append((inside, batch[wanted[inside, 0] - start, wanted[inside, 1] - width]))
        gathered = logits[0][1].new_empty(len(places), logits[0][1].shape[1])
        for inside, values in logits:
            gathered[inside] = values
        return next_tokens(gathered, rows)

    def _logits(self, texts: Sequence[Ids], first_wanted: int) -> torch.Tensor:
        """The logits of at least the columns from `first_wanted` on. No token sees the padding on its right."""
        ids = pad([[*self.prefix, *text] for text in texts], 0, self.model.device)
        return self._forward(ids, max(map(len, texts)) - first_wanted, use_cache=False).logits  # type: ignore[no-any-return]

    def _forward(self, ids: torch.Tensor, last: int, **options: Any) -> Any:
        keep = {"logits_to_keep": last} if capabilities.accepts(self.model, "logits_to_keep") else {}
        return self.model(input_ids=ids, **keep, **options)


class CachedDecoder(PlainDecoder):
    """Encodes the prefix once, into transformers' own cache, and gives each row of a batch a copy of it."""

    def __init__(self, model: Any, prefix: Ids, budget: TokenBudget) -> None:
        super().__init__(model, prefix, budget)
        names = ("cache", "past_key_values", "cache_params")  # it differs by release and by architecture
        self.cache_name = next(name for name in names if capabilities.accepts(model, name))
        self.cache = self._extended(None, prefix)[0] if prefix else None

    def _prefix_cost(self) -> int:
        return len(self.prefix) // _CACHED_TO_NEW_TOKENS

    def _extended(self, cache: Any, ids: Ids) -> tuple[Any, torch.Tensor]:
        """Add tokens to a cache in place. Returns it, and the last token's logits."""
        output = self._forward(
            torch.tensor([ids], device=self.model.device), 1, use_cache=True, **{self.cache_name: cache}
        )
        return getattr(output, self.cache_name), output.logits[0, -1]

    def _logits(self, texts: Sequence[Ids], first_wanted: int) -> torch.Tensor:
        cache, ids = copy.deepcopy(self.cache), pad(texts, 0, self.model.device)
        if cache is not None:
            cache.reorder_cache(torch.zeros(len(texts), dtype=torch.long, device=ids.device))
        return self._forward(ids, ids.shape[1] - first_wanted, use_cache=True, **{self.cache_name: cache}).logits  # type: ignore[no-any-return]

    def start(self, prompts: Sequence[Ids]) -> Step:
        caches: dict[int, Any] = {}
        steps = 0

        def step(continuations: Sequence[Continuation]) -> NextTokens:
            nonlocal steps
            if (steps := steps + 1) == 1:
                return self._batched(prompts, continuations)
            # Padding inside a cache would shift sliding windows and recurrent states, so each prompt gets its own.
            logits = []
            for number, ids, _ in continuations:
                if number not in caches:
                    caches[number] = self._extended(copy.deepcopy(self.cache), [*prompts[number], *ids[:-1]])[0]
                caches[number], last = self._extended(caches[number], ids[-1:])
                logits.append(last)
            return next_tokens(torch.stack(logits), [[row] for row in range(len(logits))])

        return step


def fastest_decoder(model: Any) -> type[TreeDecoder | PlainDecoder]:
    """The first way of decoding that the model's config allows, and that gives its plain results in a trial."""
    simple = capabilities.attention_types(model.config) <= {"full_attention", "sliding_attention"}
    expected = _trial_results(PlainDecoder(model, _TRIAL_PREFIX, TokenBudget(64)))

    def works(kind: type[TreeDecoder | PlainDecoder]) -> bool:
        decoder = kind(model, _TRIAL_PREFIX, TokenBudget(64))
        if isinstance(decoder, TreeDecoder) and len(decoder.cache.layers) < len(
            capabilities.transformer_layers(model.base_model)
        ):
            return False  # some layers mix tokens by other means than the attention function
        return capabilities.agree(_trial_results(decoder), expected)

    kinds: list[type[TreeDecoder | PlainDecoder]] = [TreeDecoder, CachedDecoder] if simple else [CachedDecoder]
    return next((kind for kind in kinds if capabilities.attempt(lambda kind=kind: works(kind))), PlainDecoder)  # type: ignore[misc]


def _trial_results(decoder: TreeDecoder | PlainDecoder) -> torch.Tensor:
    step = decoder.start(_TRIAL_PROMPTS)
    steps = [step([Continuation(n, ids) for n in range(len(_TRIAL_PROMPTS))]) for ids in ((), (12,))]
    return torch.cat([log_probs[[row for (row,) in rows]] for log_probs, rows in steps])

"""Decoding with an encoder-decoder such as T5."""

from collections.abc import Sequence
from typing import Any

import torch

from clues_eval.backends.batching import TokenBudget, pad, padding_mask
from clues_eval.backends.decoder import Continuation, Ids, NextTokens, Step, next_tokens, numbered


class Seq2SeqDecoder:
    """Encodes the prefix again with each prompt, since the encoder reads in both directions."""

    def __init__(self, model: Any, prefix: Ids, budget: TokenBudget) -> None:
        self.model, self.prefix, self.budget = model, prefix, budget

    def plan(
        self, prompts: Sequence[Ids], continuations: Sequence[Sequence[Ids]] | None
    ) -> tuple[list[int], TokenBudget]:
        costs = [len(self.prefix) + len(ids) for ids in prompts]
        if continuations is not None:
            costs = [cost + sum(map(len, some)) for cost, some in zip(costs, continuations, strict=True)]
        return costs, TokenBudget(self.budget.tokens // 2)  # half is left for padding

    def start(self, prompts: Sequence[Ids]) -> Step:
        model, padding = self.model, self.model.config.pad_token_id
        sources = [[*self.prefix, *ids] for ids in prompts]
        mask = padding_mask(sources, model.device)
        states = model.get_encoder()(input_ids=pad(sources, padding, model.device), attention_mask=mask)[0]
        start = model.generation_config.decoder_start_token_id

        def step(continuations: Sequence[Continuation]) -> NextTokens:
            distinct = {key: row for row, key in enumerate(dict.fromkeys(one[:2] for one in continuations))}
            owners = [number for number, _ in distinct]
            logits = model(
                encoder_outputs=(states[owners],),
                attention_mask=mask[owners],
                decoder_input_ids=pad([[start, *ids] for _, ids in distinct], padding, model.device),
                use_cache=False,
            ).logits
            places, rows = numbered(
                [
                    [(distinct[number, ids], column) for column in range(len(ids) + 1 - count, len(ids) + 1)]
                    for number, ids, count in continuations
                ]
            )
            return next_tokens(logits[tuple(torch.tensor(places, device=logits.device).T)], rows)

        return step

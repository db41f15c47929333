"""The back end of a model under one of transformers' own task heads, which any tool can load."""

import copy
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers

from clues_eval.backends import training, tuning
from clues_eval.backends.batching import map_batches
from clues_eval.backends.checkpoint import Checkpoint, Head
from clues_eval.backends.hardware import attention_kernels
from clues_eval.backends.packing import Batch, encoder_input
from clues_eval.backends.pretrained import PretrainedModel
from clues_eval.backends.training import Recipe
from clues_eval.errors import InputError
from clues_eval.text.tokens import Window

T = TypeVar("T")


class TaskModel(PretrainedModel):
    """A `classifier`, a `tagger` or a `span` model. With `new_config`, it is a copy of a pretrained one, to train."""

    def __init__(
        self, checkpoint: Checkpoint, head: Head, max_length: int | None, new_config: Mapping[str, Any] | None = None
    ) -> None:
        self.task_head, self.new_config = head, new_config
        super().__init__(checkpoint, max_length=max_length)

    @property
    def _head(self) -> Head:
        return self.task_head

    def _load(self) -> Any:
        if self.new_config is None:
            return super()._load()
        if self.checkpoint.is_seq2seq:
            raise InputError(f"train takes an encoder or a decoder, and {self.checkpoint.name!r} is both")
        config = copy.deepcopy(self.checkpoint.config)
        config.update(self.new_config)
        text_config = config.get_text_config()
        if getattr(text_config, "pad_token_id", None) is None:  # a decoder finds a text's last token by it
            text_config.pad_token_id = self.tokenizer.pretrained.eos_token_id
        return self.checkpoint.model_to_train(self._head, config)

    def logits(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        """Each window's logits: (labels,) of a classifier, (tokens, tags) of a tagger, (tokens, 2) of a span model."""

        def forward(some: list[Window]) -> list[torch.Tensor]:
            batch = self._batch(some)
            output = self.model(**batch.arguments)
            if self._head == "span":
                return batch.split(torch.stack([output.start_logits, output.end_logits], -1).float().cpu())
            logits = output.logits.float().cpu()
            return list(logits) if self._head == "classifier" else batch.split(logits)

        with self._running():
            return map_batches(forward, windows, list(map(len, windows)), self._padded_budget())

    def middle_vectors(self, windows: Sequence[Window]) -> torch.Tensor:
        """The mean of each window's hidden states half way up, as (windows, width). They show its topic."""

        def means(some: list[Window]) -> list[torch.Tensor]:
            batch = self._batch(some)
            states = self.model(**batch.arguments, output_hidden_states=True).hidden_states
            return [one.float().mean(0).cpu() for one in batch.split(states[len(states) // 2])]

        with self._running():
            return torch.stack(map_batches(means, windows, list(map(len, windows)), self._padded_budget()))

    def _batch(self, windows: Sequence[Window]) -> Batch:
        return Batch(self.model, [encoder_input(self.tokenizer, window, "last") for window in windows])

    def fit(
        self,
        examples: Sequence[T],
        loss: Callable[[Sequence[T]], torch.Tensor],
        recipe: Recipe,
        seed: int,
        checkpoint_file: Path | None,
        layers: int | None = None,
    ) -> dict[str, Any]:
        """Train the head and the top `layers`, or else all but the token embeddings, which would slow each step."""
        body, embeddings = self.model.base_model, self.model.get_input_embeddings().weight
        head = torch.nn.ModuleList(part for part in self.model.children() if part is not body)
        tuned = torch.nn.ModuleList([head, self.layers[-layers:]]) if layers else self.model
        tuning.unfreeze(parameter for parameter in tuned.parameters() if parameter is not embeddings)
        if recipe.gradient_checkpointing:
            self._checkpoint_gradients()
        self.model.train()
        try:
            with attention_kernels():
                return training.train(body, head, examples, loss, recipe, seed, self.checkpoint, checkpoint_file)
        finally:
            self.model.eval()

    def save(self, folder: Path) -> None:
        """Write the config, the weights and the tokenizer, as transformers does."""
        transformers.logging.disable_progress_bar()
        self.model.save_pretrained(folder, state_dict=self._language_head() | self.model.state_dict())
        tokenizer = copy.deepcopy(self.tokenizer.pretrained)
        tokenizer.model_max_length = self.max_length
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.convert_ids_to_tokens(self.model.config.get_text_config().pad_token_id)
        tokenizer.save_pretrained(folder)
        for weights in folder.glob("*.safetensors"):  # safetensors lets only the owner read them, unlike a server
            shutil.copymode(folder / "config.json", weights)

    def _language_head(self) -> dict[str, torch.Tensor]:
        """The weights with which the pretrained model predicts words, so that a cloze or a prompt can still use it."""
        with suppress(InputError):  # it had no such head
            model = self.checkpoint.shared_model("masked" if self.checkpoint.is_masked else "generative")
            in_body = set(model.base_model.parameters())
            return {name: weights.detach() for name, weights in model.named_parameters() if weights not in in_body}
        return {}

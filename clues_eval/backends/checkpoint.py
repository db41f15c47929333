"""Which pretrained weights, and loading them once."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import hf_hub_download

from clues_eval.backends.hardware import Hardware, first_line
from clues_eval.backends.usage import record_model
from clues_eval.errors import InputError
from clues_eval.text.tokens import Tokenizer
from clues_eval.utils.files import file_digest

Head = Literal["none", "masked", "generative"]
_UNLIMITED = 10**6  # tokenizers write a huge number for "no limit known"


@dataclass(frozen=True)
class Checkpoint(Hardware):
    name: str
    revision: str
    """A commit on the hub, or a hash of a local folder's files."""

    @classmethod
    def resolve(cls, name: str, revision: str | None, device: str, dtype: str) -> "Checkpoint":
        record_model(name)
        hardware = Hardware.choose(device, dtype)
        commit = _folder_revision(Path(name)) if Path(name).is_dir() else _hub_revision(name, revision)
        return cls(hardware.device, hardware.dtype, name, commit)

    def identity(self) -> dict[str, str]:
        return {"model": self.name, "revision": self.revision, "dtype": self.dtype}

    @property
    def config(self) -> Any:
        return _small_part(self, "AutoConfig")

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(_small_part(self, "AutoTokenizer"), self.name)

    @property
    def window(self) -> int:
        """The most tokens that the model reads at once."""
        config = self.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None)
        if positions and "roberta" in config.model_type:
            positions -= 2  # its positions start after the padding index
        limits = [positions, _small_part(self, "AutoTokenizer").model_max_length]
        return min((int(limit) for limit in limits if limit and limit < _UNLIMITED), default=512)

    def frozen(self, head: Head) -> Any:
        """The shared, pristine weights. Nothing may train them."""
        return _weights(self, head, self.dtype)

    def trainable(self, head: Head) -> Any:
        """A copy in float32 that still shares the pristine weights: `release` those that are to change."""
        model = _weights(self, head, "float32")
        return copy.deepcopy(model, {id(p): torch.nn.Parameter(p.data, False) for p in model.parameters()})

    @property
    def is_masked(self) -> bool:
        return not self.config.is_encoder_decoder and self.tokenizer.pretrained.mask_token is not None


def release(module: torch.nn.Module) -> None:
    """Give its frozen parameters storage of their own, and let them be trained."""
    for parameter in module.parameters():
        if not parameter.requires_grad:
            parameter.data = parameter.data.clone()
            parameter.requires_grad_(True)


@lru_cache
def _hub_revision(name: str, revision: str | None) -> str:
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:
        raise InputError(
            f"the model {name!r} is not a folder, and could not be fetched from the hub: {first_line(error)}"
        ) from None


def _folder_revision(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return _content_hash(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files))


@lru_cache
def _content_hash(files: tuple[tuple[Path, int, int], ...]) -> str:
    total = hashlib.sha256()
    for path, _, _ in files:
        total.update(path.name.encode() + bytes.fromhex(file_digest(path)))
    return total.hexdigest()[:40]


@lru_cache(maxsize=8)
def _small_part(checkpoint: Checkpoint, loader: str) -> Any:
    with _loading(checkpoint):
        return getattr(transformers, loader).from_pretrained(checkpoint.name, revision=checkpoint.revision)


@lru_cache(maxsize=1)
def _weights(checkpoint: Checkpoint, head: Head, dtype: str) -> Any:
    generative = "AutoModelForSeq2SeqLM" if checkpoint.config.is_encoder_decoder else "AutoModelForCausalLM"
    loader = {"none": "AutoModel", "masked": "AutoModelForMaskedLM", "generative": generative}[head]
    # Loading may draw random numbers, and only a process's first cell loads.
    with _loading(checkpoint), torch.random.fork_rng(devices=[]):
        model, loading = getattr(transformers, loader).from_pretrained(
            checkpoint.name, revision=checkpoint.revision, dtype=getattr(torch, dtype), output_loading_info=True
        )
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        lacks = {"none": "encoder", "masked": "masked-word head", "generative": "language-model head"}[head]
        raise InputError(
            f"the model {checkpoint.name!r} has no {lacks}: {missing[0]} would be random. "
            "Choose a checkpoint that was saved with it."
        )
    return model.to(checkpoint.device).eval().requires_grad_(False)


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[None]:
    """Without the library's tables of unused weights, since missing ones are checked here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise InputError(f"could not load the model {checkpoint.name!r}: {first_line(error)}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)

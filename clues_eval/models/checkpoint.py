"""Which weights, on which device, in which precision; and loading them once."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import hf_hub_download

from clues_eval.errors import InputError
from clues_eval.models.tokens import Tokenizer

Head = Literal["none", "masked", "generative"]
_UNLIMITED = 10**6  # tokenizers write a huge number for "no limit known"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """A commit on the hub, or a hash of a local folder's files."""
    device: str
    dtype: str

    @classmethod
    def resolve(cls, name: str, revision: str | None, device: str, dtype: str) -> "Checkpoint":
        device = _best_device() if device == "auto" else _usable(device)
        if dtype == "auto":
            # On a CPU, bfloat16 is far slower without native support, and results would vary by machine.
            native = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
            dtype = "bfloat16" if native else "float32"
        commit = _folder_revision(Path(name)) if Path(name).is_dir() else _hub_revision(name, revision)
        return cls(name, commit, device, dtype)

    def identity(self) -> dict[str, str]:
        return {"model": self.name, "revision": self.revision, "dtype": self.dtype}

    def facts(self, model: torch.nn.Module) -> dict[str, Any]:
        return {
            "device": self.device,
            "dtype": self.dtype,
            "threads": torch.get_num_threads(),
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "trainable_parameters": sum(p.numel() for p in model.parameters() if p.requires_grad),
        }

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
        """A private copy in float32; `autocast` gives it the lower precision."""
        return copy.deepcopy(_weights(self, head, "float32")).requires_grad_(True)

    def autocast(self) -> AbstractContextManager[Any]:
        kind = torch.device(self.device).type
        return torch.autocast(kind, getattr(torch, self.dtype), enabled=self.dtype != "float32")


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _usable(device: str) -> str:
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # torch raises a different type for each back end
        raise InputError(f"the device {device!r} cannot be used here: {_first_line(error)}") from None
    return device


@lru_cache
def _hub_revision(name: str, revision: str | None) -> str:
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:
        raise InputError(
            f"the model {name!r} is not a folder, and could not be fetched from the hub: {_first_line(error)}"
        ) from None


def _folder_revision(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return _content_hash(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files))


@lru_cache
def _content_hash(files: tuple[tuple[Path, int, int], ...]) -> str:
    total = hashlib.sha256()
    for path, _, _ in files:
        with path.open("rb") as file:
            total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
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
        raise InputError(f"could not load the model {checkpoint.name!r}: {_first_line(error)}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]

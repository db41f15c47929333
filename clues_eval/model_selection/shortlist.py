"""The methods that `choose` tries."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from clues_eval import methods
from clues_eval.errors import InputError
from clues_eval.protocol import TaskInfo, takes

_SMALL_ENCODER = "distilbert/distilroberta-base"
_TINY_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Candidate(NamedTuple):
    method: str
    settings: Mapping[str, Any]
    reference: bool = False
    """Shown to be beaten, and never recommended."""

    @property
    def label(self) -> str:
        model = str(self.settings.get("model", "")).rpartition("/")[2]
        return f"{self.method} ({model})" if model else self.method


def shortlist(task: TaskInfo, names: Sequence[str] | None, settings: Mapping[str, Any]) -> list[Candidate]:
    """A setting goes to each method that has it."""
    defaults = _defaults(task)
    # A model that was named for the others may lack the masked-word head that `auto` needs.
    listed = [one for one in defaults if one.method != "auto" or task.labels or "model" not in settings]
    if names is not None:
        usual = {candidate.method: candidate.settings for candidate in defaults[::-1]}
        listed = [Candidate(name, usual.get(name, {})) for name in dict.fromkeys(names)]
    candidates, used = {}, set()
    for candidate in listed:
        factory = methods.find(candidate.method)
        own = {key: value for key, value in settings.items() if _accepts(factory, key)}
        by_settings = isinstance(getattr(factory, "kinds", None), property)
        if not takes(methods.build(candidate.method, own) if by_settings else factory, task.kind):
            raise InputError(f"{candidate.method} does not take a task of kind {task.kind}")
        used |= set(own)
        # The other defaults were chosen to go with the default model.
        candidate = candidate._replace(settings=own if "model" in own else {**candidate.settings, **own})
        candidates[candidate.label] = candidate
    if unused := sorted(set(settings) - used):
        raise InputError(f"none of the methods ({', '.join(candidates)}) has the setting {unused[0]!r}")
    if not candidates:
        raise InputError("--methods: the list is empty")
    return list(candidates.values())


def _accepts(factory: Any, key: str) -> bool:
    parameters = inspect.signature(factory).parameters if callable(factory) else {}
    return key in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def backbone_for(task: TaskInfo) -> dict[str, Any]:
    """The settings of `auto` that suit the task's language."""
    models = {"en": None, "zh": "google-bert/bert-base-chinese"}
    return {"model": model} if (model := models.get(task.language[:2], "FacebookAI/xlm-roberta-base")) else {}


def _defaults(task: TaskInfo) -> list[Candidate]:
    """Cheapest first, with models small enough to be fitted five times on two cores."""
    english = task.language.startswith("en")
    floor = Candidate("majority", {}, reference=True)
    masked = {"model": _SMALL_ENCODER if english else "google-bert/bert-base-multilingual-cased"}
    # A narrow model takes a higher rate.
    narrow = {"model": _TINY_ENCODER if english else _MULTILINGUAL, "learning_rate": 1e-4}
    # On labels it is tuned again for each fold, which is too slow at its usual size.
    auto = Candidate("auto", backbone_for(task) or ({"model": "FacebookAI/roberta-base"} if task.labels else {}))
    if task.labels:
        counting = [Candidate("naive-bayes", {}), Candidate("tfidf", {})]
        return [
            floor,
            *counting,
            Candidate("embed", {} if english else {"model": _MULTILINGUAL}),
            auto,
            Candidate("prompt-ft", masked),
        ]
    if task.kind == "ner":
        return [floor, Candidate("rules", {}), auto, Candidate("classic-ft", narrow)]
    untrained = [Candidate("prompt-ft", masked | {"epochs": 0})] if task.placeholder else []
    reader = [Candidate("icl", {"model": "google/flan-t5-small"})] if english else []
    return [floor, *reader, *untrained, auto, Candidate("classic-ft", narrow)]

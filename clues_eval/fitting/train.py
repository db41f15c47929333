"""Tuning a pretrained model on a labelled file, into a folder that any tool can load."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clues_eval.display.formats import Displayed
from clues_eval.display.table import Document, table_of, text
from clues_eval.fitting.fit import FilePath, FittedMethod, load_fitted, method_output
from clues_eval.methods import models
from clues_eval.methods.models import ByLanguage, language_of
from clues_eval.protocol import Kind, TaskInfo
from clues_eval.utils.progress import info

if TYPE_CHECKING:
    from clues_eval.fitting.calibration import HeldOutScore
    from clues_eval.methods.trained.method import Training
    from clues_eval.readers.formats.detection import Data

_FOLDS, _MOST_HELD_OUT = 5, 1000
_SMALL_FILE = 1000  # examples; below it, the held-out ones are worth a second training


@dataclass(repr=False)
class TrainResult(Displayed):
    """What `train` or `distill` wrote. It prints as the command's output.

    Attributes:
        folder: The Hugging Face folder.
        base_model: The model that was tuned.
        texts: The number of texts that it was tuned on.
        score: Its score on other texts. For a student, that is its agreement with the teacher.
        warning: Why the model should not be used as it is, or "".
    """

    folder: Path
    base_model: str
    texts: int
    score: "HeldOutScore"
    warning: str = ""

    def load(self) -> FittedMethod:
        """The model as a fitted method, which labels new rows."""
        return load_fitted(self.folder)

    @property
    def document(self) -> Document:
        """The folder, the model and its score."""
        title = f"Trained on {self.texts:,} texts"
        row = {"Folder": text(self.folder), "Base model": text(self.base_model), "Score": text(self.score)}
        data = {"format": 1, "folder": str(self.folder), "base_model": self.base_model, "texts": self.texts}
        whole = data | {"score": self.score._asdict(), "warning": self.warning}
        return Document(title, [table_of(title, [row])], whole, [data | self.score._asdict()], lead=self.warning)


def train(
    data: "Data | Sequence[Data]",
    kind: Kind,
    model: str | os.PathLike[str] | None = None,
    out: FilePath = "model",
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    force: bool = False,
    **options: Any,
) -> TrainResult:
    """Tune a pretrained model on labelled examples, as `clues-eval train` does. If it stops, the same call resumes.

    Args:
        data: The examples, as `fit` takes them.
        kind: `classification`, `pair`, `ner` or `mrc`.
        model: A hub name or a folder. The default suits the kind and the language.
        out: A new or empty folder.
        settings: `learning_rate`, `batch_size`, `epochs`, `layers`, `window`, `gradient_checkpointing`, `device`
            and `dtype`.
        seed: For everything random.
        force: Replace a model that was trained into `out`. Other files are never replaced.
        **options: The flags for reading a file, such as `text`, `label` and `multi_label`.

    Returns:
        The folder and the held-out score.

    Example:
        >>> train("reviews.csv", "classification", "distilbert/distilroberta-base", "reviews-model").load()
    """
    from clues_eval.fitting.calibration import calibrate, held_out_score
    from clues_eval.fitting.cross_validation import Folds, HeldOut
    from clues_eval.fitting.model_folder import Description, check_model_destination, unfinished_work, write_model
    from clues_eval.fitting.training_data import read_training_data, source_names
    from clues_eval.readers.options import file_options
    from clues_eval.suites.sampling import by_text

    folder = Path(out)
    check_model_destination(folder, force)
    with method_output():
        read = read_training_data(data, file_options(kind, **options))
        task, data_hash = read.task, read.content_hash()
        training = training_for(task, model, settings, models.TAGGERS if kind == "ner" else models.MASKED_MODELS)
        folds = Folds(read, max(_FOLDS, len(by_text(read.items, read.source)) // _MOST_HELD_OUT), seed)
        assigned = folds.assignment(0)
        held = [number for number, fold in enumerate(assigned) if fold == 0]
        examples = [item.example for item, fold in zip(folds.items, assigned, strict=True) if fold != 0]
        job = [training.identity(), task.to_json(), data_hash, seed]
        with unfinished_work(folder, job) as work:
            info(f"Training {training.model} on {folds.texts:,} texts.")
            tags = read.schema.tag_types
            tuned = training.fit(task, examples, seed, tag_types=tags, checkpoint_file=work / "held-out.pt")
            found = tuned.predict([folds.items[number].query for number in held])
            held_out = HeldOut(folds, [dict(zip(held, found, strict=True))], [assigned])
            score = held_out_score(held_out, read.metric)
            texts = folds.texts - score.texts
            # A passage or a premise may have many examples, whereas a tagger learns all of a text's types at once.
            if (folds.texts if task.kind == "ner" else len(folds.items)) < _SMALL_FILE:
                info("Training again, with the held-out texts too.")
                tuned = training.fit(task, read.examples, seed, tag_types=tags, checkpoint_file=work / "all.pt")
                texts = folds.texts
            calibration, names = calibrate(held_out), source_names(data)
            about = Description(task, read.schema, read.metric, score, calibration, names, data_hash, texts)
            write_model(tuned, about, folder)
    return TrainResult(folder, training.model, texts, score)


def training_for(
    task: TaskInfo, model: str | os.PathLike[str] | None, settings: Mapping[str, Any] | None, defaults: ByLanguage
) -> "Training":
    """The checked settings, with the default model for the task's language unless one is named."""
    from clues_eval.methods.trained.method import Training, check_trainable

    check_trainable(task)
    given: dict[str, Any] = dict(settings or {}) | ({} if model is None else {"model": os.fspath(model)})
    if "model" not in given:
        name, revision, _ = defaults.of(language_of(task))
        given = {"model": name, "revision": revision} | given
    return Training(**given)

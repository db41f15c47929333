"""The recipe by which `train` tunes a model, and the method `trained`, which runs such a model as it is."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from clues_eval.errors import InputError, listing
from clues_eval.methods.base import Count, WithModel
from clues_eval.methods.mentions import Affixes
from clues_eval.methods.models import language_of
from clues_eval.protocol import Example, Predictor, TaskInfo
from clues_eval.utils.progress import note
from clues_eval.utils.seeding import seeded

if TYPE_CHECKING:
    from clues_eval.backends.training import Recipe
    from clues_eval.methods.trained.heads import Layout, SoftLabels, TaskHead

NO_LABEL = "no label"
_BATCH_SIZE, _FEWEST_BATCHES = 16, 8
_FEWEST_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 250, 3, 20
_NARROW_WIDTH, _BASE_WIDTH = 384, 768
_MOST_CHARACTERS_KEPT = 4000  # a loss over all the windows of a longer text would hold gigabytes of activations
_SAMPLE = 2000  # the examples that show what the texts are like, and where spans end


class Trained(WithModel):
    """Runs a model that `train` or `distill` wrote, as it is. It learns nothing from the examples."""

    # As transformers' pipeline has it. In bfloat16 a few close answers would differ from the pipeline's.
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "float32"

    name: ClassVar[str] = "trained"

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.backends.task_model import TaskModel
        from clues_eval.methods.trained.heads import Layout, head_for

        checkpoint = self.checkpoint()
        layout = Layout.of(checkpoint.config, self.model)
        if layout.kind != task.kind:
            raise InputError(f"{self.model} was trained on a task of kind {layout.kind}, not {task.kind}")
        unknown = [name for name in task.labels or task.entity_types if name not in layout.classes]
        if unknown:
            raise InputError(f"{self.model} was not trained on {listing(unknown)}")
        head = head_for(task)
        return head(TaskModel(checkpoint, head.head, None), task, layout)


class Training(WithModel):
    """The settings of `train` and `distill`. One left as None follows from the model and the number of examples."""

    learning_rate: Annotated[float, Field(gt=0)] | None = None
    batch_size: Count | None = None
    epochs: Count | None = None
    layers: Count | None = None
    window: Annotated[int, Field(ge=16)] | None = None
    gradient_checkpointing: bool = False

    name: ClassVar[str] = "train"
    incidental: ClassVar[set[str]] = WithModel.incidental | {"gradient_checkpointing"}

    def fit(
        self,
        task: TaskInfo,
        train: Sequence[Example],
        seed: int,
        *,
        soft_labels: "SoftLabels | None" = None,
        tag_types: Mapping[str, str] | None = None,
        checkpoint_file: Path | None = None,
    ) -> "TaskHead[Any]":
        """Tune a copy of the model. `tag_types` gives each question's name in a tag, as `PER` in `B-PER`."""
        from clues_eval.backends.task_model import TaskModel
        from clues_eval.methods.trained.heads import head_for

        check_trainable(task)
        sample = train[:: len(train) // _SAMPLE + 1]
        layout, head = self._layout(task, train, sample), head_for(task)
        with seeded(seed):
            backend = TaskModel(self.checkpoint(), head.head, self.window, _config(task, layout, tag_types or {}))
            model = head(backend, task, layout)
            targets = model.targets(train, soft_labels or {})
            if not targets:
                raise InputError("no answer could be found in its text, so there is nothing to learn from")
            texts = len({example.query.context for example in train}) if task.kind == "ner" else len(train)
            if len(targets) < texts:
                note(f"{texts - len(targets):,} of {texts:,} examples are left out: their answer is not in their text.")
            is_long = any(len(example.query.context) > _MOST_CHARACTERS_KEPT for example in train)
            backend.fit(targets, model.loss, self._recipe(len(targets), is_long), seed, checkpoint_file, self.layers)
        model.finish(sample)
        return model

    def _recipe(self, examples: int, has_long_texts: bool) -> "Recipe":
        """A few epochs with warm-up and decay, and more on a small file (Mosbach et al. 2021)."""
        from clues_eval.backends.training import Recipe

        batch_size = self.batch_size or min(math.ceil(examples / _FEWEST_BATCHES), _BATCH_SIZE)
        epochs = math.ceil(_FEWEST_STEPS / math.ceil(examples / batch_size))
        width = self.checkpoint().hidden_size
        if width <= _NARROW_WIDTH:
            rate = 1e-4
        elif width <= _BASE_WIDTH:
            rate = 4e-5
        else:
            rate = 1e-5
        return Recipe(
            learning_rate=self.learning_rate or rate,
            batch_size=batch_size,
            epochs=self.epochs or min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS),
            warmup_steps=0,
            warmup_share=0.1,
            decay=True,
            stop_loss=0.0,
            gradient_checkpointing=self.gradient_checkpointing or has_long_texts,
        )

    def _layout(self, task: TaskInfo, train: Sequence[Example], sample: Sequence[Example]) -> "Layout":
        from clues_eval.methods.label_bias import classes_of
        from clues_eval.methods.trained.heads import Layout
        from clues_eval.methods.windows import window_size

        if not task.labels:
            has_spaces = language_of(task) not in ("zh", "ja", "th")
            return Layout(task.kind, list(task.entity_types), whole_words=has_spaces and not Affixes.of(sample))
        classes = classes_of(task) if task.max_answers == 1 else list(task.labels)
        # A model that has these labels already, as one of NLI may, keeps its head, so they take its order.
        known = [str(name).casefold() for _, name in sorted(self.checkpoint().config.id2label.items())]
        if sorted(known) == sorted(name.casefold() for name in classes):
            classes.sort(key=lambda name: known.index(name.casefold()))
        reads_question = len({example.query.question for example in train}) > 1
        return Layout(task.kind, classes, reads_question, window_size(sample))


def check_trainable(task: TaskInfo) -> None:
    """Refuse a task that none of transformers' heads can answer."""
    if task.kind == "mrc" and not task.labels and task.max_answers != 1:
        raise InputError("a standard reader gives one span, and these questions have several; use predict instead")


def _config(task: TaskInfo, layout: "Layout", tag_types: Mapping[str, str]) -> dict[str, Any]:
    """What the model's config gains."""
    problem = None
    if task.labels:
        names = [name or NO_LABEL for name in layout.classes]
        problem = "single_label_classification" if task.max_answers == 1 else "multi_label_classification"
    elif task.kind == "ner":
        types = [tag_types.get(question) or task.entity_types[question] for question in layout.classes]
        names = ["O", *(f"{place}-{name}" for name in types for place in "BI")]
    else:
        names = ["start", "end"]
    return {
        "id2label": dict(enumerate(names)),
        "label2id": {name: index for index, name in enumerate(names)},
        "problem_type": problem,
        "clues_eval": layout.to_json(),
    }

"""The YAML file that declares a task."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clues_eval import templates
from clues_eval.data.task import DEFAULT_TEMPLATE
from clues_eval.errors import InputError, unknown
from clues_eval.files import MAX_NESTING, check_format, read_text
from clues_eval.types import Kind, TaskInfo, Template

FORMAT = 1
MAX_SIZE = 2**20
# Task and template names become file names in a run.
NAME_PATTERN = r"^\w[\w.-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Text = Annotated[str, Field(pattern=r"\S")]


class _Template(BaseModel):
    model_config = ConfigDict(extra="forbid")
    cloze: str | None = None
    prompt: str | None = None


class _TaskFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    format: int = FORMAT
    kind: Kind
    description: str = ""
    question: Text | None = None
    language: str = "en"
    labels: list[Text] = []
    ordinal: bool = False
    allows_empty: bool | None = None
    max_answers: Literal["1", "any"] | None = None
    entity_types: dict[str, Text] = {}
    placeholder: Text | None = None
    templates: dict[Name, _Template] = {}
    label_words: dict[str, Text] = {}
    source: str = ""
    credit: str = ""


class _TextLoader(yaml.BaseLoader):
    """Reads every scalar as text, so that the labels `no`, `null` and `007` keep their spelling."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=mark)
        self.depth += 1
        try:
            if self.depth > MAX_NESTING:
                raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=self.get_mark())
            return super().compose_node(parent, index)
        finally:
            self.depth -= 1

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} occurs twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Writes a line break as \\n, which keeps a template on one line."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


class _Fault(Exception):
    def __init__(self, keys: tuple[Any, ...], cause: object) -> None:
        self.keys, self.cause = keys, cause


def read_task_file(path: Path, name: str) -> tuple[TaskInfo, str | None]:
    """The task, and the question of rows that have none. The name comes from the file's place."""
    text = read_text(path, MAX_SIZE)
    try:
        declared = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(declared, dict):
        raise InputError(f"{path}, line 1: a task file is a mapping with at least 'kind'")
    if str(version := declared.get("format", FORMAT)).isdecimal():
        check_format(int(version), path, "a task file", FORMAT)
    try:
        file = _validated(declared)
        return _task_info(name, file), file.question
    except _Fault as fault:
        place = ".".join(map(str, fault.keys))
        raise InputError(f"{path}, line {_line(text, fault.keys)}: {place}: {fault.cause}") from None


def task_file_text(info: TaskInfo, question: str | None) -> str:
    declared: dict[str, Any] = {
        "format": FORMAT,
        "kind": info.kind,
        "description": info.description,
        "question": question,
        "language": info.language,
        "labels": list(info.labels),
        "ordinal": info.ordinal or None,
        "allows_empty": info.allows_empty,
        "max_answers": info.max_answers or "any",
        "entity_types": dict(info.entity_types),
        "placeholder": info.placeholder,
        "label_words": dict(info.label_words),
        "templates": {
            template.name: {"cloze": template.cloze, "prompt": template.prompt} for template in info.templates
        },
    }
    given = {key: value for key, value in declared.items() if value or value is False}
    advice = "# Prompted methods read the description, question, templates and label words: improve them.\n"
    return advice + yaml.dump(given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _validated(declared: dict[str, Any]) -> _TaskFile:
    try:
        return _TaskFile.model_validate(declared)
    except ValidationError as errors:
        # A misspelt key also leaves a required one missing, and is the more useful to hear of.
        error = max(errors.errors(), key=lambda error: error["type"] == "extra_forbidden")
        keys = error["loc"]
        if error["type"] == "extra_forbidden":
            model = _TaskFile if len(keys) == 1 else _Template
            raise _Fault(keys, unknown("key", keys[-1], model.model_fields)) from None
        raise _Fault(keys, error["msg"]) from None


def _task_info(name: str, file: _TaskFile) -> TaskInfo:
    labelled = file.kind in ("classification", "pair")
    if labelled and (len(file.labels) < 2 or len(set(file.labels)) < len(file.labels)):
        raise _Fault(("labels",), f"a {file.kind} task needs two or more labels, all different")
    if file.labels and not labelled:
        raise _Fault(("labels",), f"a {file.kind} task is answered with spans, and has no labels")
    if stray := [label for label in file.label_words if label not in file.labels]:
        raise _Fault(("label_words", stray[0]), unknown("label", stray[0], file.labels))
    if len({file.label_words.get(label, label) for label in file.labels}) < len(file.labels):
        raise _Fault(("label_words",), "two labels share one word")
    if file.templates and next(iter(file.templates)) != DEFAULT_TEMPLATE:
        raise _Fault(("templates",), f"the first template must be named {DEFAULT_TEMPLATE!r}")
    many = file.kind == "ner" if file.max_answers is None else file.max_answers == "any"
    info = TaskInfo(
        name=name,
        **file.model_dump(
            exclude={"format", "question", "allows_empty", "max_answers", "templates", "source", "credit"}
        ),
        allows_empty=file.kind == "ner" if file.allows_empty is None else file.allows_empty,
        max_answers=None if many else 1,
        templates=tuple(Template(key, **forms.model_dump()) for key, forms in file.templates.items()),
    )
    for template in info.templates:
        for form in ("cloze", "prompt"):
            try:
                if (text := getattr(template, form)) is not None:
                    templates.validate(text, form, info)
            except InputError as error:
                raise _Fault(("templates", template.name, form), error) from None
    return info


def _line(text: str, keys: tuple[Any, ...]) -> int:
    """The line of the deepest of these nested keys that the file has."""
    node, line = yaml.compose(text, _TextLoader), 1
    for wanted in keys:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        for key, value in entries:
            if key.value == wanted:
                node, line = value, key.start_mark.line + 1
    return line

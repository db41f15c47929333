"""Checking and filling the templates of task files, which are plain text with named fields and no code."""

import re
from collections.abc import Sequence
from string import Formatter
from typing import Literal, NamedTuple

from clues_eval.errors import InputError
from clues_eval.protocol import Query, TaskInfo, Template

Form = Literal["cloze", "prompt"]
FIELDS = ("context", "question", "first", "second", "type", "mask")

_DEFAULTS: dict[Form, dict[str, str]] = {
    "cloze": {
        "classification": "{context} {question} {mask}.",
        "pair": "{first} {second} {question} {mask}.",
        "ner": "{context} The {type} named here is {mask}.",
        "mrc": "Question: {question} Answer: {mask}. Context: {context}",
        "gap": "{context} {question}",
    },
    "prompt": {
        "classification": "Text: {context}\nQuestion: {question}\nAnswer:",
        "pair": "Text 1: {first}\nText 2: {second}\nQuestion: {question}\nAnswer:",
        "ner": "Context: {context}\nQuestion: {question}\nAnswer:",
        "mrc": "Context: {context}\nQuestion: {question}\nAnswer:",
        "gap": "Context: {context}\nQuestion: {question}\nAnswer:",
    },
}


class PromptPiece(NamedTuple):
    """A part of a rendered prompt. `field` names the field that it fills, or is None for the template's own text."""

    text: str
    field: str | None = None


MASK = PromptPiece("", "mask")
"""Stands for the model's mask token among the parts of a cloze."""


def validate(template: str, form: Form, task: TaskInfo) -> None:
    """Raise `InputError` if a template lacks a field that its form needs, or has one that the task cannot fill."""
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        raise InputError(f"{error}; write a literal brace twice") from None
    fields = [name for _, name, _, _ in parts if name is not None]
    allowed = [name for name in FIELDS if task.kind == "pair" or name not in ("first", "second")]
    for _, name, spec, conversion in parts:
        if name is not None and (name not in allowed or spec or conversion):
            raise InputError(f"{{{name}}} is not a plain field; use {', '.join(allowed)}")
    if fields.count("context") != 1 and not {"first", "second"} <= set(fields):
        raise InputError("it must hold {context} once (or, in a pair task, {first} and {second})")
    if form == "cloze" and task.placeholder:
        if fields.count("question") != 1 or "mask" in fields:
            raise InputError("the question's gap is the mask, so it must hold {question} once and no {mask}")
    elif fields.count("mask") != (form == "cloze"):
        raise InputError("a cloze holds exactly one {mask}, and a prompt holds none")


def default_template(task: TaskInfo) -> Template:
    """Return the cloze and the prompt for a task whose file gives none."""
    shape = "gap" if task.placeholder else task.kind
    return Template("default", _DEFAULTS["cloze"][shape], _DEFAULTS["prompt"][shape])


def render(task: TaskInfo, query: Query, form: Form) -> list[PromptPiece]:
    """Fill the cell's template. Values are never parsed again, so braces in a context stay text."""
    declared = getattr(task.templates[0], form) if task.templates else None
    template = declared or getattr(default_template(task), form)
    values = {
        "context": query.context,
        "question": query.question,
        "first": query.segments[0],
        "second": query.segments[-1],
        "type": task.entity_types.get(query.question, query.question),
        "mask": "",
    }
    pieces = []
    for literal, name, _, _ in Formatter().parse(template):
        if literal:
            pieces.append(PromptPiece(literal))
        if name == "question" and form == "cloze" and task.placeholder:
            before, _, after = cloze_sentence(query.question, task.placeholder).partition(task.placeholder)
            pieces += [PromptPiece(before, name), MASK, PromptPiece(after, name)]
        elif name is not None:
            pieces.append(PromptPiece(values[name].strip(), name))
    return pieces


def normalize_cloze(pieces: Sequence[PromptPiece]) -> list[PromptPiece]:
    """Adjust case and punctuation where a text meets the template, as LM-BFF does.

    "It rains.? Yes, The" becomes "It rains? Yes, the".
    """
    normalized = list(pieces)
    for index, (text, name) in enumerate(pieces):
        if name not in ("context", "first", "second"):
            continue
        before = pieces[index - 1].text if index else ""
        after = "".join(piece.text for piece in pieces[index + 1 :])
        if before.endswith(", ") and re.match(r"(?!I\b)[A-Z](?![A-Z])", text):
            text = text[0].lower() + text[1:]
        if after.startswith(tuple("?,.。？，")):
            text = text.rstrip(" .!?,;。！？") or text
        elif re.match(r" [A-Z]", after) and text[-1:].isalnum():
            text += "."
        normalized[index] = PromptPiece(text, name)
    return normalized


def cloze_sentence(question: str, placeholder: str) -> str:
    """Return the sentence with the gap, without a frame such as `... "SENTENCE". What is @placeholder?`."""
    start, end = question.find('"') + 1, question.rfind('"')
    quoted = question[start:end] if start <= end else ""
    framed = 0 < quoted.count(placeholder) < question.count(placeholder)
    return quoted if framed else question

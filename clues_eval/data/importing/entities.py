"""Entities from tags or offsets, and tags from entities."""

from collections.abc import Mapping, Sequence
from typing import Any

from clues_eval.data.importing.queries import joined
from clues_eval.data.io.conll import TAG
from clues_eval.text.spans import occurrences

_USUAL_TYPES = {"per": "person", "org": "organization", "loc": "location", "misc": "miscellaneous"}


def type_name(tag_type: str) -> str:
    plain = tag_type.casefold()
    return _USUAL_TYPES.get(plain, plain.replace("_", " ").replace("-", " "))


def from_tags(tokens: Sequence[Any], tags: Sequence[Any]) -> list[tuple[str, str]]:
    """(type, text) of each entity, from IOB1, IOB2, BIOES or BILOU tags. Raises `TypeError`."""
    if len(tokens) != len(tags):
        raise TypeError(f"{len(tokens)} tokens have {len(tags)} tags")
    text, spans = joined(tokens)
    entities: list[tuple[str, int, int]] = []
    open_type = None
    for tag, (start, end) in zip(tags, spans, strict=True):
        match = TAG.fullmatch(str(tag).strip())
        if not match:
            raise TypeError(f"{tag!r} is not a tag such as O, B-PER or I-PER; name numbers with --label-names")
        prefix, kind = (match[1] or "O").upper(), match[2]
        if kind and prefix in "IEL" and kind.casefold() == open_type:
            entities[-1] = (*entities[-1][:2], end)
        elif kind:
            entities.append((kind, start, end))
        open_type = kind.casefold() if kind and prefix in "BI" else None
    return [(kind, text[start:end]) for kind, start, end in entities]


def from_offsets(text: str, entities: Sequence[Any]) -> list[tuple[str, str]]:
    """From `[start, end, type]` or `{"start", "end", "label"}`, as annotation tools export them."""
    found = []
    for entity in entities:
        parts = (
            [entity.get("start"), entity.get("end"), entity.get("label", entity.get("type"))]
            if isinstance(entity, dict)
            else entity
        )
        match parts:
            case [int(start), int(end), str(kind)] if 0 <= start < end <= len(text) and kind.strip():
                found.append((kind.strip(), text[start:end].strip()))
            case _:
                raise TypeError(f"the entity {entity!r:.60} is not a start, an end and a type within the text")
    return found


def to_tags(tokens: Sequence[Any], entities: Mapping[str, Sequence[str]]) -> list[str]:
    """IOB2 tags. Where predicted spans overlap, the longer one is kept."""
    text, spans = joined(tokens)
    tags = ["O"] * len(spans)
    for kind, name in sorted(((k, n) for k, some in entities.items() for n in some), key=lambda pair: -len(pair[1])):
        for start, end in occurrences(text, name):
            inside = [index for index, span in enumerate(spans) if span[0] < end and start < span[1]]
            if all(tags[index] == "O" for index in inside):
                for index in inside:
                    tags[index] = f"{'B' if index == inside[0] else 'I'}-{kind}"
    return tags

"""A labelled file as a task's declaration and its items. Every row that is left out is reported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clues_eval.data.items import Item
from clues_eval.data.task import unlocated
from clues_eval.data.task_file import read_task_file
from clues_eval.errors import InputError, listing
from clues_eval.importing import defaults, entities
from clues_eval.importing.answers import classes, spans, tagged
from clues_eval.importing.columns import Columns, choose_columns
from clues_eval.importing.queries import QueryReader
from clues_eval.importing.rows import Answered, Request, Row, report
from clues_eval.progress import note
from clues_eval.sheets.reading import open_sheet
from clues_eval.sheets.sheet import Reading, Record, Sheet, as_text
from clues_eval.types import Answer, Query, TaskInfo

MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class Labelled:
    info: TaskInfo
    question: str | None
    """The one that every item shares, if there is such."""
    files: Sequence[Sequence[Item]]
    columns: Columns
    tag_types: Mapping[str, str]
    """For NER, each question's type as the file spells it."""
    end_mark: str


def read_labelled(sources: Sequence[tuple[str, Reading]], name: str, request: Request) -> Labelled:
    """Several files, such as a pool and a test set, are read together so that they share their labels."""
    readers = [_open(source, reading, request) for source, reading in sources]
    mark = request.no_answer or (_end_mark(readers[0]) if request.kind == "mrc" else "")
    rows = [row for n, reader in enumerate(readers) for row in _rows(n, replace(reader, end_mark=mark))]
    source = readers[0].sheet.source
    language = request.language or defaults.language_of([row.query.context for row in rows])
    info, tag_types = TaskInfo(name, request.kind, language=language), {}
    if request.kind in ("classification", "pair"):
        info, answered = classes(info, rows, readers[0], request)
    elif request.kind == "ner" and not readers[0].columns.question:
        info, answered, tag_types = tagged(info, rows, readers, request)
    else:
        info, answered = spans(info, rows, mark)
    if not any(gold[0] for _, _, gold in answered):
        raise InputError(f"{source}: no row has an answer, so there is nothing to learn")
    question = defaults.default_question(info) if info.labels and not readers[0].columns.question else None
    found = Labelled(defaults.worded(info), question, [], readers[0].columns, tag_types, mark)
    reworded: Mapping[str, str] = {}
    if request.task_file:
        found, reworded = _declared(found, request.task_file)
    files = [_items(n, reader.sheet, answered, found, reworded) for n, reader in enumerate(readers)]
    return replace(found, files=files)


def _open(source: str, reading: Reading, request: Request) -> QueryReader:
    given = request.columns
    sheet = open_sheet(
        source,
        replace(reading, names=given.names()),
        entities=request.kind == "ner",
        labelled=True,
        tags=given.label,
    )
    if sheet.columns[:2] == ["tokens", "tags"] and (given.label or "").isdecimal():
        given = replace(given, label="tags")
    return QueryReader(sheet, request.kind, choose_columns(sheet, request.kind, given, labelled=True))


def _end_mark(reader: QueryReader) -> str:
    """A word that ends every context and is often the answer stands for "no answer"."""
    sample = reader.sheet.sample()
    answers = Counter(as_text(record.values.get(reader.columns.label or "")) for record in sample)
    [(answer, count)] = answers.most_common(1)
    contexts = {query.context for query in map(reader.query, sample) if query}
    if min(count, len(contexts)) < 2 or not answer or not all(text.endswith(answer) for text in contexts):
        return ""
    note(
        f"{reader.sheet.source}: guessed --no-answer {answer!r}, which ends every text, and took it off them."
    )
    return answer


def _rows(number: int, reader: QueryReader) -> list[Row]:
    sheet, rows, textless, headers = reader.sheet, [], [], []
    for record in sheet.records():
        if len(rows) == MAX_ROWS:
            raise sheet.error(record, f"a labelled file may hold {MAX_ROWS:,} rows")
        if all(
            as_text(record.values.get(name)).casefold() == name.casefold() for name in reader.columns.names()
        ):
            headers.append(record)
        elif query := reader.query(record):
            rows.append(Row(number, sheet, record, query, record.values.get(reader.columns.label or "")))
        else:
            textless.append(record)
    report(sheet, "left out, as a text is empty", textless)
    report(sheet, "left out, as it repeats the header", headers)
    if not rows:
        raise InputError(f"{sheet.source}: the file holds no examples")
    return rows


def _declared(found: Labelled, path: Path) -> tuple[Labelled, Mapping[str, str]]:
    """With the task file's wording in place of the defaults; and for NER, each question's new wording."""
    info, question = read_task_file(path, found.info.name)
    if info.kind != found.info.kind:
        raise InputError(f"{path}: it declares a task of kind {info.kind}, and --kind is {found.info.kind}")
    if stray := [label for label in found.info.labels if label not in info.labels]:
        raise InputError(f"{path}: its labels lack {listing(map(repr, stray))}, which the examples use")
    if found.info.allows_empty > info.allows_empty or (info.max_answers and not found.info.max_answers):
        raise InputError(
            f"{path}: the examples have empty or several answers; set allows_empty or max_answers: any"
        )
    asked = {entities.type_name(name): question for question, name in info.entity_types.items()}
    asked_now = {
        old: old if old in info.entity_types else asked.get(name)
        for old, name in found.info.entity_types.items()
    }
    if not info.entity_types:
        info, asked_now = replace(info, entity_types=found.info.entity_types), {}
    if lacking := [found.info.entity_types[old] for old, new in asked_now.items() if not new]:
        raise InputError(f"{path}: its entity_types lack {listing(lacking)}, which the examples use")
    reworded = {old: new for old, new in asked_now.items() if new}
    tag_types = {reworded.get(old, old): kind for old, kind in found.tag_types.items()}
    return replace(
        found, info=info, question=found.question and (question or found.question), tag_types=tag_types
    ), reworded


def _items(
    number: int, sheet: Sheet, answered: Answered, found: Labelled, reworded: Mapping[str, str]
) -> list[Item]:
    """Ids count the rows that were kept, so that a title or a blank line does not change them."""
    info, prefix = found.info, "test" if number else "row"
    kept: dict[Query, list[tuple[Record, tuple[Answer, ...]]]] = {}
    repeats, conflicts = [], []
    for row, query, gold in (entry for entry in answered if entry[0].file == number):
        question = found.question or reworded.get(query.question, query.question)
        earlier = kept.setdefault(
            replace(query, question=question, candidates=info.labels or query.candidates), []
        )
        if gold in [other for _, other in earlier]:
            repeats.append(row.record)
        elif earlier and info.kind == "mrc":  # another annotator's answer to the same question
            conflicts.append(row.record)
            earlier[0] = (
                earlier[0][0],
                tuple(sorted(dict.fromkeys([*earlier[0][1], *gold]), key=lambda a: not a)),
            )
        else:
            conflicts += [row.record] if earlier else []
            earlier.append((row.record, gold))
    report(sheet, "left out, as a repeat of an earlier one", repeats)
    taken_as = (
        "taken as an alternative answer to an earlier one"
        if info.kind == "mrc"
        else "kept, though an earlier one has the same text and another answer"
    )
    report(sheet, taken_as, conflicts)
    flat = [(record, query, gold) for query, some in kept.items() for record, gold in some]
    items = [Item(f"{prefix}-{index}", query, gold) for index, (_, query, gold) in enumerate(flat, start=1)]
    lost = {item.id for item in unlocated(items)}
    report(
        sheet,
        "kept, though the answer is not in the text",
        [r for (r, _, _), i in zip(flat, items, strict=True) if i.id in lost],
    )
    return items

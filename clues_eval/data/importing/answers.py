"""The answer column, read as classes, as tags or as spans."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from clues_eval.data.importing import defaults, entities, labels
from clues_eval.data.importing.options import FileOptions
from clues_eval.data.importing.queries import QueryReader
from clues_eval.data.importing.rows import Answered, LabelledRow, report_rows
from clues_eval.data.io.records import as_text
from clues_eval.data.items import PLACEHOLDER, gold_of
from clues_eval.errors import InputError, listing
from clues_eval.protocol import TaskInfo


def _names(options: FileOptions, reader: QueryReader, found: Sequence[str]) -> Mapping[str, str] | None:
    source, stored = reader.table.source, reader.table.label_names.get(reader.columns.label or "")
    if options.label_names:
        return labels.naming(source, found, labels.parse_label_names(options.label_names))
    return labels.naming(source, found, stored, first=0) if stored else None


def classes(
    info: TaskInfo, rows: Sequence[LabelledRow], reader: QueryReader, options: FileOptions
) -> tuple[TaskInfo, Answered]:
    source = reader.table.source
    cells, multi = labels.split_labels(source, [row.answer for row in rows], options.multi_label)
    if reader.table.label_names:
        cells = [[label for label in cell if label != "-1"] for cell in cells]  # how `datasets` hides a label
    written = [label for cell in cells for label in cell]
    names = _names(options, reader, list(dict.fromkeys(written)))
    spelt = labels.spellings(source, written, list(names or ()))
    if options.ordinal and not names and not labels.is_numeric(written):
        raise InputError(f"{source}: --ordinal needs the labels' order; list them with --label-names low,middle,high")
    names = names or {label: label for label in labels.in_order(list(spelt.values()))}
    answered: Answered = []
    unlabelled = []
    for row, cell in zip(rows, cells, strict=True):
        if stray := [label for label in cell if spelt[label] not in names]:
            raise row.table.error(row.record, f"the label {stray[0]!r} has no name among {listing(names)}")
        if len(cell) > 1 and not multi:
            raise row.table.error(row.record, f"{len(cell)} labels, in a task that takes one")
        # A blank cell is a row that nobody labelled; only an empty list says "none of them".
        if cell or (multi and row.answer in ([], "[]")):
            answered.append((row, row.query, (frozenset(names[spelt[label]] for label in cell),)))
        else:
            unlabelled.append(row)
    report_rows("left out, as the label is empty", unlabelled)
    counts = Counter(label for row, _, gold in answered if row.file == 0 for label in gold[0])
    if len(counts) < 2:
        raise InputError(
            f"{source}: it holds one class only ({listing(counts) or 'or none'}), and a task needs two or more"
        )
    if len(counts) > 10 and 5 * len(counts) > 4 * counts.total():
        raise InputError(
            f"{source}: nearly every row has a label of its own in {reader.columns.label!r}; is --label right?"
        )
    report_rows(
        "with a label that occurs only once",
        [row for row, _, gold in answered if any(counts[label] == 1 for label in gold[0])],
    )
    empty = any(not gold[0] for _, _, gold in answered)
    ordered = tuple(dict.fromkeys(names.values()))
    return replace(
        info, labels=ordered, ordinal=options.ordinal, allows_empty=empty, max_answers=None if multi else 1
    ), answered


def tagged(
    info: TaskInfo, rows: Sequence[LabelledRow], readers: Sequence[QueryReader], options: FileOptions
) -> tuple[TaskInfo, Answered, dict[str, str]]:
    numbers = {str(tag) for row in rows if isinstance(row.answer, list) for tag in row.answer if isinstance(tag, int)}
    names = (_names(options, readers[0], sorted(numbers)) if numbers else None) or {}
    found = []
    for row in rows:
        text, cell = row.record.values[readers[row.file].columns.text[0]], labels.as_list(row.answer)
        try:
            if not isinstance(cell, list) or any(isinstance(tag, str | int) for tag in cell):
                tags = [names.get(str(tag), tag) for tag in (cell if isinstance(cell, list) else as_text(cell).split())]
                found.append(entities.from_tags(text if isinstance(text, list) else str(text).split(), tags))
            else:
                found.append(entities.from_offsets(str(text), cell))
        except TypeError as error:
            raise row.table.error(row.record, error) from None
    spelt = labels.spellings(readers[0].table.source, [kind for some in found for kind, _ in some])
    types = {entities.type_name(kind): kind for kind in labels.in_order(list(spelt.values()))}
    questions = {defaults.entity_question(name): name for name in types}
    answered: Answered = [
        (row, replace(row.query, question=question), (frozenset(t for k, t in some if entities.type_name(k) == name),))
        for row, some in zip(rows, found, strict=True)
        for question, name in questions.items()
    ]
    tag_types = {question: types[name] for question, name in questions.items()}
    return replace(info, allows_empty=True, max_answers=None, entity_types=questions), answered, tag_types


def spans(info: TaskInfo, rows: Sequence[LabelledRow], no_answer: str) -> tuple[TaskInfo, Answered]:
    answered: Answered = []
    for row in rows:
        cell = labels.as_list(row.answer)
        if isinstance(cell, dict):  # SQuAD as `datasets` stores it: {"text": [...], "answer_start": [...]}
            texts = cell.get("text")
            cell = [{"text": text} for text in (texts if isinstance(texts, list) else [texts])]
        try:
            gold = gold_of(row.record.values | {"answer": cell if isinstance(cell, list) else [as_text(cell)]})
        except TypeError as error:
            raise row.table.error(row.record, error) from None
        tidy = [frozenset(as_text(span.strip().removesuffix(no_answer)) for span in some) - {""} for some in gold]
        answered.append((row, row.query, tuple(dict.fromkeys(tidy))))
    questions = dict.fromkeys(row.query.question for row in rows)
    if info.kind == "ner":
        return replace(info, allows_empty=True, max_answers=None, entity_types={q: q for q in questions}), answered
    answers = [answer for _, _, gold in answered for answer in gold]
    gap = PLACEHOLDER if all(PLACEHOLDER in row.query.question and row.query.candidates for row in rows) else None
    several = any(len(answer) > 1 for answer in answers)
    return replace(info, allows_empty=not all(answers), max_answers=None if several else 1, placeholder=gap), answered

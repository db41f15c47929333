"""A labelled file as a task's declaration and its items. Every row that is left out is reported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from clues_eval.data.importing import defaults, entities
from clues_eval.data.importing.answers import classes, spans, tagged
from clues_eval.data.importing.columns import Columns, choose_columns
from clues_eval.data.importing.options import FileOptions
from clues_eval.data.importing.queries import QueryReader
from clues_eval.data.importing.rows import Answered, LabelledRow, report, report_rows
from clues_eval.data.io.formats import Data, open_table
from clues_eval.data.io.records import as_text
from clues_eval.data.items import Item
from clues_eval.data.task import unlocated
from clues_eval.data.task_file import read_task_file
from clues_eval.errors import InputError, listing
from clues_eval.protocol import Kind, Query, TaskInfo
from clues_eval.utils.progress import note

MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class LabelledData:
    info: TaskInfo
    question: str | None
    """The one that every item shares, if there is such."""
    files: Sequence[Sequence[Item]]
    columns: Columns
    tag_types: Mapping[str, str]
    """For NER, each question's type as the file spells it."""
    end_mark: str
    source: str = ""
    """The first file's name, for messages."""
    credits: Mapping[str, str] = field(default_factory=dict)


class DataSource(NamedTuple):
    """One of the files that are read together."""

    data: Data
    id_prefix: str = "row"
    is_test: bool = False
    options: FileOptions | None = None
    """Its own format and columns, if they are unlike the other files'."""


def read_examples(data: Data, options: FileOptions) -> LabelledData:
    """Read one path, DataFrame or `datasets.Dataset` as labelled examples."""
    return read_labelled([DataSource(data)], options, "task")


def read_labelled(sources: Sequence[DataSource], options: FileOptions, name: str) -> LabelledData:
    """Read several files together, such as training sets and a test set, so that they share their labels."""
    readers = [_open(source.data, source.options or options) for source in sources]
    mark = options.no_answer or (_end_mark(readers[0]) if options.kind == "mrc" else "")
    rows = [row for n, reader in enumerate(readers) for row in _rows(n, replace(reader, end_mark=mark))]
    source = readers[0].table.source
    language = options.language or defaults.language_of([row.query.context for row in rows])
    info = TaskInfo(name, options.kind, language=language)
    tag_types: dict[str, str] = {}
    if options.kind in ("classification", "pair"):
        info, answered = classes(info, rows, readers[0], options)
    elif options.kind == "ner" and not readers[0].columns.question:
        info, answered, tag_types = tagged(info, rows, readers, options)
    else:
        info, answered = spans(info, rows, mark)
    if not any(gold[0] for _, _, gold in answered):
        raise InputError(f"{source}: no row has an answer, so there is nothing to learn")
    question = defaults.default_question(info) if info.labels and not readers[0].columns.question else None
    found = LabelledData(defaults.worded(info), question, [], readers[0].columns, tag_types, mark, source)
    if options.task_file:
        found, reworded = _declared(found, Path(options.task_file))
        answered = [(row, replace(q, question=reworded.get(q.question, q.question)), gold) for row, q, gold in answered]
    files = [_items(n, sources[n], reader, answered, found, options) for n, reader in enumerate(readers)]
    return replace(found, files=files)


def _open(data: Data, options: FileOptions) -> QueryReader:
    kind, given = options.kind, options.columns
    table = open_table(data, options.read_options, entities=kind == "ner", labelled=True, tags=given.label)
    if table.columns[:2] == ["tokens", "tags"] and (given.label or "").isdecimal():
        given = replace(given, label="tags")
    return QueryReader(table, kind, choose_columns(table, kind, given, labelled=True))


def _end_mark(reader: QueryReader) -> str:
    """A word that ends every context and is often the answer stands for "no answer"."""
    sample = reader.table.sample()
    answers = Counter(as_text(record.values.get(reader.columns.label or "")) for record in sample)
    [(answer, count)] = answers.most_common(1)
    contexts = {query.context for query in map(reader.query, sample) if query}
    if min(count, len(contexts)) < 2 or not answer or not all(text.endswith(answer) for text in contexts):
        return ""
    note(f"{reader.table.source}: guessed --no-answer {answer!r}, which ends every text, and took it off them.")
    return answer


def _rows(number: int, reader: QueryReader) -> list[LabelledRow]:
    rows: list[LabelledRow] = []
    table, textless, headers = reader.table, [], []
    for record in table.records():
        if len(rows) == MAX_ROWS:
            raise table.error(record, f"a labelled file may hold {MAX_ROWS:,} rows")
        if all(as_text(record.values.get(name)).casefold() == name.casefold() for name in reader.columns.names()):
            headers.append(record)
        elif query := reader.query(record):
            rows.append(LabelledRow(number, table, record, query, record.values.get(reader.columns.label or "")))
        else:
            textless.append(record)
    report(table, "left out, as a text is empty", textless)
    report(table, "left out, as it repeats the header", headers)
    if not rows:
        cause = f": every row has an empty text in {', '.join(reader.columns.text)}" if textless else ""
        raise InputError(f"{table.source}: the file holds no examples{cause}")
    return rows


def _declared(found: LabelledData, path: Path) -> tuple[LabelledData, Mapping[str, str]]:
    """With the task file's wording in place of the defaults; and for NER, each question's new wording."""
    info, question, credits, _ = read_task_file(path, found.info.name)
    if info.kind != found.info.kind:
        raise InputError(f"{path}: it declares a task of kind {info.kind}, and --kind is {found.info.kind}")
    if stray := [label for label in found.info.labels if label not in info.labels]:
        raise InputError(f"{path}: its labels lack {listing(map(repr, stray))}, which the examples use")
    if found.info.allows_empty > info.allows_empty or (info.max_answers and not found.info.max_answers):
        raise InputError(f"{path}: the examples have empty or several answers; set allows_empty or max_answers: any")
    asked = {entities.type_name(name): question for question, name in info.entity_types.items()}
    asked_now = {
        old: old if old in info.entity_types else asked.get(name) for old, name in found.info.entity_types.items()
    }
    if not info.entity_types:
        info, asked_now = replace(info, entity_types=found.info.entity_types), {}
    if lacking := [found.info.entity_types[old] for old, new in asked_now.items() if not new]:
        raise InputError(f"{path}: its entity_types lack {listing(lacking)}, which the examples use")
    reworded = {old: new for old, new in asked_now.items() if new}
    tag_types = {reworded.get(old, old): kind for old, kind in found.tag_types.items()}
    question = found.question and (question or found.question)
    return replace(found, info=info, question=question, tag_types=tag_types, credits=credits), reworded


def _items(
    number: int, source: DataSource, reader: QueryReader, answered: Answered, found: LabelledData, options: FileOptions
) -> list[Item]:
    """Ids count the rows that were kept, so that a title or a blank line does not change them."""
    own = [entry for entry in answered if entry[0].file == number]
    keep = source.is_test if options.keep_repeats is None else options.keep_repeats
    items = []
    lost = []
    for index, (row, query, gold) in enumerate(own if keep else _without_repeats(own, found.info.kind), start=1):
        asked = replace(
            query, question=found.question or query.question, candidates=found.info.labels or query.candidates
        )
        items.append(Item(f"{source.id_prefix}-{index}", asked, gold, {"parts": reader.parts(row.record)}))
        lost += [row] if unlocated(items[-1:]) else []
    report_rows("kept, though the answer is not in the text", lost)
    return items


def _without_repeats(answered: Answered, kind: Kind) -> Answered:
    kept: dict[Query, Answered] = {}
    repeats, conflicts = [], []
    for row, query, gold in answered:
        earlier = kept.setdefault(query, [])
        if any(gold == other for _, _, other in earlier):
            repeats.append(row)
            continue
        conflicts += [row] if earlier else []
        if earlier and kind == "mrc":  # another annotator's answer to the same question
            first, _, others = earlier.pop()
            row, gold = first, tuple(sorted(dict.fromkeys([*others, *gold]), key=lambda answer: not answer))
        earlier.append((row, query, gold))
    # A tagged sentence is a row for each type, and may repeat in one type and differ in another.
    differing = {row.record.place for row in conflicts}
    report_rows("left out, as a repeat", [row for row in repeats if row.record.place not in differing])
    fate = "taken as an alternative answer" if kind == "mrc" else "kept"
    report_rows(f"{fate}, though an earlier one has the same text and another answer", conflicts)
    return [entry for some in kept.values() for entry in some]

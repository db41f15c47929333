"""Splitting a text into words, for the methods that count or swap them."""

import logging
import re
import warnings
from functools import cache
from typing import Any

from clues_eval.protocol import TaskInfo
from clues_eval.text.spans import UNSPACED, Span

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s]")
_SEGMENTED = re.compile(rf"([\u4e00-\u9fff]+)|{_WORD.pattern}")


def is_segmented(task: TaskInfo) -> bool:
    """Say whether the task's texts need a word segmenter, as Chinese does."""
    return task.language.startswith("zh")


def word_spans(text: str, segmented: bool) -> list[Span]:
    """Return the offsets of the words and punctuation marks.

    In a script without spaces each character counts as a word, unless the text is Chinese and `segmented`.
    """
    spans = []
    for match in (_SEGMENTED if segmented else _WORD).finditer(text):
        parts = _segmenter().tokenize(match[0]) if match.lastindex else [(match[0], 0, len(match[0]))]
        spans += [(match.start() + start, match.start() + end) for _, start, end in parts]
    return spans


def words_of(text: str, segmented: bool) -> list[str]:
    """Return the words and punctuation marks of `word_spans`, case-folded."""
    text = text.casefold()
    return [text[start:end] for start, end in word_spans(text, True)] if segmented else _WORD.findall(text)


@cache
def _segmenter() -> Any:
    with warnings.catch_warnings(action="ignore"):
        import jieba

    jieba.setLogLevel(logging.ERROR)
    segmenter = jieba.Tokenizer()
    # Built afresh, since the library would load a cache from the shared temporary folder.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter

"""The YAML file of keywords and patterns, by label or entity type."""

import re
from pathlib import Path

from clues_eval.text.spans import Span, is_boundary
from clues_eval.utils.yaml_files import Declared, Fault, Text, read_yaml

FORMAT = 1


class Rule(Declared):
    keywords: list[Text] = []
    patterns: list[Text] = []

    def places(self, text: str) -> list[Span]:
        """A keyword matches whole words in any case. A pattern's place is its first group, if it has one."""
        literal = (
            match.span() for word in self.keywords for match in re.finditer(re.escape(word), text, re.IGNORECASE)
        )
        matches = (match for pattern in self.patterns for match in re.finditer(pattern, text))
        spans = [span for span in literal if all(is_boundary(text, edge) for edge in span)]
        spans += [match.span(min(match.re.groups, 1)) for match in matches]
        return [(start, end) for start, end in dict.fromkeys(spans) if start < end]


class _RuleFile(Declared):
    format: int = FORMAT
    rules: dict[str, Rule]


def read_rules(path: Path) -> dict[str, Rule]:
    return read_yaml(path, "a file of rules", FORMAT, _RuleFile, _checked)


def _checked(file: _RuleFile) -> dict[str, Rule]:
    for name, rule in file.rules.items():
        for index, pattern in enumerate(rule.patterns):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise Fault(("rules", name, "patterns", index), f"not a regular expression: {error}") from None
    return file.rules

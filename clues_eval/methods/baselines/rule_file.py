"""Read the YAML file of `rules`, which lists keywords and patterns for each label or entity type."""

import re
from pathlib import Path

from clues_eval.text.spans import Span, is_boundary
from clues_eval.utils.yaml_files import Declared, Fault, Text, read_yaml

FORMAT = 1


class Rule(Declared):
    """The keywords and regular expressions that indicate one label or entity type."""

    keywords: list[Text] = []
    patterns: list[Text] = []

    def find_spans(self, text: str) -> list[Span]:
        """Find the matches: keywords as whole words in any case, and patterns by their first group if they have one."""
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
    """Return the rule for each label or type. A faulty file raises `InputError` with its line."""
    return read_yaml(path, "a file of rules", FORMAT, _RuleFile, _check_patterns)


def _check_patterns(file: _RuleFile) -> dict[str, Rule]:
    for name, rule in file.rules.items():
        for index, pattern in enumerate(rule.patterns):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise Fault(("rules", name, "patterns", index), f"not a regular expression: {error}") from None
    return file.rules

"""A Griffe extension that shows the docstrings' examples as code."""

import re

import griffe


class DoctestExamples(griffe.Extension):
    """Griffe reads doctests only under "Examples:". Under "Example:", each `>>>` would become a nested quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", obj.docstring.value, flags=re.MULTILINE)

"""A document as LaTeX that compiles as it is. Each table can also be pasted into a paper."""

import re

from clues_eval.report.table import Document, Table, Value, one_line

_SPELLINGS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # after \\ or ! they would be read as syntax
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≈": r"$\approx$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "§": r"$\mathsection$",
}
# What pdfLaTeX's default fonts can set.
_SETTABLE = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčŁłŃńŐőŘřŚśŞşŠšŽž–—‘’“”]")


def to_latex(document: Document) -> str:
    body = "\n".join(map(_table, document.tables))
    foreign = sorted({character for character in body if character != "\n" and not _SETTABLE.match(character)})
    fallbacks = [rf"\DeclareUnicodeCharacter{{{ord(c):04X}}}{{{{[U+{ord(c):04X}]}}}}" for c in foreign]
    if fallbacks:
        comment = "% pdfLaTeX has no glyphs for these; XeLaTeX with a suitable font sets them as they are."
        fallbacks = [comment, r"\ifdefined\DeclareUnicodeCharacter", *fallbacks, r"\fi"]
    preamble = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx}",
        r"\usepackage[margin=2cm]{geometry}",
        *fallbacks,
    ]
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def _table(table: Table) -> str:
    if not table.rows:
        return f"{_escape(table.title)}: none.\n"
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{_escape(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_escape, table.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(map(_value, row.values)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    if table.notes:
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escape(' '.join(table.notes))}}}")
    return "\n".join([*lines, r"\end{table}", ""])


def _value(value: Value) -> str:
    text = re.sub("^-", "$-$", _escape(value.text)) if value.number is not None else _escape(value.text)
    text = rf"\textbf{{{text}}}" if value.strong else text
    if not value.detail:
        return text
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\[-2pt]{{\scriptsize {_escape(value.detail)}}}\end{{tabular}}"


def _escape(text: str) -> str:
    spelled = "".join(_SPELLINGS.get(character, character) for character in one_line(text))
    return re.sub("-(?=-)", "-{}", spelled)

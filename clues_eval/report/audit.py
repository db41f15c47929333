"""The findings of an audit, as a document."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from clues_eval.data.audit.findings import Finding
from clues_eval.report.table import Document, Value, table_of, text


def audit_report(found: Mapping[str, Sequence[Finding]], measured_by: str) -> Document:
    """Return a table for each task, with its warnings first."""
    tables = []
    for task, findings in found.items():
        ordered = sorted(findings, key=lambda finding: finding.level != "warning")
        rows = [
            {"Level": Value(f.level, strong=f.level == "warning"), "Check": text(f.check), "Finding": text(f.message)}
            for f in ordered
        ]
        tables.append(table_of(task, rows, [f"Lengths are {measured_by}."] if task == list(found)[-1] else []))
    records = [{"task": task, **asdict(finding)} for task, findings in found.items() for finding in findings]
    flat = [{key: record[key] for key in ("task", "check", "level", "count", "message")} for record in records]
    return Document("Audit", tables, {"format": 1, "lengths": measured_by, "findings": records}, flat)

"""`audit` and `choose`, as documents."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from clues_eval.report.board import interval_text
from clues_eval.report.table import Document, Value, number, table_of, text

if TYPE_CHECKING:
    from clues_eval.data.audit.findings import Finding
    from clues_eval.model_selection.choosing import Standing, Trial


def audit_report(found: Mapping[str, Sequence["Finding"]], measured_by: str) -> Document:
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


def choice_report(
    title: str, standings: Sequence["Standing"], tied: Sequence["Standing"], trials: Sequence["Trial"], command: str
) -> Document:
    records: list[dict[str, Any]] = [
        {
            "method": standing.trial.candidate.method,
            "label": standing.trial.candidate.label,
            "mean": standing.estimate.mean,
            **dict(zip(("low", "high"), standing.estimate.interval(), strict=True)),
            "p": standing.p,
            "verdict": "best" if standing is standings[0] else "cannot tell" if standing.tied else "worse",
            "seconds": standing.trial.cost,
            "repeats": len(standing.trial.scores),
            "failed_replies": standing.trial.failures,
        }
        for standing in standings
    ]
    rows = [
        {
            "Method": Value(record["label"], strong=standing is tied[0]),
            "S1": number(record["mean"]),
            "95% interval": Value(interval_text(record["low"], record["high"]), record["low"]),
            "Against the best": text(record["verdict"]),
            "Seconds a fold": number(record["seconds"], ".2f"),
            "Repeats": number(record["repeats"], "d"),
            "Failed replies": number(record["failed_replies"] or None, "d"),
        }
        for standing, record in zip(standings, records, strict=True)
    ]
    left_out = {trial.candidate.label: trial.problem for trial in trials if trial.problem}
    advice = _advice(standings, tied)
    data = {
        "format": 1,
        "methods": records,
        "left_out": left_out,
        "recommended": tied[0].trial.candidate.method,
        "cannot_tell": len(tied) > 1,
        "advice": " ".join(advice),
        "command": command,
    }
    notes = [*(f"{label} is left out: {problem}." for label, problem in left_out.items()), *advice]
    return Document(title, [table_of(title, rows, notes)], data, records)


def _advice(standings: Sequence["Standing"], tied: Sequence["Standing"]) -> list[str]:
    chosen, best = tied[0], max(tied, key=lambda standing: standing.estimate.mean)
    label = chosen.trial.candidate.label
    if len(tied) > 1:
        names = ", ".join(standing.trial.candidate.label for standing in tied)
        advice = [f"These examples cannot tell which is best of: {names}. Recommended: {label}, the cheapest."]
    else:
        advice = [f"Recommended: {label}."]
    if (gap := best.estimate.mean - chosen.estimate.mean) >= 5:
        advice.append(
            f"If cost is no concern, {best.trial.candidate.label} is the better bet: it scored {gap:.0f} points more."
        )
    if any(standing.tied for standing in standings if standing.trial.candidate.reference):
        advice.append("No method is shown to beat the majority answer. More labelled examples would help most.")
    return advice

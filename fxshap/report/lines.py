"""Audits as lines of a CSV file or a JSON list, made one at a time."""

import json
from collections.abc import Iterable, Iterator

from fxshap.audit import Audit
from fxshap.issues import NAMES
from fxshap.report import findings
from fxshap.report.records import csv_text, json_text, record
from fxshap.report.tally import Tally
from fxshap.values import Value, show


def features_csv(audit: Audit) -> str:
    """A line for each feature of one row."""
    columns, marks = findings.score_columns(audit), findings.marks(audit)
    ours = audit.exact_scores or audit.scores
    lines: list[list[Value]] = [["feature", "value", "status", *columns, "fraction", "issues"]]
    for name, value in audit.instance.items():
        numbers = [_rounded(scores[name]) for scores in columns.values()]
        fraction = show(ours[name]) if ours is not None and ours.exact else None
        issues = " ".join(marks.get(name, ()))
        lines.append([name, value, findings.status(audit, name), *numbers, fraction, issues])
    return csv_text(lines)


def rows_csv(audits: Iterable[Audit], tally: Tally) -> Iterator[str]:
    """A line for each row, which is added to the tally. An undecided issue is an empty cell."""
    header = ["row", "prediction", *NAMES, *(f"{issue} witnesses" for issue in NAMES)]
    header += ["relevant", "irrelevant", "undecided", "deviation"]
    yield csv_text([[*header, *(f"score of {name}" for name in tally.features)]])
    for row, audit in enumerate(audits):
        tally.add(audit)
        flags = audit.verdicts().values()
        sets: list[Iterable[str]] = [audit.issues.get(issue, ()) for issue in NAMES]
        sets += [audit.relevant, audit.irrelevant, audit.undecided]
        scores = (
            map(_rounded, audit.scores.values()) if audit.scores else [None] * len(tally.features)
        )
        names = map("; ".join, sets)
        yield csv_text([[row, audit.prediction, *flags, *names, audit.deviation, *scores]])


def rows_json(audits: Iterable[Audit], tally: Tally) -> Iterator[str]:
    """One document: each row, which is added to the tally, on a line; and then the summary."""
    yield '{"rows": ['
    for row, audit in enumerate(audits):
        tally.add(audit)
        yield (",\n" if row else "\n") + json.dumps({"row": row} | record(audit))
    yield f'\n],\n"summary": {json_text(tally.record())}}}\n'


def _rounded(score: Value) -> Value:
    return float(score) if abs(score) < 1e308 else score

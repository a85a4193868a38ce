"""Results as plain text, in which control characters are spelled out."""

from collections.abc import Container, Iterable, Sequence

from fxshap.audit import Audit
from fxshap.report import findings
from fxshap.values import Value, approximately, printable, show

FEATURES_SHOWN = 40


def table(
    header: Sequence[str], lines: Iterable[Sequence[Value]], right: Container[int] = ()
) -> str:
    """Aligned columns under a rule. Those whose numbers are in `right` align right."""
    rows = [[printable(show(cell)) for cell in line] for line in [header, *lines]]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if column in right else cell + gap

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def paragraph(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def audit_text(audit: Audit) -> str:
    return paragraphs(paragraph([f"Prediction: {show(audit.prediction)}"]), audit_body(audit))


def audit_body(audit: Audit) -> str:
    issues = [f"  {issue}  {sentence}" for issue, sentence in audit.sentences().items()]
    if audit.issues and audit.undecided_issues:
        issues.append(f"  Undecided: {', '.join(audit.undecided_issues)}")
    return paragraphs(
        _feature_table(audit),
        paragraph([findings.verdict(audit), *issues]),
        paragraph(findings.remarks(audit)),
    )


def _feature_table(audit: Audit) -> str:
    names, marks = findings.ranked(audit, FEATURES_SHOWN), findings.marks(audit)
    columns = {
        "feature": names,
        "value": [show(audit.instance[name]) for name in names],
        "status": [findings.status(audit, name) for name in names],
    }
    for heading, scores in findings.score_columns(audit).items():
        columns[heading] = [approximately(scores[name]) for name in names]
        fractions = [findings.short_fraction(scores[name]) for name in names]
        if heading == "SHAP" and any(fractions):
            columns["exactly"] = fractions
    numbers = range(3, len(columns))
    if marks:
        columns["issues"] = [" ".join(marks.get(name, ())) for name in names]
    text = table(list(columns), zip(*columns.values(), strict=True), numbers)
    if rest := len(audit.instance) - len(names):
        text += f"\nand {findings.counted(rest, 'more feature')}, with smaller scores"
    return text

"""Results as plain text, in which control characters are spelled out."""

from collections.abc import Container, Iterable, Sequence

from fxshap.audit import Audit
from fxshap.issues import MEANINGS, NAMES
from fxshap.report import findings
from fxshap.report.case import Answer, Case
from fxshap.report.tally import Tally
from fxshap.values import Value, approximately, printable, show

FEATURES_SHOWN = 40
ROWS_SHOWN = 10
_LONGEST_RULE = 98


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
    return paragraphs(prediction_text(audit.prediction), audit_body(audit))


def case_text(case: Case) -> str:
    audit = "" if case.audit is None else audit_body(case.audit)
    return paragraphs(prediction_text(case.prediction), *map(answer_text, case.answers), audit)


def prediction_text(prediction: Value) -> str:
    return printable(f"Prediction: {show(prediction)}")


def answer_text(answer: Answer) -> str:
    lines = [part for line in answer.lines for part in _rule_lines(line)]
    lines += [f"Undecided: {answer.undecided}."] if answer.undecided else []
    return paragraph([f"{answer.heading}:", *(f"  {line}" for line in lines)])


def _rule_lines(rule: str) -> list[str]:
    """A long rule gets a line for each condition."""
    if len(rule) <= _LONGEST_RULE:
        return [rule]
    first, *rest = findings.clauses(rule)
    return [first, *(f"  {part}" for part in rest)]


def audit_body(audit: Audit) -> str:
    sentences = audit.sentences()
    if gravest := findings.gravest(audit):
        del sentences[gravest]  # the verdict says it
    issues = [f"  {issue}  {sentence}" for issue, sentence in sentences.items()]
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


def tally_text(tally: Tally) -> str:
    rates: dict[str, Sequence[Value]] = {
        "issue": NAMES,
        "rows": [f"{tally.issues[issue]:,}" for issue in NAMES],
        "share": [tally.share(tally.issues[issue]) for issue in NAMES],
    }
    if tally.undecided:
        rates["undecided"] = [f"{tally.undecided[issue]:,}" for issue in NAMES]
    rates["meaning"] = list(MEANINGS.values())
    return paragraphs(
        paragraph([tally.verdict()]),
        table(list(rates), zip(*rates.values(), strict=True), range(1, len(rates) - 1)),
        _standings_table(tally),
        _gravest_table(tally),
        paragraph(tally.remarks()),
    )


def _standings_table(tally: Tally) -> str:
    standings = tally.standings()
    header = ["feature", "relevant", "wrongly scored (I1)", "wrongly top (I5)", "missed (I3)"]
    lines = [
        [one.name, *map(tally.share, (one.relevant, one.I1, one.I5, one.I3))]
        for one in standings[:FEATURES_SHOWN]
    ]
    rest = len(standings) - len(lines)
    more = f"\nand {findings.counted(rest, 'more feature')}" if rest else ""
    return table(header, lines, range(1, 5)) + more


def _gravest_table(tally: Tally) -> str:
    lines = [
        [row, audit.prediction, " ".join(audit.issues), audit.sentences()[issue]]
        for row, audit in tally.gravest(ROWS_SHOWN)
        if (issue := findings.gravest(audit))
    ]
    more = (
        f"\nand {findings.counted(rest, 'more row')}" if (rest := tally.misled - len(lines)) else ""
    )
    header = ["row", "prediction", "issues", "the gravest"]
    return table(header, lines, [0]) + more if lines else ""

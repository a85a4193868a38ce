"""What an audit found, in the words that the text, the page and the plots share."""

import re
from fractions import Fraction

from fxshap.audit import Audit
from fxshap.explanations import LONGEST_FRACTION
from fxshap.scores import Scores
from fxshap.values import Value, approximately, show

COLOURS = {
    "necessary": "#0072b2",
    "relevant": "#56b4e9",
    "irrelevant": "#d55e00",
    "undecided": "#999999",
}
"""By status, from the palette of Okabe and Ito, which colour-blind readers can tell apart."""

CELL_COLOURS = ("#56b4e9", "#ececec", "#999999", "#f0e442", "#d55e00", "#000000")
"""In the order of `tally.CELLS`."""

STATUSES = {
    "necessary": "in every explanation",
    "relevant": "in some explanation",
    "irrelevant": "in no explanation",
    "undecided": "not settled in time",
}

GRAVEST_FIRST = ("I5", "I4", "I2", "I3", "I6", "I1")


def status(audit: Audit, name: str) -> str:
    if audit.necessary is not None and name in audit.necessary:
        return "necessary"
    if name in audit.relevant:
        return "relevant"
    return "irrelevant" if name in audit.irrelevant else "undecided"


def marks(audit: Audit) -> dict[str, list[str]]:
    """The issues that each witness feature takes part in."""
    found: dict[str, list[str]] = {}
    for issue, witnesses in audit.issues.items():
        for name in witnesses:
            found.setdefault(name, []).append(issue)
    return found


def gravest(audit: Audit) -> str | None:
    return next((issue for issue in GRAVEST_FIRST if issue in audit.issues), None)


def verdict(audit: Audit) -> str:
    given = audit.scores is not None and audit.scores.method == "given"
    subject, s = ("The given scores", "") if given else ("SHAP", "s")
    if issue := gravest(audit):
        return f"{subject} mislead{s} here: {audit.sentences()[issue]} ({issue})."
    if audit.undecided_issues:
        return f"Undecided: no issue is proved, but {', '.join(audit.undecided_issues)} may occur."
    return f"{subject} agree{s} with the explanations here: none of the issues I1 to I6 occurs."


def score_columns(audit: Audit) -> dict[str, Scores]:
    """Every set of scores that the audit holds, by its heading."""
    every = audit.scores, audit.exact_scores, audit.nu_shap, audit.ffa
    return {scores.method: scores for scores in every if scores is not None}


def ranked(audit: Audit, most: int | None = None) -> list[str]:
    """Features by the size of their scores. A short list keeps a witness of each issue."""
    names, scores = list(audit.instance), audit.scores
    if scores is not None:
        names.sort(key=lambda name: -abs(scores[name]))
    if most is None or len(names) <= most:
        return names
    witnesses = [
        name
        for issue in GRAVEST_FIRST
        for name in audit.issues.get(issue, ())[: 1 if issue in ("I1", "I3") else 2]
    ]
    kept = set(list(dict.fromkeys([*witnesses, *names]))[:most])
    return [name for name in names if name in kept]


def remarks(audit: Audit) -> list[str]:
    """What the scores are, and how far to trust the comparison."""
    lines = [f"{name}: {describe(scores)}." for name, scores in score_columns(audit).items()]
    if audit.tolerance:
        lines.append(f"Scores within {audit.tolerance:.2g} of each other count as equal.")
    if audit.deviation is not None:
        lines.append(f"The given scores differ from ours by at most {audit.deviation:.3g}.")
    taus = [
        f"{tau:.2f} with {name}" for name, tau in audit.rank_agreement.items() if tau is not None
    ]
    if taus:
        lines.append(f"Rank agreement of the scores' sizes (Kendall's tau): {', '.join(taus)}.")
    return lines + [f"Undecided: {note}." for note in audit.notes]


def describe(scores: Scores) -> str:
    meanings = {
        "nuSHAP": "Shapley values of the game 'these features force the prediction'",
        "FFA": "share of the explanations that hold the feature",
    }
    text = scores.description
    if scores.method in meanings:
        text = text.replace(scores.method, meanings[scores.method])
    elif scores.method != "given":
        text += f", base value {approximately(scores.base)}"
    if worst := max((scores.error or {}).values(), default=0):
        if scores.confidence is None:
            return f"{text}, standard error up to {worst:.2g}"
        return f"{text}, within {worst:.2g} at {scores.confidence:.0%} confidence"
    return text


def short_fraction(number: Value) -> str:
    """A fraction that is short enough to read, or else nothing."""
    text = show(number) if isinstance(number, Fraction) and number.denominator > 1 else ""
    return text if len(text) <= LONGEST_FRACTION else ""


def clauses(rule: str) -> list[str]:
    """The places at which a long rule is best broken."""
    return re.split(" (?=(?:AND|THEN|TO GET) )", rule)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""One instance's scores, held against its relevant features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fxshap.displayed import Displayed
from fxshap.explanations import FeatureSet
from fxshap.issues import NAMES, find_issues, sentence
from fxshap.scores import Scores
from fxshap.values import Value


@dataclass(frozen=True)
class Audit(Displayed):
    """`issues` maps each issue that occurs to its witness features.

    After a time-out or a limit, `undecided` holds the features whose relevancy is open,
    `undecided_issues` the issues that may or may not occur, and `notes` the reasons. `scores` is
    `None` if they could not be computed.

    Scores that are not exact are judged within `tolerance`. For another tool's, `exact_scores` are
    ours and `deviation` is the largest difference from them.
    """

    instance: Mapping[str, Value]
    prediction: Value
    scores: Scores | None
    relevant: FeatureSet
    irrelevant: FeatureSet
    undecided: FeatureSet
    issues: dict[str, tuple[str, ...]]
    undecided_issues: tuple[str, ...]
    tolerance: float = 0
    notes: tuple[str, ...] = ()
    exact_scores: Scores | None = None
    necessary: FeatureSet | None = None
    nu_shap: Scores | None = None
    ffa: Scores | None = None

    @property
    def complete(self) -> bool:
        return not self.undecided and not self.undecided_issues

    @property
    def deviation(self) -> float | None:
        if self.scores is None or self.exact_scores is None:
            return None
        gaps = (abs(self.scores[name] - exact) for name, exact in self.exact_scores.items())
        return float(max(gaps, default=0))

    @property
    def rank_agreement(self) -> dict[str, float | None]:
        """Kendall's tau-b of the scores' sizes with nuSHAP and FFA; `None` if one is all ties."""
        if self.scores is None:
            return {}
        sizes = [abs(score) for score in self.scores.values()]
        others = [other for other in (self.nu_shap, self.ffa) if other is not None]
        return {other.method: kendall_tau(sizes, list(other.values())) for other in others}

    def verdicts(self) -> dict[str, bool | None]:
        """Whether each issue occurs, or `None` if that is undecided."""
        return {i: None if i in self.undecided_issues else i in self.issues for i in NAMES}

    def sentences(self) -> dict[str, str]:
        given = self.scores is not None and self.scores.method == "given"
        noun = "given score" if given else "SHAP score"
        return {issue: sentence(issue, names, noun) for issue, names in self.issues.items()}

    def __str__(self) -> str:
        from fxshap.report.text import audit_text

        return audit_text(self)


def judge(
    scores: Scores | None,
    relevant: list[int],
    irrelevant: list[int],
    undecided: list[int],
    tolerance: float,
) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
    """The issues that occur, and those that might, depending on what is undecided."""
    if scores is None:
        certain = {"I1", "I2", "I4", "I5", "I6"} if not irrelevant + undecided else set()
        return {}, tuple(issue for issue in NAMES if issue not in certain)
    names, values = list(scores), list(scores.values())
    found = find_issues(values, relevant, irrelevant, tolerance)
    possible: dict[str, Any] = {}
    if undecided:
        possible = find_issues(values, relevant + undecided, irrelevant + undecided, tolerance)
    issues = {issue: tuple(names[i] for i in witnesses) for issue, witnesses in found.items()}
    return issues, tuple(issue for issue in possible if issue not in found)


def kendall_tau(first: list[Any], second: list[Any]) -> float | None:
    """Tau-b of two lists of exact or float numbers."""
    a, b = (
        np.unique(np.array(values, object), return_inverse=True)[1] for values in (first, second)
    )
    agreement = untied_a = untied_b = 0
    for i in range(len(a)):
        signs_a, signs_b = np.sign(a[:i] - a[i]), np.sign(b[:i] - b[i])
        agreement += int(signs_a @ signs_b)
        untied_a += int(np.count_nonzero(signs_a))
        untied_b += int(np.count_nonzero(signs_b))
    return agreement / (untied_a * untied_b) ** 0.5 if untied_a and untied_b else None

"""The six issues of the paper's Table 4, decided from scores and relevancy."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

NAMES = ("I1", "I2", "I3", "I4", "I5", "I6")

MEANINGS = {
    "I1": "an irrelevant feature has a score other than zero",
    "I2": "an irrelevant feature outscores a relevant one",
    "I3": "a relevant feature scores zero",
    "I4": "an irrelevant feature has a score while a relevant one has none",
    "I5": "an irrelevant feature has the largest score",
    "I6": "an irrelevant feature and a relevant one have scores of the same sign",
}

Number = Fraction | float


def find_issues(
    scores: Sequence[Number],
    relevant: Sequence[int],
    irrelevant: Sequence[int],
    tolerance: Number = 0,
) -> dict[str, tuple[int, ...]]:
    """Each issue that occurs, with the positions of its witnesses.

    I1 and I3 list every feature concerned, I5 the one, and the others an irrelevant feature and
    then a relevant one. Within `tolerance`, a score is zero and two sizes are equal.
    """
    sizes: list[Any] = [abs(score) for score in scores]
    scored = sorted(
        (i for i in irrelevant if sizes[i] > tolerance), key=sizes.__getitem__, reverse=True
    )
    unscored = [i for i in relevant if sizes[i] <= tolerance]
    found: dict[str, tuple[int, ...]] = {}
    if scored:
        found["I1"] = tuple(sorted(scored))
    if scored and relevant:
        least = min(relevant, key=sizes.__getitem__)
        if sizes[scored[0]] - sizes[least] > tolerance:
            found["I2"] = scored[0], least
    if unscored:
        found["I3"] = tuple(unscored)
    if scored and unscored:
        found["I4"] = scored[0], unscored[0]
    if scored:
        top = scored[0]
        runner_up = max(sizes[:top] + sizes[top + 1 :], default=0)
        if sizes[top] - runner_up > tolerance:
            found["I5"] = (top,)
        by_sign = {scores[i] > 0: i for i in reversed(relevant) if sizes[i] > tolerance}
        for i in scored:
            if (scores[i] > 0) in by_sign:
                found["I6"] = i, by_sign[scores[i] > 0]
                break
    return found


def sentence(issue: str, witnesses: Sequence[str], scores: str = "SHAP score") -> str:
    """The issue in plain words, about its witness features."""
    first, last = witnesses[0], witnesses[-1]
    if issue in ("I1", "I3") and len(witnesses) > 1:
        more = f"{len(witnesses) - 5} more" if len(witnesses) > 6 else last
        names = f"{', '.join(witnesses[:-1][:5])} and {more}"
        if issue == "I1":
            return f"{names} have {scores}s other than zero, yet they are in no explanation"
        return f"{names} have {scores}s of zero, yet each is in an explanation"
    contrast = f"yet {first} is in no explanation and {last} is in one"
    return {
        "I1": f"{first} has a {scores} other than zero, yet it is in no explanation",
        "I2": f"{first} has a larger {scores} than {last} in size, {contrast}",
        "I3": f"{first} has a {scores} of zero, yet it is in an explanation",
        "I4": f"{first} has a {scores} other than zero and {last} has zero, {contrast}",
        "I5": f"{first} has the largest {scores}, yet it is in no explanation",
        "I6": f"{first} and {last} have {scores}s of the same sign, {contrast}",
    }[issue]

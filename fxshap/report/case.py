"""The questions asked about one prediction, and each answer as far as it was proved."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from fxshap.audit import Audit
from fxshap.errors import Undecided
from fxshap.explanations import Adversarial, AXp, CXp, Explanation
from fxshap.problem import Problem
from fxshap.values import Value, approximately, show

RANKED_FEATURES = 16
"""Up to this many features, a report has nuSHAP and FFA unless it is told otherwise."""

EXPLANATIONS_LISTED = 1000


@dataclass(frozen=True)
class Questions:
    order: Sequence[str] | None = None
    costs: Mapping[str, Any] | None = None
    smallest: bool = False
    widen: bool = False
    verify: bool = False
    holding: str | None = None
    every: bool = False
    limit: int = EXPLANATIONS_LISTED
    norm: Any = None
    fixed: Sequence[str] = ()
    epsilon: Any = None


@dataclass(frozen=True)
class Answer:
    """With a reason why it is `undecided`, the `value` is what had been proved, if anything."""

    key: str
    heading: str
    value: Any
    lines: list[str]
    undecided: str | None = None


@dataclass
class Case:
    instance: Mapping[str, Value]
    prediction: Value
    answers: list[Answer] = field(default_factory=list)
    audit: Audit | None = None

    @staticmethod
    def of(problem: Problem, audit: Audit | None = None) -> "Case":
        """The usual report: a rule, a counterexample and the audit."""
        found = list(answers(problem, Questions()))
        audit = full_audit(problem) if audit is None else _with_necessity(problem, audit)
        return Case(problem.instance, problem.prediction, found, audit)

    @property
    def complete(self) -> bool:
        audited = self.audit is None or (self.audit.complete and not self.audit.notes)
        return audited and not any(answer.undecided for answer in self.answers)

    def record(self) -> dict[str, Any]:
        fields = {"instance": self.instance, "prediction": self.prediction}
        fields |= {answer.key: answer.value for answer in self.answers}
        reasons = {answer.key: answer.undecided for answer in self.answers if answer.undecided}
        return fields | {"audit": self.audit, "complete": self.complete, "undecided": reasons}


def full_audit(
    problem: Problem, scores: Any = None, tolerance: Any = None, rankings: bool | None = None
) -> Audit:
    """An audit that tells necessary features from the other relevant ones."""
    if len(problem.space) <= RANKED_FEATURES if rankings is None else rankings:
        return problem.audit(scores, tolerance, rankings=True)
    return _with_necessity(problem, problem.audit(scores, tolerance))


def _with_necessity(problem: Problem, audit: Audit) -> Audit:
    try:
        return replace(audit, necessary=problem.necessary())
    except Undecided as error:
        return replace(audit, necessary=error.partial, notes=(*audit.notes, f"necessity: {error}"))


def answers(problem: Problem, asked: Questions) -> Iterator[Answer]:
    least = "cheapest " if asked.costs else "smallest " if asked.smallest else ""
    if least:
        find_axp, find_cxp, preference = problem.smallest_axp, problem.smallest_cxp, asked.costs
    else:
        find_axp, find_cxp, preference = problem.axp, problem.cxp, asked.order  # type: ignore[assignment]
    why = _answer("axp", f"Why ({least}AXp)", lambda: find_axp(preference))
    yield why
    if asked.widen and why.value is not None:
        yield _answer("widened", "Widened rule", lambda: problem.widen(why.value, asked.order))
    nothing = "No change of the features alters the prediction."
    change = _answer("cxp", f"What changes it ({least}CXp)", lambda: find_cxp(preference), nothing)
    yield change
    if asked.verify:
        found = [one.value for one in (why, change) if one.value is not None and one.value.minimal]
        yield _answer("verified", "Check by a second oracle", lambda: _verified(problem, found))
    if (name := asked.holding) is not None:
        nothing = f"There is none: {name} is irrelevant."
        yield _answer("axp_with", f"An AXp with {name}", lambda: problem.axp_with(name), nothing)
    if asked.every:
        yield _answer("axps", "All AXps", lambda: _listed(problem.axps(), asked.limit))
        yield _answer("cxps", "All CXps", lambda: _listed(problem.cxps(), asked.limit))
    if asked.norm is not None:
        yield _adversarial(problem, asked)


def _answer(key: str, heading: str, find: Callable[[], Any], nothing: str = "None.") -> Answer:
    try:
        value = find()
    except Undecided as error:
        proved = error.partial if isinstance(error.partial, Explanation | list) else None
        return Answer(key, heading, proved, _lines(proved), str(error))
    return Answer(key, heading, value, _lines(value) or [nothing])


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    if not isinstance(value, AXp | CXp):
        return []
    lines = [str(value)]
    if not value.minimal:
        lines.append("This holds, but some of its features may not be needed.")
    if value.lower_bound is not None:
        lines.append(f"The best so far; none has a size or cost below {show(value.lower_bound)}.")
    return lines


def _verified(problem: Problem, explanations: Sequence[Explanation]) -> list[str]:
    return [
        f"The {type(one).__name__} holds and is minimal."
        for one in explanations
        if problem.verify(one)
    ]


def _listed(explanations: Iterator[Explanation], limit: int) -> list[Explanation]:
    found = list(islice(explanations, limit + 1))
    if len(found) > limit:
        raise Undecided(f"there are more than {limit:,}; raise --limit to see them", found[:limit])
    return found


def _adversarial(problem: Problem, asked: Questions) -> Answer:
    answer = _answer(
        "adversarial",
        f"Closest adversarial example (norm {asked.norm})",
        lambda: problem.adversarial(asked.norm, asked.fixed, asked.epsilon),
        "There is none within these bounds.",
    )
    if not isinstance(found := answer.value, Adversarial):
        return answer
    instance = problem.instance
    changed = [name for name, value in found.point.items() if show(value) != show(instance[name])]
    change = CXp(
        changed,
        instance=instance,
        similar=problem.sample.similar,
        witness=found.point,
        outcome=found.outcome,
    )
    distance = f"Distance: {approximately(found.distance)}"
    if not found.attained:
        distance += f"; this point is at most {approximately(found.tolerance)} farther"
    return replace(answer, lines=[str(change), distance])

"""The paper's claims about Boolean classifiers, each beside what the general engines compute."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fxshap.experiments import small
from fxshap.explainer import explain
from fxshap.families import FAMILIES, proposition6, recipe
from fxshap.issues import NAMES
from fxshap.models.circuit import Circuit
from fxshap.paper.claim import Claim
from fxshap.problem import Problem

_LARGE = 100

# For each issue: its proposition, and what the proof says of the last features, the last first.
_PROOFS = {
    "I1": (1, ["irrelevant, score < 0"]),
    "I3": (2, ["relevant, score = 0"]),
    "I4": (3, ["irrelevant, score > 0", "relevant, score = 0"]),
    "I5": (4, ["irrelevant, score > 0"]),
    "I6": (5, ["irrelevant, score > 0", "relevant, score > 0"]),
}


def claims() -> Iterator[Claim]:
    yield from _conditioning()
    yield from _propositions()
    yield from _largest_score()
    yield from _negation()
    yield from _all_functions()


def _member(issue: str, n: int, seed: int | None = None) -> Problem:
    """With its side conditions checked."""
    constructor, functions, point = recipe(issue, n, seed)
    return constructor(*functions, point)


def _standing(problem: Problem, name: str) -> str:
    score = problem.shap()[name]
    relation = "<" if score < 0 else ">" if score > 0 else "="
    return f"{'relevant' if name in problem.relevant() else 'irrelevant'}, score {relation} 0"


def _gain(problem: Problem, name: str, fixed: list[str]) -> Fraction:
    return problem.expected([*fixed, name]) - problem.expected(fixed)


def _conditioning() -> Iterator[Claim]:
    problem, fixed = _member("I6", 8, seed=0), ["x1", "x7"]
    model, point = problem.model, problem.point[:-1]
    assert isinstance(model, Circuit)
    zero, one = (explain(model.condition({"x8": value}), point) for value in (0, 1))
    mean, gain = (zero.expected() + one.expected()), one.expected(fixed) - zero.expected(fixed)
    yield Claim("Equation 13", "E[kappa] is the mean of its halves", mean / 2, problem.expected())
    statement = "the last feature gains half their difference"
    yield Claim("Equation 14", statement, gain / 2, _gain(problem, "x8", fixed))


def _propositions() -> Iterator[Claim]:
    for issue, (number, standings) in _PROOFS.items():
        family, source = FAMILIES[issue], f"Proposition {number}"
        sizes = [n for n in (*range(13), _LARGE, _LARGE + 1) if family.has(n)]
        members = {n: _member(issue, n) for n in sizes}
        statement = f"members with {issue}, of {family.sizes} to 12 and near {_LARGE}"
        having = sum(issue in member.audit().issues for member in members.values())
        yield Claim(source, statement, len(sizes), having)
        for back, standing in enumerate(standings):
            found = {_standing(member, f"x{n - back}") for n, member in members.items()}
            statement = f"feature {'n - 1' if back else 'n'} in each of them"
            yield Claim(source, statement, standing, " or ".join(sorted(found)))


def _largest_score() -> Iterator[Claim]:
    m, fixed = 9, ["x2", "x3", "x4"]
    problem, free = _member("I5", m + 1), m - len(fixed)
    with_last, at = [*fixed, f"x{m + 1}"], f"m = {m}, |S| = {len(fixed)}"
    mean, gain = Fraction(free, 2**free), Fraction(free - 2, 2**free)
    yield Claim("Equation 26", f"E[kappa1 | S]; {at}", mean, problem.expected(with_last))
    yield Claim("Equation 27", f"gain of n; {at}", mean / 2, _gain(problem, with_last[-1], fixed))
    yield Claim("Equation 28", f"gain of j after n; {at}", gain, _gain(problem, "x1", with_last))
    yield Claim("Equation 29", f"gain of j before n; {at}", gain / 2, _gain(problem, "x1", fixed))
    for n in 4, 10, _LARGE:
        closed_form, score = Fraction(2**n - n - 1, n * 2**n), _member("I5", n).shap()[f"x{n}"]
        yield Claim("Equation 30", f"the score of feature n = {n}", closed_form, score)


def _negation() -> Iterator[Claim]:
    for issue, family in FAMILIES.items():
        member = _member(issue, family.least + 6, seed=0)
        before, after = (" ".join(p.audit().issues) for p in (member, proposition6(member)))
        yield Claim("Proposition 6", f"issues of a negated member for {issue}", before, after)


def _all_functions() -> Iterator[Claim]:
    """Every function is visited, since counting by symmetry would assume Proposition 6."""
    tables = np.arange(1, (1 << 16) - 1)
    flags, ones = small.issue_flags(4, tables), small.outputs(4, tables) == 1
    occurs = {issue: flags & 1 << bit > 0 for bit, issue in enumerate(NAMES)}
    for issue, found in occurs.items():
        statement = f"share of class 1 in all {issue} instances of n = 4"
        share = Fraction(int((found & ones).sum()), int(found.sum()))
        yield Claim("Proposition 6", statement, Fraction(1, 2), share)
    for issue in "I4", "I5":
        exceptions = int((occurs[issue] & ~occurs["I2"]).sum())
        yield Claim("Table 4", f"instances of n = 4 with {issue} and not I2", 0, exceptions)

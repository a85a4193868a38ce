"""The paper's claims about its regression models, beside what the general engines compute."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from fxshap.families import discontinuous, generate, lift, lipschitz, smooth, tabular
from fxshap.paper.claim import Claim
from fxshap.problem import Problem
from fxshap.values import show

_SETS = (), ("x1",), ("x2",), ("x1", "x2")
_QUARTER, _HALF = Fraction(1, 4), Fraction(1, 2)
_ALPHAS = Fraction(1), _QUARTER, Fraction(-2, 3)
_ONLY_X1 = [{"x1"}]


def claims() -> Iterator[Claim]:
    yield from _finite()
    yield from _lifted()
    yield from _discontinuous()
    yield from _lipschitz()
    yield from _smooth()


def _expected(problem: Problem) -> tuple[Fraction, ...]:
    return tuple(map(problem.expected, _SETS))


def _table1(alpha: Fraction) -> tuple[Any, ...]:
    return 1 - alpha, 1, 1 + alpha, 1


def _scores(problem: Problem) -> tuple[Fraction, ...]:
    return tuple(problem.shap().values())


def _explanations(source: str, at: str, problem: Problem) -> Iterator[Claim]:
    yield Claim(source, f"all AXps; {at}", _ONLY_X1, list(map(set, problem.axps())))
    yield Claim(source, f"all CXps; {at}", _ONLY_X1, list(map(set, problem.cxps())))


def _adversarial(source: str, at: str, problem: Problem) -> Iterator[Claim]:
    found = problem.adversarial(0)
    moved = found and {x for x, value in found.point.items() if value != problem.instance[x]}
    yield Claim(source, f"a closest AEx under norm 0 changes; {at}", {"x1"}, moved)
    yield Claim(source, f"an AEx with x1 fixed; {at}", False, bool(problem.adversarial(0, "x1")))


def _inverted(source: str, at: str, problem: Problem) -> Claim:
    scored = {name for name, score in problem.shap().items() if score}
    irrelevant = set(problem.instance) - problem.relevant()
    holds = bool(scored) and scored == irrelevant
    return Claim(source, f"just the irrelevant features have a score; {at}", True, holds)


def _finite() -> Iterator[Claim]:
    for alpha, outputs in (1, (-5, 1, 3)), (_QUARTER, (-_HALF, 1, 3 * _HALF)):
        yield Claim("Figure 1", f"outputs; alpha = {alpha}", outputs, tabular(alpha).model.classes)
    for alpha in _ALPHAS:
        problem, at = tabular(alpha), f"alpha = {show(alpha)}"
        yield Claim(
            "Table 1, Example 1", f"expected values; {at}", _table1(alpha), _expected(problem)
        )
        yield from _adversarial("Example 2", at, problem)
        yield from _explanations("Example 3", at, problem)
        sufficient = tuple(map(problem.is_weak_axp, _SETS))
        yield Claim("Table 2", f"weak AXps; {at}", (False, True, False, True), sufficient)
        contrastive = tuple(map(problem.is_weak_cxp, reversed(_SETS)))
        yield Claim("Table 2", f"weak CXps; {at}", (True, False, True, False), contrastive)
        yield Claim("Example 4", f"relevant; {at}", {"x1"}, set(problem.relevant()))
        nothing, first, second, both = _expected(problem)
        gains = first - nothing, both - second, second - nothing, both - first
        yield Claim("Table 3", f"gains; {at}", (alpha, -alpha, 2 * alpha, 0), gains)
        yield Claim("Table 3", f"scores; {at}", (0, alpha), _scores(problem))


def _lifted() -> Iterator[Claim]:
    member = generate("I4", 6)
    for name, domain in ("four values", 4), ("the reals from 0 to 1", (0, 1)):
        before, after = (" ".join(p.audit().issues) for p in (member, lift(member, domain)))
        yield Claim("Equations 13, 14", f"issues of an I4 member over {name}", before, after)


def _discontinuous() -> Iterator[Claim]:
    problem: Any = discontinuous()
    yield Claim("Example 5", "rho2 at (1, 1)", 1, problem.prediction)
    yield Claim("Example 5", "rho2 is continuous", False, problem.model.is_continuous())
    yield Claim("Table 5", "expected values of rho2", (_HALF, 1, 3 * _HALF, 1), _expected(problem))
    yield from _explanations("Example 6", "rho2", problem)
    yield from _adversarial("Example 6", "rho2", problem)
    yield Claim("Example 7", "scores of rho2", (0, _HALF), _scores(problem))
    yield _inverted("Proposition 7", "rho2", problem)


def _lipschitz() -> Iterator[Claim]:
    for alpha in _ALPHAS:
        problem: Any = lipschitz(alpha)
        at = f"rho3, alpha = {show(alpha)}"
        yield Claim("Example 8", f"continuous; {at}", True, problem.model.is_continuous())
        yield from _explanations("Example 9", at, problem)
        yield from _adversarial("Example 9", at, problem)
        yield Claim("Example 10", f"expected values; {at}", _table1(alpha), _expected(problem))
        yield Claim("Example 10", f"scores; {at}", (0, alpha), _scores(problem))
        yield _inverted("Proposition 8", at, problem)
        bounded = problem.model.lipschitz_constant(1).high < math.inf
        yield Claim("Proposition 10", f"has a Lipschitz constant; {at}", True, bounded)


def _smooth() -> Iterator[Claim]:
    for alpha, order in (_QUARTER, 1), (-_HALF, 2), (_QUARTER, 3), (_QUARTER, None):
        problem: Any = smooth(alpha, order)
        at = f"alpha = {show(alpha)}, order {order or 'inf'}"
        enough = problem.model.differentiability() >= (order or math.inf)
        yield Claim("Proposition 9", f"has that many derivatives; {at}", True, enough)
        yield Claim("Proposition 9", f"expected values; {at}", _table1(alpha), _expected(problem))
        yield _inverted("Proposition 9", at, problem)

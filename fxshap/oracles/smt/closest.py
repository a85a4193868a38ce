"""Closest dissimilar points, for any model with an SMT encoding.

Where all is linear, Z3 minimises, and a plain query proves that nothing is closer. A square is
bounded from below by its tangents, which are added until the bounds meet; for a piecewise model the
tangents at the exact projection on each convex part make them meet exactly. With curved pieces the
least distance is in general irrational, and bisection encloses it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Finite, Floats
from fxshap.encodings.smt import joined, real
from fxshap.errors import Undecided
from fxshap.geometry.polytope import Span
from fxshap.masks import members
from fxshap.models.piecewise import Piecewise
from fxshap.oracles.base import Closest, Proof
from fxshap.oracles.smt import Ranges, SmtOracle
from fxshap.space import Point
from fxshap.values import MISSING, Value, is_number, rational

TOLERANCE = Fraction(1, 10**9)
FLOAT_TOLERANCE = Fraction(1, 10**6)
"""Times the distance if that is above 1, for a trained model: its point must survive rounding."""

_BRACKET = Fraction(1, 10**12)
_SIMPLE_DENOMINATOR = 10**4
_MOST_TANGENTS = 200
_ANYWHERE: Ranges = {}


class Least(NamedTuple):
    """A lower bound on `Ruler.total`, and a point at most `tolerance` farther (0: attained)."""

    total: Fraction
    point: Point
    tolerance: Fraction


class Ruler:
    """The distance from the sample along some features, squared under the norm 2.

    A change to or from a label or a missing value counts as 1.
    """

    def __init__(self, oracle: SmtOracle, positions: Sequence[int], norm: float) -> None:
        self.encoding, self.own = oracle.shared.encoding, oracle.sample.point
        self.positions, self.norm, self.power = positions, norm, 2 if norm == 2 else 1
        self.exact = Fraction if self.encoding.model.trained else rational
        self.domains = self.encoding.space.domains
        self.reals = [
            i
            for i in positions
            if not isinstance(self.domains[i], Finite) and self.own[i] is not MISSING
        ]
        labels = any(not getattr(self.domains[i], "numeric", True) for i in positions)
        self.has_boxes = norm == math.inf and not labels  # as its balls
        listed = set(positions) - set(self.reals)
        self.parts = [self._listed(i) if i in listed else f"gap{i + 1}" for i in positions]
        self.objective = "size" if norm == math.inf else joined("+", self.parts)

    def gap(self, position: int, value: Value) -> Fraction:
        own = self.own[position]
        if is_number(own) and is_number(value):
            return abs(self.exact(value) - self.exact(own)) ** self.power
        return Fraction(value is not own and value != own)

    def total(self, point: Point) -> Fraction:
        gaps = [self.gap(position, point[position]) for position in self.positions]
        return max(gaps) if self.norm == math.inf else sum(gaps, Fraction(0))

    def _listed(self, position: int) -> str:
        domain, equals = self.domains[position], self.encoding.equals
        if not isinstance(domain, Finite):
            return f"(ite {equals(position, MISSING)} 0.0 1.0)"
        gaps = ((value, self.gap(position, value)) for value in deadline.checked(domain.values))
        return joined("+", (f"(ite {equals(position, v)} {real(g)} 0.0)" for v, g in gaps if g))

    def _step(self, position: int) -> str:
        return f"(- {self.encoding.symbols[position]} {real(self.own[position])})"

    def _above(self, position: int, *bounds: str) -> str:
        above = joined("and", (f"(>= gap{position + 1} {bound})" for bound in bounds))
        if isinstance(self.domains[position], Floats):
            return f"(ite {self.encoding.is_missing(position)} (>= gap{position + 1} 1.0) {above})"
        return above

    def links(self) -> str:
        """Linear terms that keep `objective` above the total or, for squares, above 0."""
        terms = [
            self._above(
                i, *([self._step(i), f"(- {self._step(i)})"] if self.power == 1 else ["0.0"])
            )
            for i in self.reals
        ]
        sizes = [f"(>= size {part})" for part in self.parts if self.norm == math.inf]
        return joined("and", terms + sizes)

    def tangents(self, point: Point) -> str:
        steps = {
            i: self.exact(point[i]) - self.exact(self.own[i])
            for i in self.reals
            if is_number(point[i])
        }
        return joined(
            "and",
            (
                self._above(i, f"(- (* {real(2 * step)} {self._step(i)}) {real(step * step)})")
                for i, step in steps.items()
            ),
        )

    def ball(self, relation: str, total: Fraction) -> str:
        """The total itself stands in this relation, with no further variable."""
        parts = dict(zip(self.positions, self.parts, strict=True))
        for position in self.reals:
            step = self._step(position)
            size = f"(ite (< {step} 0.0) (- {step}) {step})"
            parts[position] = size if self.power == 1 else f"(* {step} {step})"
        sums = parts.values() if self.norm == math.inf else [joined("+", parts.values())]
        return joined("and", (f"({relation} {one} {real(total)})" for one in sums))

    def root(self, total: Fraction) -> Fraction:
        """The distance, rounded down."""
        return total if self.power == 1 else Fraction(math.isqrt(int(total * 10**40)), 10**20)

    def farthest(self, total: Fraction, tolerance: Fraction, limit: Fraction | None) -> Fraction:
        """The greatest total within the tolerance of this one, and within the limit."""
        loose = (self.root(total) + tolerance) ** self.power
        return loose if limit is None else min(loose, limit)


def closest(oracle: SmtOracle, fixed: int, norm: float, radius: Fraction | None) -> Closest | None:
    ruler = Ruler(oracle, members(oracle.shared.model.space.everything & ~fixed), norm)
    try:
        found = oracle.least(fixed, ruler, None if radius is None else radius**ruler.power)
    except Undecided as error:
        if isinstance(best := error.partial, Least):
            error.partial = Closest(best.point, float(ruler.root(best.total)), best.tolerance)
        raise
    if found is None:
        return None
    result = Closest.of_power(found.point, found.total, ruler.power, found.tolerance)
    guessed = oracle.shared.curved and found.tolerance
    if guessed and Fraction(found.total).denominator > _SIMPLE_DENOMINATOR:
        return result._replace(distance=float(result.distance))
    return result


def least(
    oracle: SmtOracle,
    fixed: int,
    ruler: Ruler,
    limit: Fraction | None,
    ranges: Ranges = _ANYWHERE,
    also: Sequence[str] = (),
) -> Least | None:
    """`None` if no dissimilar point in the `ranges`, and with `also` true, is within the limit."""
    if oracle.shared.curved:
        return Balls(oracle, fixed, ruler, ranges, also).bisected(limit)
    if ruler.power == 2 and ruler.reals and isinstance(oracle.shared.model, Piecewise):
        from fxshap.oracles.piecewise.projection import by_projection

        return by_projection(oracle, fixed, ruler, limit)
    return _by_minimising(oracle, fixed, ruler, [*also, *oracle.range_terms(ranges)], limit)


def _by_minimising(
    oracle: SmtOracle, fixed: int, ruler: Ruler, also: list[str], limit: Fraction | None
) -> Least | None:
    def within(relation: str, total: Fraction) -> Point | None:
        answer = oracle.check(fixed, [*terms, f"({relation} {ruler.objective} {real(total)})"])
        return None if isinstance(answer, Proof) else answer.point()

    terms, trained, rounds = [*also, ruler.links()], oracle.shared.model.trained, 0
    while rounds < _MOST_TANGENTS:
        found = oracle.shared.minimise(
            [*oracle.terms(fixed), *terms], ruler.objective, oracle.sample
        )
        if found is None:
            return None
        total, point = found
        if ruler.reals and within("<", total):  # Z3's optimiser is not trusted on strict sides
            terms.append(f"(< {ruler.objective} {real(total)})")
            continue
        if limit is not None and total > limit:
            return None
        if ruler.total(point) == total and not (ruler.reals and trained):
            if oracle.replays(point):
                return Least(total, point, Fraction(0))
            continue
        tolerance = FLOAT_TOLERANCE * max(Fraction(1), ruler.root(total)) if trained else TOLERANCE
        near = None if trained and total != limit else within("<=", total)
        if near is None and total == limit:
            return None
        near = near or within("<=", (total + ruler.farthest(total, tolerance, limit)) / 2)
        if near is not None and ruler.total(near) <= ruler.farthest(total, tolerance, limit):
            return Least(total, near, tolerance * (ruler.total(near) > total))
        terms += [ruler.tangents(near)] if near and ruler.power == 2 else []
        rounds += 1
    raise Undecided("the bounds on the least distance did not meet; try the norm 1 or inf")


@dataclass
class Balls:
    """Asking for a dissimilar point within a total, where some piece is curved."""

    oracle: SmtOracle
    fixed: int
    ruler: Ruler
    ranges: Ranges
    also: Sequence[str]

    def within(self, total: Fraction | None, closed: bool = True) -> Point | None:
        """Where the ball is a box, the oracle's own search can take it, and algebra need not."""
        ruler, box, terms = self.ruler, dict(self.ranges), list(self.also)
        if total is not None and not ruler.has_boxes:
            terms.append(ruler.ball("<=" if closed else "<", total))
        for i in ruler.positions if total is not None and ruler.has_boxes else ():
            centre, radius = mpq(rational(ruler.own[i])), mpq(total)
            span = Span((centre - radius, not closed), (centre + radius, closed))
            other = box.get(i, span)
            box[i] = Span(max(span.low, other.low), min(span.high, other.high))
        answer = self.oracle.check_within(self.fixed, box, terms)
        return None if isinstance(answer, Proof) else answer.point()

    def bisected(self, limit: Fraction | None) -> Least | None:
        if (best := self.within(limit)) is None:
            return None
        ruler, low = self.ruler, Fraction(0)
        try:
            while (width := ruler.root(ruler.total(best)) - low) > _BRACKET:
                middle = _simplest(low + width * 2 / 5, low + width * 3 / 5)
                found = self.within(middle**ruler.power)
                if found and ruler.root(ruler.total(found)) > low + width * 4 / 5:
                    raise Undecided("rounding took the solver's point out of the radius")
                best, low = (found, low) if found else (best, middle)
            if not self.within(high := ruler.total(best), closed=False):
                return Least(high, best, Fraction(0))
            return self.made_exact(Least(low**ruler.power, best, TOLERANCE))
        except Undecided as error:
            error.partial = Least(low**ruler.power, best, ruler.root(ruler.total(best)) - low)
            raise

    def made_exact(self, near: Least) -> Least:
        """With the least total itself, if that is a simple fraction."""
        guess = _simplest(near.total, self.ruler.total(near.point))
        if guess.denominator > _SIMPLE_DENOMINATOR or self.within(guess, closed=False):
            return near
        found = self.within(guess)
        return Least(guess, found or near.point, TOLERANCE * (found is None))


def _simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction of least denominator in a range that is not negative, by continued fractions."""
    wholes = []
    while math.ceil(low) > high:
        wholes.append(math.floor(low))
        low, high = 1 / (high - wholes[-1]), 1 / (low - wholes[-1])
    result = Fraction(math.ceil(low))
    for whole in reversed(wholes):
        result = whole + 1 / result
    return result

"""Closest points of curved pieces under the norms 1 and 2, by Lagrangian branch and bound.

On a convex part, a point is dissimilar where a polynomial, its excess, is positive. For any price,
the least of distance - price * excess bounds the distance to such points from below, and `peak`
finds it. The price is tuned between a point on either side. Where those two do not come together,
the part is cut between them. The part with the lowest bound goes first.
"""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any, NamedTuple

from gmpy2 import mpfr, mpq

from fxshap import deadline
from fxshap.errors import Undecided
from fxshap.geometry.peak import Search, Values
from fxshap.geometry.polytope import Polytope, Span, closed_span
from fxshap.models.polynomial import Polynomial
from fxshap.oracles.smt.closest import TOLERANCE, Least, Ruler
from fxshap.space import Point
from fxshap.values import rational

if TYPE_CHECKING:
    from fxshap.oracles.piecewise.curved import CurvedOracle

_SIZE = "\0"  # before a name: the variable for how far that feature moves
_BITS = 80  # of a price or a cut, which would otherwise grow with each step


class Part(NamedTuple):
    """A convex part of a piece's region, what is left of both in the free features, and a point."""

    piece: Polynomial
    whole: Polytope
    free: Polytope
    point: Values
    terms: list[str]  # they hold in the part alone


@dataclass(order=True)
class _Box:
    """No dissimilar point of `inside`, a closed piece of the `part`, has a total below `bound`."""

    bound: Any
    part: Part = field(compare=False)
    excess: Polynomial = field(compare=False)
    inside: Polytope = field(compare=False)
    sides: dict[bool, Values] = field(compare=False, default_factory=dict)  # by excess > 0


class Lagrange:
    def __init__(self, oracle: "CurvedOracle", ruler: Ruler) -> None:
        self.oracle, self.ruler = oracle, ruler
        self.listed = oracle.axes.listed
        self.best: Point | None = None
        self.total: Any = math.inf

    def least(self, parts: list[Part], limit: Fraction | None) -> Least | None:
        """The point may lie past the limit, by less than the tolerance."""
        boxes = [
            _Box(mpq(0), part, excess, part.free.closure())
            for part in parts
            for excess in (
                part.piece - Polynomial.linear((), self.oracle.highest),
                Polynomial.linear((), self.oracle.lowest) - part.piece,
            )
        ]
        while boxes and (limit is None or boxes[0].bound <= limit):
            low = min(rational(boxes[0].bound), self.total)
            if self.best and self._is_best(low):
                return Least(low, self.best, TOLERANCE * (self.total > low))
            try:
                for box in list(self._refined(heappop(boxes))):
                    heappush(boxes, box)
            except Undecided as error:
                if self.best:
                    room = self.ruler.root(self.total) - self.ruler.root(low)
                    error.partial = Least(low, self.best, room)
                raise
        return None

    def _refined(self, box: _Box) -> Iterator[_Box]:
        """What is left of a box after one more price."""
        (distance, domain), sides = self._distance(box.inside), box.sides
        if True not in sides:
            if (found := self.oracle.positive(box.excess, box.part, box.inside)) is None:
                return
            found |= {_SIZE + name: abs(at - self.oracle.own[name]) for name, at in found.items()}
            sides[True] = {name: found[name] for name in domain.ranges}
        near = min(far := sides[True], sides.get(False, far), key=distance)
        rise = distance(far) - distance(near)
        price = _short(rise / (box.excess(far) - box.excess(near))) if rise else 0
        gain = box.excess.scaled(price) - distance
        hope = -max(gain(near), gain(far))  # no price gives a better bound
        if not self._offer(box.part, _crossing(box.excess, near, far, self.listed)):
            yield from self._halves(box, near, far, is_empty=True)
        elif self._is_best(box.bound):
            yield box
        elif (hope - box.bound) * 4 < self.total - box.bound:
            yield from self._halves(box, near, far)
        else:
            peak = (search := Search(self.listed)).peak(gain, domain)
            while peak.high - peak.low > (min(hope, self.total) - box.bound) / 4:
                search.refine(peak)
            box.bound = max(box.bound, -peak.high)
            if peak.point and -peak.low < hope:
                sides[box.excess(peak.point) > 0] = peak.point
            yield box

    def _is_best(self, bound: Any) -> bool:
        return self.total <= self.ruler.farthest(rational(bound), TOLERANCE, None)

    def _gaps(self, name: str, span: Span) -> dict[Any, Fraction]:
        """What each place of a finite feature adds to the total."""
        position, places = self.oracle.space.positions[name], self.listed[name].items()
        return {at: self.ruler.gap(position, value) for at, value in places if span.holds(at)}

    def _distance(self, inside: Polytope) -> tuple[Polynomial, Polytope]:
        """The total, with each finite feature at its nearest. An absolute value is a variable."""
        parts, spans, sides = [], dict(inside.spans), list(inside.sides)
        for name, span in inside.spans:
            own, (low, high) = self.oracle.own[name], span.ends
            step = Polynomial.linear([(name, mpq(1))], -own)
            if name in self.listed:
                least = min(self._gaps(name, span).values(), default=0)
                parts.append(Polynomial.linear((), mpq(least)))
            elif self.ruler.power == 2:
                parts.append(step * step)
            elif low < own < high:
                spans[size := _SIZE + name] = closed_span(mpq(0), max(own - low, high - own))
                parts.append(Polynomial.variable(size).fast)
                sides += [(((size, mpq(-1)), (name, mpq(s))), (s * own, True)) for s in (1, -1)]
            else:
                parts.append(step if own <= low else -step)
        domain = Polytope.of(spans, sides)
        assert domain is not None
        return Polynomial.sum(parts), domain

    def _offer(self, part: Part, places: Values) -> bool:
        """Keep a point of the closure if it is the best yet. False if the part has none near it."""
        total = self.ruler.total(self.oracle.axes.point(places := part.point | places))
        if total < self.total:
            most = self.ruler.farthest(total, TOLERANCE / 8, None)
            found = self.oracle.drawn_in(places, part, lambda near: self.ruler.total(near) <= most)
            if found is None:
                return False
            if (total := self.ruler.total(found)) < self.total:
                self.best, self.total = found, total
        return True

    def _halves(self, box: _Box, near: Values, far: Values, is_empty: bool = False) -> list[_Box]:
        """Cut along a finite feature that the bound may have misjudged, or else a curved one."""
        spans = dict(box.inside.spans)
        for name in (name for name in spans if name in self.listed):
            gaps = self._gaps(name, spans[name])
            rival = near[name] if near[name] != far[name] else min(gaps, key=gaps.__getitem__)
            if is_empty and rival == far[name]:
                rival = next((place for place in gaps if place != far[name]), rival)
            if rival != far[name]:
                cut = (rival + far[name]) / 2
                break
        else:
            if is_empty:
                return []
            curved = [name for name, slope in box.excess.gradient.items() if slope.degree]
            name = max(curved, key=lambda name: abs(near[name] - far[name]))
            cut = near[name] + _short((far[name] - near[name]) / 2)
        low, high = spans[name].ends
        halves = (
            Polytope.of(spans | {name: half}, box.inside.sides)
            for half in (closed_span(low, cut), closed_span(cut, high))
        )
        return [_Box(box.bound, box.part, box.excess, half) for half in halves if half]


def _short(number: Any) -> Any:
    return mpq(mpfr(number, _BITS))


def _crossing(excess: Polynomial, near: Values, far: Values, listed: Container[str]) -> Values:
    """A point of the segment just past a place where the excess turns positive."""
    if any(near[name] != far[name] for name in far if name in listed):
        return far
    while sum(abs(far[name] - near[name]) for name in far) > TOLERANCE / 8:
        deadline.check()
        middle = {name: (near[name] + far[name]) / 2 for name in far}
        near, far = (near, middle) if excess(middle) > 0 else (middle, far)
    return far

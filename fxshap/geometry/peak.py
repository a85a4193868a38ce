"""The greatest value of a polynomial on a closed polytope, by exact branch and bound.

The search is a tree of sums and maxima, with shared subproblems. Variables that nothing ties
together are solved apart and added up. Along a variable in which the polynomial is monotone,
convex or quadratic, the peak lies on one of a few facets, so that variable goes. Any other is
halved, and the mean value theorem tightens the bounds. Both bounds hold after every step.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.geometry.polytope import Polytope, Span, closed_span
from fxshap.models.polynomial import Polynomial

_WIDEST_SUBSTITUTED = 6  # variables in a side; a wider one would fill a polynomial with terms

Values = dict[str, Any]
Step = Mapping[str, Polynomial]
"""The variables that a subproblem has lost, in terms of those that it has left."""


class Peak:
    """The greatest value is from `low` to `high`, and `point`, if known, has the value `low`."""

    def __init__(self, high: Any, low: Any = -math.inf, point: Values | None = None) -> None:
        self.high, self.low, self.point = high, low, point
        self.problem: tuple[Polynomial, Polytope] | None = None
        self.adds = False
        self.children: list[tuple[Peak, Step]] = []

    @staticmethod
    def over(children: Iterable[tuple[Peak, Step]], adds: bool = False) -> Peak:
        peak = Peak(math.inf)
        peak.children, peak.adds = list(children), adds
        peak.update()
        return peak

    def update(self) -> None:
        peaks = [child for child, _ in self.children]
        if self.adds:
            high, low = sum(peak.high for peak in peaks), sum(peak.low for peak in peaks)
            best = self.children
        else:
            high = max((peak.high for peak in peaks), default=-math.inf)
            best = sorted(self.children, key=lambda child: child[0].low)[-1:]
            low = best[0][0].low if best else -math.inf
        self.high = min(self.high, high)
        if low > self.low:
            self.low, self.point = low, {}
            for child, step in best:
                known = child.point or {}
                self.point |= known | {name: value(known) for name, value in step.items()}

    def neediest(self) -> Peak:
        peaks = [child for child, _ in self.children]
        if self.adds:
            return max(peaks, key=lambda peak: peak.high - peak.low if peak.high > peak.low else 0)
        return max(peaks, key=lambda peak: peak.high)


class Search:
    """`listed` holds the values of the finite features, in order."""

    def __init__(self, listed: Mapping[str, Iterable[Any]]) -> None:
        self.listed = {name: list(values) for name, values in listed.items()}
        self.known: dict[tuple[Polynomial, Polytope], Peak] = {}

    def start(self, polynomial: Polynomial, polytope: Polytope, inside: Values) -> Peak:
        """The peak on the closure of a polytope that holds the point `inside`."""
        used = set(polynomial.variables)
        names = {x for group in polytope.components() if used.intersection(group) for x in group}
        rest = {x: Polynomial.linear((), inside[x]) for x, _ in polytope.spans if x not in names}
        peak = Peak.over([(self.peak(polynomial, polytope.only(names).closure()), rest)])
        if polynomial(inside) > peak.low:
            peak.low, peak.point = polynomial(inside), inside
        return peak

    def refine(self, peak: Peak) -> None:
        """One step, where the bounds promise most."""
        path = []
        while peak.low < peak.high:
            path.append(peak)
            if peak.problem:
                peak.children, peak.problem = self._branches(*peak.problem), None
                break
            peak.update()  # a shared subproblem may have moved on
            peak = peak.neediest() if peak.low < peak.high else peak
        for peak in reversed(path):
            peak.update()

    def peak(self, polynomial: Polynomial, polytope: Polytope | None) -> Peak:
        """After pinning each variable that has one best value, as the sum over the parts."""
        pins: Values = {}
        while polytope := polytope and self._snapped(polytope):
            deadline.check()
            if not (more := self._pins(polynomial, polytope)):
                break
            polynomial, polytope, pins = polynomial.pinned(more), polytope.pinned(more), pins | more
        if polytope is None:
            return Peak(-math.inf)
        groups = polytope.components([name for name, _ in m] for m in polynomial.terms)
        group_of = {name: at for at, names in enumerate(groups) for name in names}
        terms: list[dict[Any, Any]] = [{} for _ in groups]
        for monomial, number in polynomial.terms.items():
            if monomial:
                terms[group_of[monomial[0][0]]][monomial] = number
        offset = mpq(polynomial.offset)
        parts = [Peak(offset, offset, pins)]
        for names, some in zip(groups, terms, strict=True):
            problem = Polynomial(some), polytope.only(names)
            parts.append(self.known.get(problem) or self._leaf(*problem))
        return Peak.over([(part, {}) for part in parts], adds=True)

    def _snapped(self, polytope: Polytope) -> Polytope | None:
        """With each finite feature's span ending at values of its own."""
        spans = dict(polytope.spans)
        for name in self.listed.keys() & spans.keys():
            values, (low, high) = self.listed[name], spans[name].ends
            first, last = bisect_left(values, low), bisect_right(values, high) - 1
            if first > last:
                return None
            spans[name] = closed_span(values[first], values[last])
        return polytope._replace(spans=tuple(spans.items()))

    def _pins(self, polynomial: Polynomial, polytope: Polytope) -> Values:
        ranges, pins = polytope.ranges, {}
        pulls = {(name, weight > 0) for form, _ in polytope.sides for name, weight in form}
        for name, (low, high) in ranges.items():
            slope = polynomial.gradient.get(name)
            least, most = slope.enclosure(ranges) if slope else (0, 0)
            if low == high or (most <= 0 and (name, False) not in pulls):
                pins[name] = low
            elif least >= 0 and (name, True) not in pulls:
                pins[name] = high
        return pins

    def _leaf(self, polynomial: Polynomial, polytope: Polytope) -> Peak:
        ranges = polytope.ranges
        centre = {name: (low + high) / 2 for name, (low, high) in ranges.items()}
        rise = sum(
            max(map(abs, slope.enclosure(ranges))) * (ranges[name][1] - centre[name])
            for name, slope in polynomial.gradient.items()
        )
        leaf = Peak(min(polynomial.enclosure(ranges)[1], polynomial(centre) + rise))
        point = {name: self._middle(name, *ends)[0] for name, ends in ranges.items()}
        climbed = dict(point)
        for name, slope in [*polynomial.gradient.items()] * 2:
            deadline.check()
            climbed[name] = ranges[name][slope(climbed) > 0]
        for values in point, climbed:
            if polynomial(values) > leaf.low and polytope.holds(values):
                leaf.low, leaf.point = polynomial(values), values
        leaf.problem = polynomial, polytope
        self.known[leaf.problem] = leaf
        return leaf

    def _middle(self, name: str, low: Any, high: Any) -> Sequence[Any]:
        """Where the lower half ends, and where the upper one starts."""
        if name not in self.listed:
            return [(low + high) / 2] * 2
        at = bisect_right(self.listed[name], (low + high) / 2)
        return self.listed[name][at - 1 : at + 1]

    def _branches(self, polynomial: Polynomial, polytope: Polytope) -> list[tuple[Peak, Step]]:
        ranges, nothing = polytope.ranges, Polynomial({})
        widths = {
            name: len(form)
            for form, _ in sorted(polytope.sides, key=lambda s: len(s[0]))
            for name, _ in form
        }
        slopes = {name: polynomial.gradient.get(name, nothing).enclosure(ranges) for name in ranges}

        def doubt(name: str) -> tuple[Any, Any]:
            width, (least, most) = ranges[name][1] - ranges[name][0], slopes[name]
            return width * (most - least + (abs(most + least) if name in widths else 0)), width

        name = max(ranges, key=doubt)
        tied = [form for form, _ in polytope.sides if name in dict(form)]
        if finite := [x for form in tied for x, _ in form if x in self.listed]:
            name = finite[0]
        slope, (least, most) = polynomial.gradient.get(name, nothing), slopes[name]
        convex = slope.gradient.get(name, nothing).enclosure(ranges)[0] >= 0
        on_facets = convex or least >= 0 or most <= 0
        turns = slope.degree == 1 and name not in self.listed and not on_facets
        if finite or widths.get(name, 0) > _WIDEST_SUBSTITUTED or not (on_facets or turns):
            return self._halves(polynomial, polytope, name)
        places: list[tuple[Polynomial, Polytope | None]] = [
            (facet.value, facet.rest)
            for facet in polytope.facets(name, disjoint=False)
            if (facet.sign > 0 if least >= 0 else facet.sign < 0 if most <= 0 else True)
        ]
        if turns:
            level = slope.pinned({name: 0}).scaled(-1 / slope.weights[name])
            places.append((level, polytope.along(name, level)))
        return [
            (self.peak(polynomial.substituted(name, value), rest), {name: value})
            for value, rest in places
            if rest
        ]

    def _halves(
        self, polynomial: Polynomial, polytope: Polytope, name: str
    ) -> list[tuple[Peak, Step]]:
        spans: dict[str, Span] = dict(polytope.spans)
        low, high = spans[name].ends
        end, start = self._middle(name, low, high)
        return [
            (self.peak(polynomial, Polytope.of(spans | {name: half}, polytope.sides)), {})
            for half in (closed_span(low, end), closed_span(start, high))
        ]

"""The oracle for pieces of degree 2 or more: linear SMT picks a convex part, and bounds decide it.

The greatest value on the part's closure tells whether the output leaves the band there, since
leaving it is a strict inequality. A point of the closure is then drawn into the part itself.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from gmpy2 import mpq

from fxshap.encodings.piecewise import Encoding
from fxshap.geometry.axes import Axes
from fxshap.geometry.peak import Peak, Search, Values
from fxshap.geometry.polytope import Polytope, closed_span
from fxshap.masks import members
from fxshap.models.circuit import Circuit
from fxshap.models.piecewise import Piecewise
from fxshap.models.polynomial import Polynomial
from fxshap.oracles.base import Counterexample, Proof
from fxshap.oracles.smt import Ranges, SmtOracle, SmtSolver
from fxshap.sample import Sample
from fxshap.space import Point

_FEW_FEATURES = 3  # Z3's algebra is quick up to here, and soon hopeless beyond
_STEPS_WITH_FEW, _STEPS_WITH_MANY = 40, 50_000
_PEAKS_KEPT = 100_000


class Curves:
    """What all samples share. The last of the axes' roots is the constraints."""

    def __init__(self, model: Piecewise, constraints: Circuit | None, axes: Axes) -> None:
        self.model, self.axes = model, axes
        self.lines = SmtSolver(model, constraints)
        self.algebra = SmtSolver(model, constraints, other=True)
        self.search = Search(axes.listed)
        self.regions = [
            region and axes.region(region.box, axes.gates.all_of([region.literal, axes.roots[-1]]))
            for region in axes.first_true(axes.roots[:-1])
        ]
        self.hulls = [region and axes.hull(region) for region in self.regions]

    def __call__(self, sample: Sample) -> "CurvedOracle":
        return CurvedOracle(sample, self)


class CurvedOracle(SmtOracle):
    def __init__(self, sample: Sample, curves: Curves) -> None:
        super().__init__(sample, curves.algebra)
        self.curves, self.axes, self.space = curves, curves.axes, curves.model.space
        assert isinstance(curves.lines.encoding, Encoding)
        self.encoding = curves.lines.encoding
        self.own = self.axes.coordinates(sample.point)
        prediction, delta = sample.similar.prediction, sample.similar.delta
        self.least, self.most = mpq(prediction - delta), mpq(prediction + delta)

    @cached_property
    def _in_domains(self) -> str:
        return self.encoding.within_domains(self.sample)

    def check(self, fixed: int, also: Sequence[str] = ()) -> Proof | Counterexample:
        return super().check(fixed, also) if also else self.check_within(fixed, {})

    def check_within(
        self, fixed: int, ranges: Ranges, also: Sequence[str] = ()
    ) -> Proof | Counterexample:
        if also:
            return super().check_within(fixed, ranges, also)
        pins = {name: self.own[name] for name in self.space.names_in(fixed)}
        limits = Polytope(tuple((self.space.names[i], span) for i, span in ranges.items()))
        terms = [self._kept[position] for position in members(fixed)]
        terms += [self._in_domains, self.encoding.inside(limits)]
        if len(self.curves.search.known) > _PEAKS_KEPT:
            self.curves.search.known.clear()
        for number, hull in enumerate(self.curves.hulls):
            box = hull and _narrowed(hull, limits, pins)
            if box and (found := self._in_piece(number, box, pins, terms, limits)):
                return found
        return Proof(fixed)

    def _in_piece(
        self, number: int, box: Polytope, pins: Values, terms: list[str], limits: Polytope
    ) -> Counterexample | None:
        piece, region = self.curves.model.pieces[number], self.curves.regions[number]
        assert isinstance(piece, Polynomial) and region
        rest = piece.fast.pinned(pins)
        low, high = rest.enclosure(box.ranges)
        if self.least <= low and high <= self.most:
            return None
        if piece.degree <= 1:
            differs = self.encoding.differs_in(number, self.sample.similar)
            found = self.curves.lines.solve([*terms, differs], self.sample)
            return None if isinstance(found, list) else self._replayed(found)
        terms = [*terms, self.encoding.regions[number]]
        while not isinstance(found := self.curves.lines.solve(terms, self.sample), list):
            inside = self.axes.coordinates(found)
            part = self.axes.around(region, inside)
            free = _narrowed(part, limits, pins)
            assert free is not None
            peaks = self._peaks(rest, free, inside)
            within = self.encoding.inside(part)
            for top in [inside | (peak.point or {}) for peak, limit in peaks if peak.low > limit]:
                if shown := self._drawn_in(top, part, [*terms, within]):
                    return shown
            if any(peak.high > limit for peak, limit in peaks):
                differs = self.encoding.differs_in(number, self.sample.similar)
                found = self.curves.algebra.solve([*terms, within, differs], self.sample)
                if not isinstance(found, list):
                    return self._replayed(found)
            if within == self.encoding.inside(self.curves.hulls[number] or part):
                break
            terms.append(f"(not {within})")
        return None

    def _peaks(self, rest: Polynomial, free: Polytope, inside: Values) -> list[tuple[Peak, Any]]:
        """The polynomial's peak and its negative's, each with the limit that it must not pass."""
        search = self.curves.search
        peaks = [
            (search.start(rest, free, inside), self.most),
            (search.start(-rest, free, inside), -self.least),
        ]
        curved = sum(slope.degree > 0 for slope in rest.gradient.values())
        for _ in range(_STEPS_WITH_FEW if curved <= _FEW_FEATURES else _STEPS_WITH_MANY):
            doubtful = [peak for peak, limit in peaks if peak.high > limit]
            if not doubtful or any(peak.low > limit for peak, limit in peaks):
                break
            for peak in doubtful:
                search.refine(peak)
        return peaks

    def _drawn_in(self, peak: Values, part: Polytope, terms: list[str]) -> Counterexample | None:
        """A dissimilar point of the part, between a point of its closure and one of its own.

        Finite features cannot move a little, so there is none if their values leave it empty.
        """
        places = peak
        if not part.holds(peak):
            held = Polytope(tuple((x, closed_span(peak[x], peak[x])) for x in self.axes.listed))
            found = self.curves.lines.solve([*terms, self.encoding.inside(held)], self.sample)
            if isinstance(found, list):
                return None
            places = self.axes.coordinates(found)
        while self.sample.similar(self.curves.model.evaluate(self.axes.point(places))):
            assert places != peak
            places = {name: peak[name] + (places[name] - peak[name]) / 10 for name in peak}
        return self.counterexample(self.axes.point(places))

    def _replayed(self, point: Point) -> Counterexample:
        self.replays(point)
        return self.counterexample(point)


def _narrowed(polytope: Polytope, limits: Polytope, pins: Values) -> Polytope | None:
    both = Polytope.of(dict(polytope.spans), [*polytope.sides, *limits.all_sides()])
    return both and both.pinned(pins)

"""The oracle for pieces of degree 2 or more: linear SMT picks a convex part, and bounds decide it.

The greatest value on the part's closure tells whether the output leaves the band there, since
leaving it is a strict inequality. A point of the closure is then drawn into the part itself.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from gmpy2 import mpq

from fxshap.encodings.piecewise import Encoding
from fxshap.errors import Undecided
from fxshap.geometry.axes import Axes
from fxshap.geometry.peak import Peak, Search, Values
from fxshap.geometry.polytope import Polytope, closed_span
from fxshap.masks import members
from fxshap.models.circuit import Circuit
from fxshap.models.piecewise import Piecewise
from fxshap.models.polynomial import Polynomial
from fxshap.oracles.base import Counterexample, Proof
from fxshap.oracles.piecewise.lagrange import Lagrange, Part
from fxshap.oracles.smt import Ranges, SmtOracle, SmtSolver
from fxshap.oracles.smt.closest import Balls, Least, Ruler
from fxshap.sample import Sample
from fxshap.space import Point

_FEW_FEATURES = 3  # Z3's algebra is quick up to here, and soon hopeless beyond
_STEPS_WITH_FEW, _STEPS_WITH_MANY = 40, 50_000
_PEAKS_KEPT = 100_000


class _Piece(NamedTuple):
    """A piece within `limits`. `rest` is its polynomial, of that `degree` before the `pins`."""

    number: int
    rest: Polynomial
    degree: int
    pins: Values
    limits: Polytope
    terms: list[str]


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
        self.lowest, self.highest = mpq(prediction - delta), mpq(prediction + delta)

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
        limits = Polytope(tuple((self.space.names[i], span) for i, span in ranges.items()))
        if len(self.curves.search.known) > _PEAKS_KEPT:
            self.curves.search.known.clear()
        for piece in self._pieces(fixed, limits):
            if found := self._in_piece(piece):
                return self.counterexample(found)
        return Proof(fixed)

    def least(self, fixed: int, ruler: Ruler, limit: Fraction | None) -> Least | None:
        if ruler.norm == math.inf:
            return super().least(fixed, ruler, limit)
        pieces, balls = list(self._pieces(fixed, Polytope(()))), Balls(self, fixed, ruler, {}, ())
        parts = [part for piece in pieces for part in self._parts(piece)]
        if (found := Lagrange(self, ruler).least(parts, limit)) is None or not found.tolerance:
            return found
        try:
            if limit is not None and ruler.total(found.point) > limit:
                if (inside := balls.within(limit)) is None:
                    return None
                found = found._replace(point=inside)
            is_quick = len(ruler.positions) < _FEW_FEATURES  # the ball adds to the algebra
            return balls.made_exact(found) if is_quick else found
        except Undecided as error:
            error.partial = found
            raise

    def _pieces(self, fixed: int, limits: Polytope) -> Iterator[_Piece]:
        """Those whose bounds leave room for a dissimilar output."""
        pins = {name: self.own[name] for name in self.space.names_in(fixed)}
        terms = [self._kept[position] for position in members(fixed)]
        terms += [self._in_domains, self.encoding.inside(limits)]
        for number, hull in enumerate(self.curves.hulls):
            if box := hull and _narrowed(hull, limits, pins):
                polynomial = self.curves.model.pieces[number]
                assert isinstance(polynomial, Polynomial)
                low, high = (rest := polynomial.fast.pinned(pins)).enclosure(box.ranges)
                if low < self.lowest or high > self.highest:
                    yield _Piece(number, rest, polynomial.degree, pins, limits, terms)

    def _parts(self, piece: _Piece) -> Iterator[Part]:
        region, hull = self.curves.regions[piece.number], self.curves.hulls[piece.number]
        assert region and hull
        terms = [*piece.terms, self.encoding.regions[piece.number]]
        while not isinstance(found := self.curves.lines.solve(terms, self.sample), list):
            inside = self.axes.coordinates(found)
            whole = self.axes.around(region, inside)
            free, within = _narrowed(whole, piece.limits, piece.pins), self.encoding.inside(whole)
            assert free is not None
            yield Part(piece.rest, whole, free, inside, [*terms, within])
            if within == self.encoding.inside(hull):
                break
            terms.append(f"(not {within})")

    def _in_piece(self, piece: _Piece) -> Point | None:
        def solved(solver: SmtSolver, terms: list[str]) -> Point | None:
            differs = self.encoding.differs_in(piece.number, self.sample.similar)
            if isinstance(found := solver.solve([*terms, differs], self.sample), list):
                return None
            self.replays(found)
            return found

        if piece.degree <= 1:
            return solved(self.curves.lines, piece.terms)
        for part in self._parts(piece):
            peaks = self._peaks(piece.rest, part.free, part.point)
            for peak, limit in peaks:
                if peak.low > limit and (found := self.drawn_in(peak.point or {}, part)):
                    return found
            if any(peak.high > limit for peak, limit in peaks) and (
                found := solved(self.curves.algebra, part.terms)
            ):
                return found
        return None

    def _peaks(self, rest: Polynomial, free: Polytope, inside: Values) -> list[tuple[Peak, Any]]:
        """The polynomial's peak and its negative's, each with the limit that it must not pass."""
        search = self.curves.search
        peaks = [
            (search.start(rest, free, inside), self.highest),
            (search.start(-rest, free, inside), -self.lowest),
        ]
        for _ in range(_steps(rest)):
            doubtful = [peak for peak, limit in peaks if peak.high > limit]
            if not doubtful or any(peak.low > limit for peak, limit in peaks):
                break
            for peak in doubtful:
                search.refine(peak)
        return peaks

    def positive(self, polynomial: Polynomial, part: Part, inside: Polytope) -> Values | None:
        """A point of a part's closed piece where a polynomial is positive, if the part has one."""
        peak = (search := self.curves.search).peak(polynomial, inside)
        for _ in range(_steps(polynomial)):
            if peak.low > 0 or peak.high <= 0:
                return dict(peak.point or {}) if peak.low > 0 else None
            search.refine(peak)
        terms = [self.encoding.inside(inside), f"(> {self.encoding.polynomial(polynomial)} 0.0)"]
        if isinstance(found := self.curves.algebra.solve([*part.terms, *terms], self.sample), list):
            return None
        self.replays(found)
        return self.axes.coordinates(found)

    def drawn_in(
        self, top: Values, part: Part, is_near: Callable[[Point], bool] = lambda _: True
    ) -> Point | None:
        """A dissimilar point of the part, between a point of its closure and one of its own.

        Finite features cannot move a little, so there is none if their values leave it empty.
        """
        places = top = {name: top.get(name, place) for name, place in part.point.items()}
        if not part.whole.holds(top):
            held = Polytope(tuple((x, closed_span(top[x], top[x])) for x in self.axes.listed))
            found = self.curves.lines.solve([*part.terms, self.encoding.inside(held)], self.sample)
            if isinstance(found, list):
                return None
            places = self.axes.coordinates(found)
        while self.sample.similar(self.curves.model.evaluate(point := self.axes.point(places))) or (
            not is_near(point)
        ):
            assert places != top
            places = {name: top[name] + (places[name] - top[name]) / 10 for name in top}
        return point


def _steps(polynomial: Polynomial) -> int:
    """Of branch and bound, before algebra takes over."""
    curved = sum(slope.degree > 0 for slope in polynomial.gradient.values())
    return _STEPS_WITH_FEW if curved <= _FEW_FEATURES else _STEPS_WITH_MANY


def _narrowed(polytope: Polytope, limits: Polytope, pins: Values) -> Polytope | None:
    both = Polytope.of(dict(polytope.spans), [*polytope.sides, *limits.all_sides()])
    return both and both.pinned(pins)

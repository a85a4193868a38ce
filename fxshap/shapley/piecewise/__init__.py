"""Exact SHAP of a piecewise model, as a sum of integrals of polynomials over regions.

The model is its last piece plus, in each other piece's region, the difference from the last. An
indicator is first rewritten as constant pieces. Background data is a mixture of products, one for
each row.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.errors import InputError, LimitError
from fxshap.geometry.axes import Axes, Region, coordinate
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.models.piecewise import Piecewise, at_most, constant_of, where_similar
from fxshap.models.polynomial import Polynomial
from fxshap.sample import Similarity
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.piecewise.integration import EVERYWHERE, Anatomy, Integrator
from fxshap.shapley.piecewise.law import Law, Spread
from fxshap.shapley.piecewise.tape import ONE, Amount, Tape
from fxshap.space import Point
from fxshap.values import rational

MAX_CASES = 20_000

Terms = tuple[Anatomy, list[tuple[Region, Polynomial]]]


def build(model: Piecewise, distribution: Distribution, payoff: Payoff) -> Game:
    return PiecewiseGame(model, distribution, payoff)


class PiecewiseGame(Game):
    def __init__(self, model: Piecewise, distribution: Distribution, payoff: Payoff) -> None:
        self.model, self.distribution, self.payoff = model, distribution, payoff
        self.axes = Axes(model.space, model.gates, model.conditions)

    def expected(self, point: Point, fixed: int) -> Fraction:
        states = [bool(fixed >> position & 1) for position in range(len(point))]
        return rational(sum(weight * mean for weight, _, mean in self._means(point, states)))

    def shares(self, point: Point) -> Shares:
        totals, base = dict.fromkeys(self.model.space.names, mpq(0)), mpq(0)
        for weight, tape, mean in self._means(point, [None] * len(point)):
            base += weight * tape.unwind(mean)
            for name, share in tape.shares.items():
                totals[name] += weight * share
        return Shares(list(map(rational, totals.values())), rational(base))

    def _means(
        self, point: Point, states: Sequence[bool | None]
    ) -> Iterator[tuple[Any, Tape, Amount]]:
        """For each product in the mixture: its weight, and the expected payoff with its record."""
        own = self.axes.coordinates(point)
        for weight, spreads in self._mixture:
            laws = dict(zip(own, map(Law, spreads, own.values(), states), strict=True))
            curved = self.payoff.indicator and self.model.degree > 1
            anatomy, terms = self._terms(laws) if curved else self._usual_terms
            anatomy.trim()
            integrator = Integrator(anatomy, laws)
            amounts = [(1, integrator.integral(*term)) for term in terms]
            yield weight, integrator.tape, integrator.tape.sum(amounts)

    @cached_property
    def _mixture(self) -> list[tuple[Any, list[Spread]]]:
        distribution, spans = self.distribution, self.axes.spans.values()

        def spread(domain: Any, span: Any, marginal: Any) -> Spread:
            deadline.check()
            masses = marginal and [(coordinate(domain, v), mpq(p)) for v, p in marginal.items()]
            return Spread(span, masses)

        products: Any = [(1, distribution.marginals)] if distribution.is_product else None
        products = products or (
            (weight, [{value: 1} for value in row]) for row, weight in distribution.support.items()
        )
        domains = self.model.space.domains
        return [(mpq(w), list(map(spread, domains, spans, marginals))) for w, marginals in products]

    @cached_property
    def _usual_terms(self) -> Terms:
        return self._terms({})

    @cached_property
    def _regions(self) -> list[Region | None]:
        return self.axes.first_true(self.axes.roots)

    def _terms(self, laws: Mapping[str, Law]) -> Terms:
        model, axes = self.model, self.axes
        if model.classes:
            values = [
                Polynomial.constant(self.payoff.of_output(constant_of(p))) for p in model.pieces
            ]
        elif self.payoff.indicator:
            return self._indicator_terms(self.payoff.indicator, laws)
        else:
            values = [piece for piece in model.pieces if isinstance(piece, Polynomial)]
        regions = axes.first_true(axes.roots[:-1])
        terms = [(r, (v - values[-1]).fast) for r, v in zip(regions, values, strict=False) if r]
        return Anatomy(axes), [*terms, (EVERYWHERE, values[-1].fast)]

    def _indicator_terms(self, similar: Similarity, laws: Mapping[str, Law]) -> Terms:
        model, gates = self.model, Gates()
        conditions = model.gates.fold(model.conditions, gates)
        bands = []
        for piece, region in zip(model.pieces, self._regions, strict=True):
            assert isinstance(piece, Polynomial)
            hull = region and self.axes.hull(region)
            bands.append(_band(gates, piece, similar, hull.ranges, laws) if hull else FALSE)
        axes = Axes(model.space, gates, [*conditions, *bands])
        regions = axes.first_true(axes.roots[: len(bands)])
        inside = [
            region and axes.region(region.box, axes.gates.all_of([region.literal, band]))
            for region, band in zip(regions, axes.roots[len(bands) :], strict=True)
        ]
        return Anatomy(axes), [(region, Polynomial({(): ONE})) for region in inside if region]


def _band(
    gates: Gates,
    piece: Polynomial,
    similar: Similarity,
    ranges: Mapping[str, tuple[Any, Any]],
    laws: Mapping[str, Law],
) -> int:
    """Where a piece is similar. Features that take few values are tried until it is linear."""
    cases, open_cases, count = [], [(TRUE, piece)], 0
    while open_cases:
        deadline.check()
        if (count := count + 1) > MAX_CASES:
            raise LimitError(
                f"exact scores of the similarity would take more than {MAX_CASES:,} cases of a "
                "curved piece; ask for an estimate with `samples`"
            )
        given, rest = open_cases.pop()
        if rest.degree <= 1:
            cases.append(gates.all_of([given, where_similar(gates, rest, similar)]))
            continue
        low, high = (end - similar.prediction for end in rest.fast.enclosure(ranges))
        if low > similar.delta or high < -similar.delta:
            continue
        if -similar.delta <= low and high <= similar.delta:
            cases.append(given)
            continue
        curved = [name for name, slope in rest.gradient.items() if slope.degree]
        options = [(name, _places(laws[name])) for name in curved]
        name, places = min(options, key=lambda option: len(option[1]) or MAX_CASES)
        if not places:
            raise InputError(
                f"the output is similar within a curved boundary, as a piece is not linear in "
                f"{name!r}, and the area inside a curve is in general not rational: ask for an "
                "estimate with `samples`, give `data`, or leave out output='similarity'"
            )
        variable = Polynomial.variable(name)
        for place in map(rational, places):
            if ranges[name][0] <= place <= ranges[name][1]:
                here = [given, at_most(gates, variable, place), at_most(gates, -variable, -place)]
                open_cases.append((gates.all_of(here), rest.pinned({name: place})))
    return gates.any_of(cases)


def _places(law: Law) -> list[Any]:
    """The values that a feature takes, or none if it has a density."""
    if law.is_fixed or law.spread.masses is None:
        return [law.own] if law.is_fixed else []
    return sorted({law.own, *(place for place, _ in law.spread.masses)})

"""The exact expected value of a polynomial over a region, with each feature fixed or free.

A region is cut up as a model counter would: parts that share no feature multiply, and the rest is
split by a test, until boxes and polytopes are left. A polytope loses one variable at a time: if
that is fixed it is sliced, and if it is free, the antiderivative is taken on the facets at both
ends. Equal subproblems are solved once, so the cost follows the structure, not the number of sets.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.errors import LimitError
from fxshap.geometry.axes import Axes, Region, Within
from fxshap.geometry.polytope import Facet, Polytope, connected
from fxshap.models.gates import TRUE
from fxshap.models.polynomial import Monomial, Polynomial, monomial_product
from fxshap.shapley.piecewise.law import Law
from fxshap.shapley.piecewise.slabs import below_plane
from fxshap.shapley.piecewise.tape import ONE, ZERO, Amount, Tape

MAX_INTEGRALS = 400_000

Goal = tuple[Any, ...]
"""A generator method of `Integrator`, and its arguments."""

Steps = Generator[Goal, Amount, Amount]
"""Yields each subproblem, is sent its answer, and returns its own."""

EVERYWHERE = Region()


class Anatomy:
    """How regions and polytopes come apart, which depends on neither instance nor distribution."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._regions: dict[Region, tuple[str, Sequence[Any]]] = {}
        self._shapes: dict[Polytope, Shape] = {}

    def shape(self, polytope: Polytope) -> "Shape":
        return self._shapes.get(polytope) or self._shapes.setdefault(
            polytope, Shape(polytope, self.axes.space.positions)
        )

    def trim(self) -> None:
        """Slices differ from instance to instance, and would pile up."""
        if len(self._shapes) > MAX_INTEGRALS // 8:
            self._regions, self._shapes = {}, {}

    def parts(self, region: Region) -> tuple[str, Sequence[Any]]:
        if region not in self._regions:
            self._regions[region] = self._parts(region)
        return self._regions[region]

    def _parts(self, region: Region) -> tuple[str, Sequence[Any]]:
        axes = self.axes
        items = [Region((test,)) for test in region.box]
        items += [Region((), literal) for literal in axes.gates.conjuncts(region.literal)]
        groups = sorted(map(self._joined, connected(items, axes.features_of)), key=self._widest)
        if len(groups) > 1:
            middle = len(groups) // 2
            return "product", [self._joined(groups[:middle]), self._joined(groups[middle:])]
        if region.literal == TRUE:
            names = axes.space.names_in(axes.features_of(region))
            runs = [[(axis, span) for span in axes.runs(axis, cells)] for axis, cells in region.box]
            polytopes = (axes.polytope(dict(spans), names) for spans in itertools.product(*runs))
            return "polytopes", [self.shape(polytope) for polytope in polytopes if polytope]
        if not region.box and axes.gates[region.literal].op == "all_of" and region.literal < 0:
            return "complement", [other for other in [axes.region((), -region.literal)] if other]
        return "union", axes.halves(region)

    def _joined(self, regions: Sequence[Region]) -> Region:
        box: list[Within] = sorted(test for region in regions for test in region.box)
        return Region(tuple(box), self.axes.gates.all_of(region.literal for region in regions))

    def _widest(self, region: Region) -> tuple[int, int]:
        features = self.axes.features_of(region)
        return -features.bit_count(), features


class Shape:
    """A polytope that hashes by identity, with what is known about it."""

    def __init__(self, polytope: Polytope, positions: Mapping[str, int]) -> None:
        self.polytope, self.groups = polytope, polytope.components()
        forms = [form for form, _ in polytope.sides]
        directions = {tuple((name, w * form[0][1]) for name, w in form) for form in forms}
        self.is_slab = len(directions) == 1 and len(forms[0]) == len(polytope.spans) > 2
        uses = Counter(name for form in forms for name, _ in form)
        self.order = sorted(dict(polytope.spans), key=lambda name: (uses[name], positions[name]))
        self.factors: list[Shape] = []
        self.facets: dict[str, list[tuple[Facet, Shape, list[Polynomial]]]] = {}


class Integrator:
    """For one instance, and independent features with these laws."""

    def __init__(self, anatomy: Anatomy, laws: Mapping[str, Law]) -> None:
        self.anatomy, self.axes, self.laws, self.tape = anatomy, anatomy.axes, laws, Tape()
        self._solved: dict[Goal, Amount] = {}
        self._means: dict[Monomial, Amount] = {(): ONE}
        self._slices: dict[tuple[Shape, str, Any], Shape | None] = {}

    def integral(self, region: Region, polynomial: Polynomial) -> Amount:
        """The expected value of what is the polynomial in the region, and 0 elsewhere."""
        stack: list[tuple[Goal | None, Steps]] = [(None, self._over(region, polynomial))]
        answer = None
        while stack:
            try:
                goal = stack[-1][1].send(answer)
            except StopIteration as finished:
                answer = finished.value
                if solved := stack.pop()[0]:
                    self._solved[solved] = answer
                continue
            if (answer := self._solved.get(goal)) is None:
                deadline.check()
                if len(self._solved) > MAX_INTEGRALS:
                    raise LimitError(
                        f"exact scores would take more than {MAX_INTEGRALS:,} integrals, as the "
                        "conditions tie many features together; ask for an estimate with `samples`"
                    )
                step: Callable[..., Steps] = goal[0]
                stack.append((goal, step(self, *goal[1:])))
        return answer

    def _over(self, region: Region, polynomial: Polynomial, other: Region = EVERYWHERE) -> Steps:
        """Over the region and another that shares no feature with it."""
        names = set(self.axes.space.names_in(self.axes.features_of(region)))
        cofactors: dict[Polynomial, list[tuple[Any, Amount]]] = {}
        for outside, inside in polynomial.grouped(names).items():
            deadline.check()
            if other is EVERYWHERE:
                amount = self._mean(outside)
            else:
                amount = yield Integrator._over, other, Polynomial({outside: ONE})
            unit = inside.terms[min(inside.terms)]
            cofactors.setdefault(inside.scaled(1 / unit), []).append((unit, amount))
        terms = []
        for inside, amounts in cofactors.items():
            if (cofactor := self.tape.sum(amounts)) != 0:
                own = yield Integrator._inside, region, inside
                terms.append((1, self.tape.product(cofactor, own)))
        return self.tape.sum(terms)

    def _mean(self, monomial: Monomial) -> Amount:
        if monomial not in self._means:
            amount = ONE
            for factor in monomial:
                if (factor,) not in self._means:
                    name, power = factor
                    self._means[factor,] = self._on_span(name, self.axes.spans[name], power)
                amount = self.tape.product(amount, self._means[factor,])
            self._means[monomial] = amount
        return self._means[monomial]

    def _on_span(self, name: str, span: Any, power: int) -> Amount:
        law = self.laws[name]
        fixed = law.own**power if span.holds(law.own) else ZERO
        return self._either(name, fixed, law.spread.moment(span, power))

    def _either(self, name: str, fixed: Amount, free: Amount) -> Amount:
        is_fixed = self.laws[name].is_fixed
        return self.tape.either(name, fixed, free) if is_fixed is None else (free, fixed)[is_fixed]

    def _inside(self, region: Region, polynomial: Polynomial) -> Steps:
        """The polynomial has no feature that the region does not test."""
        if region == EVERYWHERE:
            return polynomial.offset
        if any(map(self._is_null, region.box)):
            return ZERO
        kind, parts = self.anatomy.parts(region)
        if kind == "product":
            return (yield from self._over(parts[0], polynomial, parts[1]))
        terms: list[tuple[Any, Any]] = []
        if kind == "complement":
            terms = [(number, self._mean(m)) for m, number in polynomial.terms.items()]
        for part in parts:
            if kind != "polytopes":
                amount = yield from self._over(part, polynomial)
                terms.append((-1 if kind == "complement" else 1, amount))
            elif part.is_slab:
                terms.append((1, self._slab(part.polytope, polynomial)))
            else:
                for monomial, number in polynomial.terms.items():
                    terms.append((number, (yield Integrator._convex, part, monomial)))
        return self.tape.sum(terms)

    def _is_null(self, test: Within) -> bool:
        """Whether it is an equation between features with densities that the instance breaks."""
        form, cuts, cell = (
            self.axes.forms[test.axis],
            self.axes.cuts[test.axis],
            test.cells.bit_length(),
        )
        return (
            test.cells.bit_count() == 1
            and cuts[cell - 1][0] == cuts[cell][0]
            and all(self.laws[name].spread.masses is None for name, _ in form)
            and sum(weight * self.laws[name].own for name, weight in form) != cuts[cell][0]
        )

    def _convex(self, shape: Shape, monomial: Monomial) -> Steps:
        if len(shape.groups) > 1:
            return (yield from self._factored(shape, monomial))
        if len(shape.order) == 1:
            return self._on_span(*shape.polytope.spans[0], monomial[0][1] if monomial else 0)
        if shape.is_slab:
            return self._slab(shape.polytope, Polynomial({monomial: ONE}))
        name = min(shape.order, key=lambda name: not self.laws[name].is_fixed)
        law, power = self.laws[name], dict(monomial).get(name, 0)
        rest = tuple([factor for factor in monomial if factor[0] != name])
        fixed = free = ZERO
        if law.is_fixed is not False:
            fixed = yield from self._sliced(shape, name, [(law.own, ONE)], power, rest)
        if not law.is_fixed and law.spread.masses is not None:
            free = yield from self._sliced(shape, name, law.spread.masses, power, rest)
        elif not law.is_fixed:
            free = yield from self._swept(shape, name, power, rest)
        return self._either(name, fixed, free)

    def _factored(self, shape: Shape, monomial: Monomial) -> Steps:
        shape.factors = shape.factors or [
            self.anatomy.shape(shape.polytope.only(names)) for names in shape.groups
        ]
        amount = ONE
        for names, factor in zip(shape.groups, shape.factors, strict=True):
            own = tuple([power for power in monomial if power[0] in names])
            if (amount := self.tape.product(amount, (yield Integrator._convex, factor, own))) == 0:
                break
        return amount

    def _sliced(
        self, shape: Shape, name: str, masses: Sequence[Any], power: int, rest: Monomial
    ) -> Steps:
        terms = []
        for value, mass in masses:
            if (key := (shape, name, value)) not in self._slices:
                deadline.check()
                sliced = shape.polytope.pinned({name: value})
                self._slices[key] = sliced and self.anatomy.shape(sliced)
            if part := self._slices[key]:
                terms.append((mass * value**power, (yield Integrator._convex, part, rest)))
        return self.tape.sum(terms)

    def _swept(self, shape: Shape, name: str, power: int, rest: Monomial) -> Steps:
        if name not in shape.facets:
            shape.facets[name] = [
                (facet, self.anatomy.shape(facet.rest), [facet.value])
                for facet in shape.polytope.facets(name, disjoint=True)
            ]
        terms, scale = [], self.laws[name].spread.density / mpq(power + 1)
        for facet, part, powers in shape.facets[name]:
            while len(powers) <= power:
                powers.append(powers[-1] * facet.value)
            for monomial, number in powers[power].terms.items():
                amount = yield Integrator._convex, part, monomial_product(monomial, rest)
                terms.append((facet.sign * scale * number, amount))
        return self.tape.sum(terms)

    def _slab(self, polytope: Polytope, polynomial: Polynomial) -> Amount:
        """Between two parallel planes is below the one, and not above the other."""
        (form, cut), *back = polytope.sides
        cuts = [(1, cut), *((-1, (-end, not closed)) for _, (end, closed) in back)]
        spans = dict(polytope.spans)
        return self.tape.sum(
            (sign, below_plane(self.tape, self.laws, spans, (form, cut), polynomial))
            for sign, cut in cuts
        )

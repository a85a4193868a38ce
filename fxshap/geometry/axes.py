"""Linear conditions as a finite problem.

An axis is a feature, or a weighted sum that some condition compares. The thresholds on an axis cut
it into cells, so each test asks only which cell an axis is in. A box gives axes sets of cells,
as bit masks. A region is a box and a circuit of such tests.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Domain, Finite
from fxshap.geometry.polytope import (
    Cut,
    Form,
    Polytope,
    Span,
    between,
    closed_span,
    reach,
    total,
)
from fxshap.masks import mask_of, members
from fxshap.models.gates import FALSE, TRUE, Atom, Below, Gates, Is, Truth
from fxshap.space import Point, Space
from fxshap.values import Value, rational


class Within(NamedTuple):
    axis: int
    cells: int


class Region(NamedTuple):
    box: tuple[Within, ...] = ()
    literal: int = TRUE


def coordinate(domain: Domain, value: Value) -> Any:
    """A value's place on its feature's axis. Labels stand at their codes."""
    labelled = isinstance(domain, Finite) and not domain.numeric
    return mpq(domain.encode(value) if labelled else rational(value))


class Axes:
    """The features come first, in order. `roots` are the given tests, rewritten in `gates`.

    Cell k of an axis lies between its `cuts` k and k + 1. A finite feature's values have one each.
    """

    def __init__(self, space: Space, source: Gates, roots: Sequence[int]) -> None:
        self.space, self.gates = space, Gates()
        self.listed: dict[str, dict[Any, Value]] = {}
        self.spans: dict[str, Span] = {}
        cuts: dict[Form, set[Cut]] = {}
        for name, domain in zip(space.names, space.domains, strict=True):
            if isinstance(domain, Finite):
                self.listed[name] = dict(sorted((coordinate(domain, v), v) for v in domain.values))
                self.spans[name] = closed_span(min(self.listed[name]), max(self.listed[name]))
            else:
                self.spans[name] = closed_span(mpq(domain.low), mpq(domain.high))
            cuts[((name, mpq(1)),)] = {(place, True) for place in self.listed.get(name, ())}
        self._tests = {a: _normal(a) for a in source.atoms(roots) if isinstance(a, Below)}
        for form, cut, _ in self._tests.values():
            if len(form) > 1 or form[0][0] not in self.listed:
                cuts.setdefault(form, set()).add(cut)
        self.forms = list(cuts)
        self.cuts = []
        for form, places in cuts.items():
            low, high = reach(form, self.spans)
            self.cuts.append([low, *sorted(cut for cut in places if low < cut < high), high])
        self.whole = [(1 << len(places) - 1) - 1 for places in self.cuts]
        self.features = [space.mask([name for name, _ in form]) for form in self.forms]
        self._numbers = {form: axis for axis, form in enumerate(self.forms)}
        self._supports = [(0, 0), (0, 0)]
        self.roots = source.fold(roots, self.gates, self._rewritten)

    @property
    def slanted(self) -> bool:
        return len(self.forms) > len(self.space)

    def _rewritten(self, atom: Atom) -> int:
        if isinstance(atom, Is):
            values = enumerate(self.listed[atom.feature].values())
            cells = mask_of(cell for cell, value in values if value in atom.values)
            return self.test(self.space.positions[atom.feature], cells)
        form, cut, sign = self._tests[atom]
        axis = self._numbers[form]
        return sign * self.test(axis, (1 << max(0, bisect_right(self.cuts[axis], cut) - 1)) - 1)

    def test(self, axis: int, cells: int) -> int:
        if cells & 1:
            return -self.test(axis, self.whole[axis] & ~cells)
        atom: Any = Within(axis, cells)
        return self.gates.atom(atom) if cells else FALSE

    def support(self, literal: int) -> tuple[int, int]:
        """The axes that a test reads, and their features, as masks."""
        while len(self._supports) <= abs(literal):
            op, inputs, atom = self.gates[len(self._supports)]
            parts = [self._supports[abs(item)] for item in inputs]
            parts += [(1 << atom.axis, self.features[atom.axis])] if op == "atom" else []
            axes, features = zip(*parts, strict=True)
            self._supports.append((reduce(or_, axes), reduce(or_, features)))
        return self._supports[abs(literal)]

    def features_of(self, region: Region) -> int:
        masks = (self.features[axis] for axis, _ in region.box)
        return reduce(or_, masks, self.support(region.literal)[1])

    def region(self, box: Iterable[Within], literal: int) -> Region | None:
        """With every test that must hold moved into the box. `None` is an empty region."""
        masks: dict[int, int] = {}
        news = list(box)
        while True:
            for axis, cells in news:
                masks[axis] = masks.get(axis, cells) & cells
            if not all(masks.values()) or (literal := self._given(masks, literal)) == FALSE:
                return None
            parts = self.gates.conjuncts(literal)
            news = [self._cells(item) for item in parts if self.gates[item].op == "atom"]
            if not news:
                box = sorted(Within(*item) for item in masks.items())
                return Region(tuple(box), self.gates.all_of(parts))

    def _cells(self, atom: int) -> Within:
        axis, cells = self.gates[atom].data
        return Within(axis, cells if atom > 0 else self.whole[axis] & ~cells)

    def _given(self, masks: Mapping[int, int], literal: int) -> int:
        """The test, with all that the box decides simplified away."""
        gates, axes, seen, stack = self.gates, mask_of(masks), set(), [abs(literal)]
        while stack:
            number = stack.pop()
            if number not in seen and self.support(number)[0] & axes:
                seen.add(number)
                stack += map(abs, gates[number].inputs)
        new: dict[int, int] = {}
        for number in sorted(seen):
            deadline.check()
            op, inputs, data = gates[number]
            items = [new.get(item, item) for item in inputs]
            if op == "atom":
                shared = masks[data.axis] & data.cells
                result = TRUE if shared == masks[data.axis] else number if shared else FALSE
            elif op == "at_least":
                result = gates.at_least(data[0], data[1], items)
            else:
                result = gates.all_of(items) if op == "all_of" else getattr(gates, op)(*items)
            new[number], new[-number] = result, -result
        return new.get(literal, literal)

    def halves(self, region: Region) -> list[Region]:
        """The region, cut by a middle test on the axis that bears most on its circuit."""
        flow: dict[int, float] = defaultdict(float, {abs(region.literal): 1})
        tests: dict[int, list[int]] = defaultdict(list)
        for number in reversed(self.gates.cone([region.literal])):
            op, inputs, atom = self.gates[number]
            shares = [4, 1, 1] if op == "ite" else [1] * len(inputs)
            for item, share in zip(inputs, shares, strict=True):
                flow[abs(item)] += flow[number] * share / len(inputs) / (2 if op == "ite" else 1)
            if op == "atom":
                tests[atom.axis].append(number)
        # A slanted axis that the box already has makes no polytope more involved.
        known = [axis for axis, _ in region.box if axis in tests and len(self.forms[axis]) > 1]
        axis = min(known or tests, key=lambda a: (-round(sum(flow[n] for n in tests[a]), 9), a))
        middle = sorted(tests[axis], key=self._cells)[len(tests[axis]) // 2]
        sides = [[*region.box, self._cells(sign * middle)] for sign in (1, -1)]
        return [half for box in sides if (half := self.region(box, region.literal))]

    def first_true(self, conditions: Sequence[int]) -> list[Region | None]:
        """Where each condition is the first to hold. It names only earlier ones that it may meet.

        For that test a box is packed into one integer, with a guard bit above each axis's cells:
        adding all ones to the cells carries into the guard unless they are empty.
        """
        starts = [0, *itertools.accumulate(map(len, self.cuts))]
        ones = sum(whole << start for whole, start in zip(self.whole, starts, strict=False))
        guard_of = {1 << start - 1: axis for axis, start in enumerate(starts[1:])}
        guards = sum(guard_of)
        earlier: list[tuple[int, int, bool]] = []
        regions: list[Region | None] = []
        for condition in conditions:
            deadline.check()
            if (own := self.region((), condition)) is None:
                regions.append(None)
                continue
            hull = ones ^ sum((self.whole[a] ^ cells) << starts[a] for a, cells in own.box)
            box, packed, met = list(own.box), hull, []
            for other, its_condition, is_box in reversed(earlier):
                if ((packed & other) + ones) & guards != guards:
                    continue
                uncovered = ((packed & ~other) + ones) & guards
                if is_box and uncovered.bit_count() <= 1:  # what is left is a box again
                    axis = guard_of.get(uncovered, 0)
                    box.append(Within(axis, self.whole[axis] & ~(other >> starts[axis])))
                    packed &= ~(other & self.whole[axis] << starts[axis])
                else:
                    met.append(-its_condition)
            regions.append(self.region(box, self.gates.all_of([own.literal, *met])))
            earlier.append((hull, condition, own.literal == TRUE))
        return regions

    def coordinates(self, point: Point) -> dict[str, Any]:
        return self.space.by_name(list(map(coordinate, self.space.domains, point)))

    def point(self, coordinates: Mapping[str, Any]) -> Point:
        places = ((self.listed.get(name), coordinates[name]) for name in self.space.names)
        return tuple([listed[place] if listed else rational(place) for listed, place in places])

    def cell(self, axis: int, coordinates: Mapping[str, Any]) -> int:
        return bisect_left(self.cuts[axis], (total(self.forms[axis], coordinates), True)) - 1

    def runs(self, axis: int, cells: int) -> Iterator[Span]:
        """The stretches of neighbouring cells. A finite feature's start at one of its values."""
        cuts, listed = self.cuts[axis], self._is_listed[axis]
        edges = members(cells ^ cells << 1)
        for first, end in zip(edges[::2], edges[1::2], strict=True):
            yield Span((cuts[first + 1][0], False) if listed else cuts[first], cuts[end])

    @cached_property
    def _is_listed(self) -> list[bool]:
        return [len(form) == 1 and form[0][0] in self.listed for form in self.forms]

    def polytope(self, spans: Mapping[int, Span], names: Iterable[str]) -> Polytope | None:
        """Where each axis is in its span, as a set of the named features."""
        sides = [side for axis, span in spans.items() for side in between(self.forms[axis], span)]
        return Polytope.of({name: self.spans[name] for name in names}, sides)

    def hull(self, region: Region) -> Polytope | None:
        runs = {axis: list(self.runs(axis, cells)) for axis, cells in region.box}
        spans = {axis: Span(some[0].low, some[-1].high) for axis, some in runs.items()}
        return self.polytope(spans, self.space.names)

    def around(self, region: Region, coordinates: Mapping[str, Any]) -> Polytope:
        """A convex part of a region that holds one of its points, cut by few of its tests."""
        gates, masks = self.gates, dict(region.box)
        cone = gates.cone([region.literal])
        holds = Truth(lambda atom: bool(atom[1] >> self.cell(atom[0], coordinates) & 1))  # type: ignore[arg-type,operator]
        truth = dict(zip(cone, gates.fold(cone, holds), strict=True))
        needed = {abs(region.literal)}
        for number in reversed(cone):
            op, inputs, _ = gates[number]
            if number not in needed:
                continue
            if op == "atom":
                axis, cells = self._cells(number if truth[number] else -number)
                masks[axis] = masks.get(axis, cells) & cells
            elif op == "all_of" and not truth[number]:
                failing = [item for item in inputs if truth[abs(item)] != (item > 0)]
                inputs = (next((item for item in failing if abs(item) in needed), failing[0]),)
            needed.update(map(abs, inputs))
        spans = {}
        for axis, cells in masks.items():
            place = total(self.forms[axis], coordinates)
            spans[axis] = next(span for span in self.runs(axis, cells) if span.holds(place))
        found = self.polytope(spans, self.space.names)
        assert found is not None
        return found


def _normal(atom: Below) -> tuple[Form, Cut, int]:
    """A sum whose first weight is 1, a cut, and whether the test is for below (1) or above (-1)."""
    unit = mpq(atom.terms[0][1])
    form = tuple((name, weight / unit) for name, weight in atom.terms)
    return form, (atom.bound / unit, atom.strict == (unit < 0)), 1 if unit > 0 else -1

"""Convex sets with rational sides, each open or closed: a box, and slanted sides that cut it.

Integration and maximisation both remove one variable at a time, by moving to the facets on which
it is least or greatest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from gmpy2 import mpq

from fxshap.models.polynomial import Polynomial

T = TypeVar("T")

Cut = tuple[Any, bool]
"""A place on the line: just before a number (false), or just after it (true)."""

Form = tuple[tuple[str, Any], ...]
"""A weighted sum of variables, sorted by name."""

Side = tuple[Form, Cut]
"""The sum lies below the cut."""


class Span(NamedTuple):
    """The numbers between two cuts."""

    low: Cut
    high: Cut

    @property
    def ends(self) -> tuple[Any, Any]:
        return self.low[0], self.high[0]

    def holds(self, number: Any) -> bool:
        return self.low <= (number, False) and (number, True) <= self.high


class Facet(NamedTuple):
    """Where `value`, of the other variables, is a variable's upper end (`sign` 1) or lower (-1)."""

    sign: int
    value: Polynomial
    rest: Polytope


class Polytope(NamedTuple):
    """Each side has several variables, a first weight of 1 or -1, and cuts into the box."""

    spans: tuple[tuple[str, Span], ...]
    sides: tuple[Side, ...] = ()

    @staticmethod
    def of(spans: Mapping[str, Span], sides: Iterable[Side]) -> Polytope | None:
        """The simplest form. `None` says that it is empty; an empty one may also go unnoticed."""
        spans = dict(spans)
        slanted: dict[Form, Cut] = {}
        for form, (end, closed) in sides:
            if not form:
                if (end, closed) < (0, True):
                    return None
            elif len(form) == 1:
                ((name, weight),) = form
                low, high = spans[name]
                if weight > 0:
                    spans[name] = Span(low, min(high, (end / weight, closed)))
                else:
                    spans[name] = Span(max(low, (end / weight, not closed)), high)
            else:
                unit = abs(form[0][1])
                form, cut = tuple([(name, w / unit) for name, w in form]), (end / unit, closed)
                slanted[form] = min(cut, slanted.get(form, cut))
        if any(span.low >= span.high for span in spans.values()):
            return None
        kept = []
        for form, cut in slanted.items():
            span, back = reach(form, spans), slanted.get(negated(form))
            if cut <= span.low or (back and cut <= (-back[0], not back[1])):
                return None
            if cut < span.high:
                kept.append((form, cut))
        return Polytope(tuple(sorted(spans.items())), tuple(sorted(kept)))

    @property
    def ranges(self) -> dict[str, tuple[Any, Any]]:
        return {name: span.ends for name, span in self.spans}

    def all_sides(self) -> Iterator[Side]:
        """The box's too."""
        for name, span in self.spans:
            yield from between(((name, mpq(1)),), span)
        yield from self.sides

    def holds(self, point: Mapping[str, Any]) -> bool:
        return all((total(form, point), True) <= cut for form, cut in self.all_sides())

    def closure(self) -> Polytope:
        spans = [(name, closed_span(*span.ends)) for name, span in self.spans]
        return Polytope(tuple(spans), tuple((form, (cut[0], True)) for form, cut in self.sides))

    def pinned(self, values: Mapping[str, Any]) -> Polytope | None:
        """The slice where some variables have these values, as a set of the other variables."""
        if not all(span.holds(values[name]) for name, span in self.spans if name in values):
            return None
        sides = [
            (
                tuple([term for term in form if term[0] not in values]),
                (end - sum(w * values[name] for name, w in form if name in values), closed),
            )
            for form, (end, closed) in self.sides
        ]
        return Polytope.of({name: span for name, span in self.spans if name not in values}, sides)

    def only(self, names: Iterable[str]) -> Polytope:
        """The part that concerns these variables, which no side may tie to another."""
        names = set(names)
        spans = tuple([item for item in self.spans if item[0] in names])
        return Polytope(spans, tuple([side for side in self.sides if side[0][0][0] in names]))

    def components(self, ties: Iterable[Sequence[str]] = ()) -> list[list[str]]:
        """The variables, in groups that no side and no further tie joins."""
        groups = [[name] for name, _ in self.spans]
        groups += [[name for name, _ in form] for form, _ in self.sides] + list(map(list, ties))
        bits = {name: 1 << at for at, (name, _) in enumerate(self.spans)}
        joined = connected(groups, lambda names: sum(bits[name] for name in names))
        return [sorted({name for names in group for name in names}) for group in joined if group[0]]

    def facets(self, name: str, disjoint: bool) -> Iterator[Facet]:
        """If `disjoint`, each stretch of some length along `name` has one facet of each sign."""
        ends = self._ends(name)
        for at, (sign, value) in enumerate(ends):
            closed = [not disjoint or (s == sign and n > at) for n, (s, _) in enumerate(ends)]
            closed[at] = True
            if rest := self._within(name, value, ends, closed):
                yield Facet(sign, value, rest)

    def along(self, name: str, value: Polynomial) -> Polytope | None:
        """Of a closed set: the slice where a variable equals a linear function of the others."""
        ends = self._ends(name)
        return self._within(name, value, ends, [True] * len(ends))

    def _ends(self, name: str) -> list[tuple[int, Polynomial]]:
        low, high = dict(self.spans)[name].ends
        ends = [(-1, Polynomial.linear((), low)), (1, Polynomial.linear((), high))]
        for form, (end, _) in self.sides:
            if weight := dict(form).get(name):
                others = [(other, -w / weight) for other, w in form if other != name]
                ends.append((1 if weight > 0 else -1, Polynomial.linear(others, end / weight)))
        return ends

    def _within(
        self, name: str, value: Polynomial, ends: list[tuple[int, Polynomial]], closed: list[bool]
    ) -> Polytope | None:
        sides = [side for side in self.sides if all(other != name for other, _ in side[0])]
        for (sign, end), is_closed in zip(ends, closed, strict=True):
            excess = value - end if sign > 0 else end - value
            sides.append((tuple(sorted(excess.weights.items())), (-mpq(excess.offset), is_closed)))
        return Polytope.of({other: span for other, span in self.spans if other != name}, sides)


def closed_span(low: Any, high: Any) -> Span:
    return Span((low, False), (high, True))


def negated(form: Form) -> Form:
    return tuple([(name, -weight) for name, weight in form])


def between(form: Form, span: Span) -> tuple[Side, Side]:
    """The two sides that keep a sum in a span."""
    return (negated(form), (-span.low[0], not span.low[1])), (form, span.high)


def total(form: Form, point: Mapping[str, Any]) -> Any:
    return sum(weight * point[name] for name, weight in form)


def reach(form: Form, spans: Mapping[str, Span]) -> Span:
    """The values of a sum over a box."""
    low = high = 0
    reaches_low = reaches_high = True
    for name, weight in form:
        (start, after_start), (end, after_end) = spans[name]
        if weight < 0:
            start, after_start, end, after_end = end, not after_end, start, not after_start
        low, high = low + weight * start, high + weight * end
        reaches_low, reaches_high = reaches_low and not after_start, reaches_high and after_end
    return Span((low, not reaches_low), (high, reaches_high))


def connected(items: Iterable[T], mask: Callable[[T], int]) -> list[list[T]]:
    """The items in groups, such that masks in different groups share no bit."""
    groups: list[tuple[int, list[T]]] = []
    seen = 0
    for item in items:
        bits, members = mask(item), [item]
        if bits & seen:
            touched = [group for group in groups if group[0] & bits]
            groups = [group for group in groups if not group[0] & bits]
            members = touched[0][1]
            members += [other for _, others in touched[1:] for other in others] + [item]
            bits |= sum(other for other, _ in touched)
        seen |= bits
        groups.append((bits, members))
    return [members for _, members in groups]

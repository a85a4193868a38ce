"""Continuity, differentiability and Lipschitz constants along a piecewise model's real features.

Pieces meet at a point x if they hold at x + e d for two directions d and every small e > 0, which
is a linear question for Z3. On the planes through x, their difference vanishes to some order: 0 is
a jump, and k + 1 leaves k continuous derivatives. That order holds on the whole face, which is then
ruled out. A continuous model's Lipschitz constant is the greatest dual norm of a gradient.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.errors import InputError
from fxshap.geometry.peak import Peak, Search, Values
from fxshap.geometry.polytope import Polytope, closed_span
from fxshap.logic.germs import Germs, Held
from fxshap.models.piecewise import Piecewise, constant_of
from fxshap.models.polynomial import Polynomial
from fxshap.values import Value, rational, show

RELATIVE_GAP = Fraction(1, 10**9)
MAX_STEPS = 2000

_NORMAL = "\0"  # starts the names of variables of our own


@dataclass(frozen=True)
class Discontinuity:
    """The output at `point` is `value`, but it tends to `limit` on the way there from `towards`."""

    point: dict[str, Value]
    value: Value
    limit: Value
    towards: dict[str, Value]


@dataclass(frozen=True, eq=False)
class Bounds:
    """A number that is proved to lie from `low` to `high`. If `exact`, it equals that number."""

    low: Fraction | float
    high: Fraction | float

    @property
    def exact(self) -> bool:
        return self.low == self.high

    def __float__(self) -> float:
        return float(self.high)

    def __eq__(self, other: object) -> bool:
        ends = (other.low, other.high) if isinstance(other, Bounds) else (other, other)
        return (self.low, self.high) == ends

    def __hash__(self) -> int:
        return hash(self.high)

    def __str__(self) -> str:
        return show(self.low) if self.exact else f"{float(self.low):.10g} to {float(self):.10g}"


def discontinuity(model: Piecewise) -> Discontinuity | None:
    germs = Germs(model, ("point", "any"))
    for order, meeting, planes in _seams(germs, 1):
        if order == 0:
            return _jump(germs, meeting, planes)
    return None


def differentiability(model: Piecewise) -> float:
    if discontinuity(model):
        return -1
    order = math.inf
    for found, _, _ in _seams(Germs(model, ("open", "open")), math.inf):
        if (order := min(order, found - 1)) == 0:
            break
    return order


def _seams(germs: Germs, enough: float) -> Iterator[tuple[float, Any, list[Polynomial]]]:
    """Faces where different pieces meet, with their orders, until none can have a lower one."""
    while meeting := germs.next():
        first, second = (germs.polynomials[number] for number in meeting.pieces)
        difference, planes = first - second, germs.planes(meeting.place)
        order = _order(difference, planes)
        yield order, meeting, planes
        enough = min(enough, order)
        # The fewer planes are named, the more is ruled out at once.
        needed = next(([one] for one in planes if _order(difference, [one]) >= enough), planes)
        for plane in list(needed):
            fewer = [other for other in needed if other is not plane]
            needed = fewer if _order(difference, fewer) >= enough else needed
        germs.rule_out(meeting.pieces, needed)


def _coordinates(planes: Sequence[Polynomial], listed: int) -> list[tuple[str, Polynomial]]:
    """Substitutions, in order, that make each independent plane a variable of its own.

    The first `listed` planes hold a finite feature at its value, and get no variable.
    """
    steps: list[tuple[str, Polynomial]] = []
    for number, plane in enumerate(planes):
        for name, value in steps:
            plane = plane.substituted(name, value)
        if free := [name for name in plane.variables if not name.startswith(_NORMAL)]:
            normal = Polynomial.variable(f"{_NORMAL}{number}").scaled(number >= listed)
            away = (normal - plane).scaled(1 / mpq(plane.weights[free[0]]))
            steps.append((free[0], Polynomial.variable(free[0]) + away))
    return steps


def _order(difference: Polynomial, planes: Sequence[Polynomial]) -> float:
    """The least order of a derivative that is not 0 all over the face."""
    for name, value in _coordinates(planes, sum(isinstance(p, Held) for p in planes)):
        difference = difference.substituted(name, value)
    orders = (sum(k for name, k in m if name.startswith(_NORMAL)) for m in difference.terms)
    return min(orders, default=math.inf)


def _jump(germs: Germs, meeting: Any, planes: list[Polynomial]) -> Discontinuity:
    """The pieces differ somewhere on the face, so they do near the meeting, if not at it."""
    axes, model = germs.axes, germs.model
    first, second = (germs.polynomials[number] for number in meeting.pieces)
    steps, chance, size = _coordinates(planes, len(planes)), random.Random(0), mpq(1)
    place = meeting.place
    while first(place) == second(place) or germs.signs(place) != germs.signs(meeting.place):
        deadline.check()
        place = {x: at + size * chance.randint(-9, 9) / 10 for x, at in meeting.place.items()}
        for name, value in reversed(steps):
            place[name] = value(place)
        size /= 2
    piece = model.pieces[meeting.pieces[1]]
    limit = constant_of(piece) if model.classes else rational(second(place))
    point, towards = axes.point(place), axes.point(germs.stepped(place, meeting.directions[1]))
    by_name = model.space.by_name
    return Discontinuity(by_name(point), model.evaluate(point), limit, by_name(towards))


def lipschitz_constant(model: Piecewise, norm: Any) -> Bounds:
    norm = math.inf if norm in ("inf", "max") else norm
    if norm not in (1, 2, math.inf):
        raise InputError(f"norm must be 1, 2 or inf, not {norm!r}")
    if discontinuity(model):
        return Bounds(math.inf, math.inf)
    germs = Germs(model, ("open",))
    search, peaks = Search(germs.axes.listed), [Peak(mpq(0), mpq(0), {})]
    while meeting := germs.next():
        (number,) = meeting.pieces
        gradient = germs.polynomials[number].gradient
        slopes = {x: slope for x, slope in gradient.items() if x not in germs.axes.listed}
        inside = germs.stepped(meeting.place, meeting.directions[0])
        part = germs.part(number, inside)
        peaks += _steepness(search, slopes, norm, part, inside)
    top = Peak.over((peak, {}) for peak in peaks)
    for _ in range(MAX_STEPS):
        if top.high - top.low <= RELATIVE_GAP * top.low:
            break
        search.refine(top)
    low, high = rational(top.low), rational(top.high)
    return Bounds(_root(low, False), _root(high, True)) if norm == 2 else Bounds(low, high)


def _steepness(
    search: Search, slopes: dict[str, Polynomial], norm: float, part: Polytope, inside: Values
) -> list[Peak]:
    """Peaks whose greatest is the gradient's dual norm, or under the norm 2 its square."""
    if norm == 1:
        return [search.start(s.scaled(k), part, inside) for s in slopes.values() for k in (1, -1)]
    if norm == 2:
        return [search.start(Polynomial.sum(s * s for s in slopes.values()), part, inside)]
    signs = {_NORMAL + name: slope for name, slope in slopes.items()}
    spans = dict(part.spans) | dict.fromkeys(signs, closed_span(mpq(-1), mpq(1)))
    signed = Polynomial.sum(slope * Polynomial.variable(sign) for sign, slope in signs.items())
    wider = Polytope(tuple(sorted(spans.items())), part.sides)
    return [search.start(signed, wider, inside | dict.fromkeys(signs, mpq(0)))]


def _root(square: Fraction, up: bool) -> Fraction:
    """Exact if it is rational, and else rounded at about the twentieth digit."""
    scale = square.denominator * 10**20
    below = math.isqrt(int(square * scale**2))
    return Fraction(below + (up and below**2 < square * scale**2), scale)

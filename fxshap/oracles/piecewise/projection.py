"""The exact Euclidean distance to the dissimilar points of a piecewise linear model.

Z3 proposes a convex part that may hold something closer, judging by tangents to the squares. The
sample is projected on that part's closure, as a least-distance program (Lawson and Hanson) in
rationals, and the part is ruled out.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from fxshap import deadline
from fxshap.encodings.piecewise import Encoding
from fxshap.encodings.smt import real
from fxshap.geometry.axes import Axes, Region
from fxshap.geometry.polytope import Form, Polytope, closed_span, total
from fxshap.models.gates import Gates
from fxshap.models.piecewise import first_true, where_similar
from fxshap.oracles.base import Proof
from fxshap.oracles.smt import SmtOracle
from fxshap.oracles.smt.closest import TOLERANCE, Least, Ruler


def by_projection(
    oracle: SmtOracle, fixed: int, ruler: Ruler, limit: Fraction | None
) -> Least | None:
    encoding = oracle.shared.encoding
    assert isinstance(encoding, Encoding)
    axes = _dissimilar(oracle, encoding)
    own, sliding = axes.coordinates(oracle.sample.point), {axes.space.names[i] for i in ruler.reals}
    terms, best = [ruler.links()], None
    while True:
        bound = best.total if best else limit
        relation = "<" if best and not best.tolerance else "<="
        closer = [] if bound is None else [f"({relation} {ruler.objective} {real(bound)})"]
        if isinstance(answer := oracle.check(fixed, terms + closer), Proof):
            return best
        inside = axes.coordinates(answer.point())
        part = axes.around(Region((), axes.roots[0]), inside)
        pins = {name: place for name, place in inside.items() if name not in sliding}
        free = part.pinned(pins)
        assert free is not None
        nearest = pins | _projection(own, free)
        size, attained = ruler.total(axes.point(nearest)), part.holds(nearest)
        if bound is None or size < bound or (size == bound and attained):
            places, share = nearest, mpq(1)
            farthest = ruler.farthest(size, TOLERANCE, limit)
            while not part.holds(places) or ruler.total(axes.point(places)) > farthest:
                places = {x: nearest[x] + share * (inside[x] - nearest[x]) for x in own}
                share /= 1000
            best = Least(size, axes.point(places), TOLERANCE * (not attained))
        held = {name: closed_span(place, place) for name, place in pins.items()}
        seen = Polytope(tuple((dict(part.spans) | held).items()), part.sides)
        terms += [ruler.tangents(axes.point(nearest)), f"(not {encoding.inside(seen)})"]


def _dissimilar(oracle: SmtOracle, encoding: Encoding) -> Axes:
    """Axes whose one root holds at the dissimilar points that the constraints allow."""
    model, rules, gates = encoding.model, oracle.shared.constraints, Gates()
    regions = first_true(gates, model.gates.fold(model.conditions, gates))
    differs = gates.any_of(
        gates.all_of([region, -where_similar(gates, piece, oracle.sample.similar)])
        for region, piece in zip(regions, model.pieces, strict=True)
    )
    allowed = rules.literal_in(gates) if rules else gates.true
    return Axes(model.space, gates, [gates.all_of([differs, allowed])])


def _projection(origin: dict[str, Any], polytope: Polytope) -> dict[str, Any]:
    """The nearest point of the closure, which must not be empty.

    With the origin at 0 and sides a x <= b, take u >= 0 that minimises |sum u (a, b) + (0, 1)|. If
    that residual is (r, s), the point is -r / s.
    """
    sides = [(form, end - total(form, origin)) for form, (end, _) in polytope.all_sides()]
    names = [name for name, _ in polytope.spans]
    active: dict[int, Any] = {}
    while True:
        residual, last = dict.fromkeys(names, mpq(0)), mpq(1)
        for at, amount in active.items():
            last += amount * sides[at][1]
            for name, weight in sides[at][0]:
                residual[name] += amount * weight
        slopes = [total(form, residual) + room * last for form, room in sides]
        if min(slopes) >= 0:
            return {name: origin[name] - residual[name] / last for name in names}
        active[slopes.index(min(slopes))] = mpq(0)
        while True:
            wanted = dict(zip(active, _least_squares([sides[at] for at in active]), strict=True))
            blocked = [active[at] / (active[at] - u) for at, u in wanted.items() if u < 0]
            share = min(blocked, default=1)
            moved = {at: amount + share * (wanted[at] - amount) for at, amount in active.items()}
            active = {at: amount for at, amount in moved.items() if amount}
            if not blocked:
                break


def _least_squares(sides: Sequence[tuple[Form, Any]]) -> list[Any]:
    """The normal equations of independent sides, by Gauss-Jordan elimination."""
    rows = []
    for form, room in sides:
        weights = dict(form)
        products = [sum(w * weights.get(x, 0) for x, w in other) + room * r for other, r in sides]
        rows.append([*products, -room])
    for at in range(len(rows)):
        deadline.check()
        pivot = rows[at] = [entry / rows[at][at] for entry in rows[at]]
        for number, row in enumerate(rows):
            if number != at and row[at]:
                rows[number] = [a - row[at] * b for a, b in zip(row, pivot, strict=True)]
    return [row[-1] for row in rows]

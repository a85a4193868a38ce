"""Which pieces hold right beside a point, as linear SMT.

A germ is x + e d for every small e > 0. It is below a plane if x is, or if x is on the plane and d
points down. So a germ lies in one cell of each axis, and the conditions hold of it as of a point.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import z3
from gmpy2 import mpq

from fxshap import deadline
from fxshap.encodings.piecewise import Encoding, exact
from fxshap.encodings.smt import _GateTerms, joined
from fxshap.errors import Undecided
from fxshap.geometry.axes import Axes
from fxshap.geometry.peak import Values
from fxshap.geometry.polytope import Cut, Form, Polytope, Span, closed_span, total
from fxshap.models.gates import Atom
from fxshap.models.piecewise import Piecewise, first_true
from fxshap.models.polynomial import Polynomial


class Held(Polynomial):
    """The plane on which a finite feature has one value. No derivative crosses it."""


class Meeting(NamedTuple):
    """A point, and for each germ there its piece and its direction."""

    place: Values
    pieces: tuple[int, ...]
    directions: list[Values]


class Germs:
    """Germs at one point, in pieces that differ. Finite features stay as they are.

    A germ of the kind "point" does not move, and one of the kind "open" lies on no plane.
    """

    def __init__(self, model: Piecewise, kinds: Sequence[str]) -> None:
        self.model, self.kinds = model, kinds
        self.axes = axes = Axes(model.space, model.gates, model.conditions)
        codes = {label: code for code, label in enumerate(model.classes or ())}
        self.polynomials = [
            (Polynomial.constant(codes[piece]) if isinstance(piece, str) else piece).fast
            for piece in model.pieces
        ]
        self._planes = [
            (form, end)
            for form, cuts in zip(axes.forms, axes.cuts, strict=True)
            if any(name not in axes.listed for name, _ in form)
            for end in sorted({end for end, _ in cuts})
        ]
        self.solver = z3.SimpleSolver(ctx=z3.Context())
        self.solver.set("ctrl_c", False)
        self._pending = list(self._commands())

    def _commands(self) -> Iterator[str]:
        axes, germs = self.axes, range(len(self.kinds))
        for position, name in enumerate(axes.space.names):
            for prefix in "x", *(f"d{germ}_" for germ in germs):
                yield f"(declare-const {prefix}{position} Real)"
            if name in axes.listed:
                options = (f"(= x{position} {exact(place)})" for place in axes.listed[name])
                yield f"(assert {joined('or', options)})"
        twins: dict[Polynomial, int] = {}
        self._twins = [twins.setdefault(one, n) for n, one in enumerate(self.polynomials)]
        for germ, kind in enumerate(self.kinds):
            for position, name in enumerate(axes.space.names):
                yield f"(assert {self._within(germ, axes.forms[position], axes.spans[name])})"
                if kind == "point" or name in axes.listed:
                    yield f"(assert (= d{germ}_{position} 0.0))"
            for form in dict(self._planes) if kind == "open" else ():
                yield f"(assert (distinct {self._sum(f'd{germ}_', form)} 0.0))"
            yield from self._pieces(germ)
        if len(self.kinds) == 2:
            yield from (f"(assert (not (and in0_{n} in1_{n})))" for n in twins.values())

    def _pieces(self, germ: int) -> Iterator[str]:
        """Defines, for the first of each set of equal pieces, whether one holds the germ."""

        def test(atom: Atom) -> str:
            axis, cells = atom[0], atom[1]
            runs = self.axes.runs(axis, cells)  # type: ignore[arg-type]
            return joined("or", (self._within(germ, self.axes.forms[axis], run) for run in runs))  # type: ignore[call-overload]

        gates, terms = self.axes.gates, _GateTerms(Encoding(self.model), f"gate{germ}_")
        regions = gates.fold(first_true(gates, self.axes.roots), terms, test)
        yield from terms.commands
        equal: dict[int, list[str]] = {}
        for number, region in enumerate(regions):
            yield f"(declare-const is{germ}_{number} Bool) (assert (= is{germ}_{number} {region}))"
            equal.setdefault(self._twins[number], []).append(f"is{germ}_{number}")
        for number, names in equal.items():
            yield f"(define-fun in{germ}_{number} () Bool {joined('or', names)})"
        which = (f"(=> is{germ}_{n} (= piece{germ} {n}.0))" for n in range(len(regions)))
        yield f"(declare-const piece{germ} Real) (assert {joined('and', which)})"

    def _sum(self, prefix: str, form: Iterable[tuple[str, Any]]) -> str:
        positions = self.axes.space.positions
        return joined("+", (f"(* {exact(w)} {prefix}{positions[name]})" for name, w in form))

    def _below(self, germ: int, form: Form, cut: Cut) -> str:
        at, end, slope = self._sum("x", form), exact(cut[0]), self._sum(f"d{germ}_", form)
        return f"(or (< {at} {end}) (and (<= {at} {end}) ({'<=' if cut[1] else '<'} {slope} 0.0)))"

    def _within(self, germ: int, form: Form, span: Span) -> str:
        return (
            f"(and (not {self._below(germ, form, span.low)}) {self._below(germ, form, span.high)})"
        )

    def next(self) -> Meeting | None:
        """A meeting that is not ruled out yet."""
        text, self._pending, solver = "\n".join(self._pending), [], self.solver

        def work() -> Meeting | None:
            solver.from_string(text)
            if (answer := solver.check()) == z3.unknown:
                raise Undecided(f"Z3 could not decide the query ({solver.reason_unknown()})")
            return self._meeting(solver.model()) if answer == z3.sat else None

        return deadline.detached(work, solver.ctx.interrupt)

    def _meeting(self, found: z3.ModelRef) -> Meeting:
        def value(name: str) -> Any:
            return mpq(found.eval(z3.Real(name, found.ctx), model_completion=True).as_string())

        def values(prefix: str) -> Values:
            return {name: value(f"{prefix}{at}") for at, name in enumerate(self.axes.space.names)}

        germs = range(len(self.kinds))
        pieces = tuple(int(value(f"piece{germ}")) for germ in germs)
        return Meeting(values("x"), pieces, [values(f"d{germ}_") for germ in germs])

    def planes(self, place: Values) -> list[Polynomial]:
        """Linear functions that are 0 just on the least face of a point, `Held` ones first."""
        held = [Held(Polynomial.linear([(x, mpq(1))], -place[x]).terms) for x in self.axes.listed]
        through = zip(self._planes, self.signs(place), strict=True)
        return [
            *held,
            *(Polynomial.linear(form, -end) for (form, end), sign in through if not sign),
        ]

    def signs(self, place: Values) -> list[int]:
        sums = {form: total(form, place) for form in self.axes.forms}
        return [(sums[form] > end) - (sums[form] < end) for form, end in self._planes]

    def stepped(self, place: Values, direction: Values) -> Values:
        """A point of a germ's cell, from which the way to the germ crosses no plane."""
        rates = ((end - total(form, place), total(form, direction)) for form, end in self._planes)
        step = min((room / rate for room, rate in rates if room * rate > 0), default=mpq(0)) / 2
        return {name: at + step * direction[name] for name, at in place.items()}

    def rule_out(self, pieces: Sequence[int], planes: Sequence[Polynomial]) -> None:
        """No more meetings of these two pieces on all of these planes."""
        first, second = (self._twins[number] for number in pieces)
        on = [f"(= {self._sum('x', p.weights.items())} {exact(-p.offset)})" for p in planes]
        for a, b in (first, second), (second, first):
            self._pending.append(f"(assert (not (and in0_{a} in1_{b} {' '.join(on)})))")

    @cached_property
    def _regions(self) -> list[Any]:
        return self.axes.first_true(self.axes.roots)

    def part(self, number: int, inside: Values) -> Polytope:
        """A convex part of a piece that holds a point, and is now ruled out.

        A finite feature on a slanted side is held, since the part may be flat at its other values.
        """
        part = self.axes.around(self._regions[number], inside)
        tied = {name for form, _ in part.sides for name, _ in form if name in self.axes.listed}
        spans = dict(part.spans) | {name: closed_span(inside[name], inside[name]) for name in tied}
        part = Polytope(tuple(spans.items()), part.sides)
        sides = (self._below(0, form, cut) for form, cut in part.all_sides())
        self._pending.append(f"(assert (not {joined('and', sides)}))")
        return part

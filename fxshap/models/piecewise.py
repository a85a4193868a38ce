"""Polynomial pieces under linear conditions, over real and finite features. Numbers are exact."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from fxshap import deadline
from fxshap.domains import Domain, Finite, Interval
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.models.gates import TRUE, Atom, Below, Gates, Is, Truth
from fxshap.models.polynomial import MAX_DEGREE, Polynomial
from fxshap.sample import Similarity
from fxshap.space import Point, Rows, Space
from fxshap.values import MISSING, Value, from_json, rational, show, to_json

if TYPE_CHECKING:
    from fxshap.logic.smoothness import Bounds, Discontinuity

MAX_PIECES = 10_000
_ROWS_AT_ONCE = 1 << 12

Piece = Polynomial | str
"""What a model gives where a condition is the first to hold: a polynomial's value, or a label."""


class Piecewise(Model):
    """The first of `conditions` that holds picks the piece. They leave no gap (see `checked`).

    If no piece depends on a feature, the model is a classifier and their values are its `classes`.
    """

    kind = "piecewise"

    def __init__(
        self, space: Space, gates: Gates, conditions: Sequence[int], pieces: Sequence[Piece]
    ) -> None:
        self.space, self.gates = space, gates
        self.conditions, self.pieces = tuple(conditions), tuple(pieces)
        self.degree = max(0 if isinstance(piece, str) else piece.degree for piece in pieces)
        self.classes = None if self.degree else tuple(sorted(set(map(constant_of, pieces))))

    def evaluate(self, point: Point) -> Value:
        values = self.space.by_name(point)
        holds = self.gates.fold(self.conditions, Truth(lambda atom: atom.holds(values)))
        piece = self.pieces[holds.index(True)]
        if isinstance(piece, str) or self.classes:
            return constant_of(piece)
        return Fraction(piece({name: rational(values[name]) for name in piece.variables}))

    def outputs(self, rows: Rows) -> np.ndarray:
        """Labels or whole classes in a plain array, and all other outputs as `Fraction`s."""
        outputs = np.empty(len(rows), object)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            outputs[part] = self._outputs(rows.take(part))
        plain = self.classes and not any(isinstance(label, Fraction) for label in self.classes)
        return outputs.astype(np.array(self.classes).dtype) if plain else outputs

    def _outputs(self, rows: Rows) -> np.ndarray:
        from gmpy2 import mpq

        space, exact = self.space, np.frompyfunc(mpq, 1, 1)
        codes, numbers = {}, {}
        for position, (name, domain) in enumerate(zip(space.names, space.domains, strict=True)):
            if isinstance(domain, Finite):
                codes[name] = rows.matrix[:, position].astype(np.intp)
                if domain.numeric:
                    numbers[name] = exact([rational(v) for v in domain.values])[codes[name]]
            else:
                numbers[name] = exact(rows.kept[position])

        def holds(atom: Atom) -> np.ndarray:
            if isinstance(atom, Is):
                values = space.values(space.positions[atom.feature])
                return np.array([value in atom.values for value in values])[codes[atom.feature]]
            excess = Polynomial.linear(atom.terms, -atom.bound).fast(numbers)
            return excess < 0 if atom.strict else excess <= 0

        outputs, left = np.empty(len(rows), object), np.ones(len(rows), bool)
        truths = self.gates.fold(self.conditions, Truth(holds))
        for piece, truth in zip(self.pieces, truths, strict=True):
            deadline.check()
            here, left = left & truth, left & (truth ^ True)
            if isinstance(piece, str) or self.classes:
                outputs[here] = constant_of(piece)
            elif here.any():
                values = piece.fast({name: numbers[name][here] for name in piece.variables})
                outputs[here] = np.frompyfunc(rational, 1, 1)(values)
        return outputs

    def discontinuity(self, timeout: float | None = None) -> Discontinuity | None:
        """A point where the output jumps as real features move, or `None`: a proof of none."""
        from fxshap.logic.smoothness import discontinuity

        with deadline.within(timeout):
            return discontinuity(self)

    def is_continuous(self, timeout: float | None = None) -> bool:
        return self.discontinuity(timeout) is None

    def differentiability(self, timeout: float | None = None) -> float:
        """How many continuous derivatives there are: -1 with a jump, 0 with a kink, up to inf."""
        from fxshap.logic.smoothness import differentiability

        with deadline.within(timeout):
            return differentiability(self)

    def lipschitz_constant(self, norm: Any = 2, timeout: float | None = None) -> Bounds:
        """The least C with |f(x) - f(y)| <= C |x - y|, where x and y differ in real features."""
        from fxshap.logic.smoothness import lipschitz_constant

        with deadline.within(timeout):
            return lipschitz_constant(self, norm)

    def body(self) -> dict[str, Any]:
        pieces = [
            piece if isinstance(piece, str) else [[m, to_json(n)] for m, n in piece.terms.items()]
            for piece in self.pieces
        ]
        return {"conditions": self.gates.to_json(self.conditions), "pieces": pieces}


def constant_of(piece: Piece) -> Value:
    """The output of a piece that depends on no feature."""
    if isinstance(piece, str):
        return piece
    return int(piece.offset) if piece.offset.denominator == 1 else piece.offset


def first_true(gates: Gates, conditions: Sequence[int]) -> list[int]:
    """For each condition, the test that it holds and no earlier one does."""
    regions, none_yet = [], TRUE
    for condition in conditions:
        regions.append(gates.all_of([none_yet, condition]))
        none_yet = gates.all_of([none_yet, -condition])
    return regions


def at_most(gates: Gates, linear: Polynomial, bound: Any) -> int:
    """The test that a polynomial of degree 0 or 1 does not exceed the bound."""
    if not linear.degree:
        return TRUE if linear.offset <= bound else -TRUE
    return gates.atom(Below(tuple(sorted(linear.weights.items())), bound - linear.offset, False))


def where_similar(gates: Gates, piece: Piece, similar: Similarity) -> int:
    """The test that a label, a constant or a linear piece gives a similar output."""
    if isinstance(piece, str) or not piece.degree:
        return TRUE if similar(constant_of(piece)) else -TRUE
    low, high = similar.prediction - similar.delta, similar.prediction + similar.delta
    return gates.all_of([at_most(gates, piece, high), at_most(gates, -piece, -low)])


def checked(
    space: Space, gates: Gates, conditions: Sequence[int], pieces: Sequence[Piece]
) -> Piecewise:
    """The model of these pieces, once it is proved that they cover the space."""
    for name, domain in zip(space.names, space.domains, strict=True):
        _check_domain(name, domain)
    if len({isinstance(piece, str) for piece in pieces}) > 1:
        raise InputError("the pieces must be all labels, or all numbers and polynomials")
    if TRUE in conditions:
        count = conditions.index(TRUE) + 1
        return Piecewise(space, gates, conditions[:count], pieces[:count])
    from fxshap.oracles.smt import point_where

    model = Piecewise(space, gates, conditions, pieces)
    gap = point_where(model, gates, -gates.any_of(conditions))
    if gap is not None:
        point = ", ".join(f"{name} = {show(value)}" for name, value in space.by_name(gap).items())
        raise InputError(
            f"the pieces leave a gap: no condition holds at {point}; add a piece for it, or end "
            "with the condition 'true'"
        )
    return model


def _check_domain(name: str, domain: Domain) -> None:
    if isinstance(domain, Finite):
        if domain.open or MISSING in domain.codes:
            raise InputError(f"{name!r} cannot have a missing value in a piecewise model")
    elif not isinstance(domain, Interval) or domain.low >= domain.high:
        raise InputError(
            f"the range of {name!r} needs low < high; give listed values as a list, as in [0, 1]"
        )


def restore(space: Space, body: Mapping[str, Any]) -> Piecewise:
    def numeric(name: str) -> str:
        domain = space.domains[space.position(name)]
        if isinstance(domain, Finite) and not domain.numeric:
            raise InputError(f"{name!r} has labels, so it cannot be used as a number")
        return str(name)

    def atom(test: Atom) -> int:
        if isinstance(test, Is):
            position = space.position(test.feature)
            return gates.among(space, position, test.values & set(space.values(position)))
        linear = Polynomial.linear([(numeric(name), w) for name, w in test.terms], -test.bound)
        return -at_most(gates, -linear, 0) if test.strict else at_most(gates, linear, 0)

    def term(factors: Any, number: Any) -> Polynomial:
        powers = {numeric(name): power for name, power in factors}
        if len(powers) < len(factors) or not all(
            type(power) is int and 0 < power <= MAX_DEGREE for power in powers.values()
        ):
            raise InputError(f"{factors!r} is not a product of powers of features")
        return Polynomial({tuple(sorted(powers.items())): rational(from_json(number))})

    gates = Gates()
    saved, roots = Gates.from_json(body["conditions"])
    pieces = [
        piece if isinstance(piece, str) else Polynomial.sum(term(*item) for item in piece)
        for piece in body["pieces"]
    ]
    if not pieces or len(pieces) != len(roots):
        raise InputError("each piece needs one condition")
    return checked(space, gates, saved.fold(roots, gates, atom), pieces)

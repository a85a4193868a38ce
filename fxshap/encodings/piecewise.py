"""A piecewise model in SMT-LIB: a Boolean for each piece's region, and a macro for its value.

A macro costs nothing until a term uses it, so questions about regions alone stay linear.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fxshap.domains import Finite
from fxshap.encodings.smt import SmtEncoding, joined, real
from fxshap.models.gates import Gates
from fxshap.models.piecewise import Piecewise, constant_of, first_true
from fxshap.models.polynomial import Polynomial
from fxshap.sample import Similarity
from fxshap.values import rational

if TYPE_CHECKING:
    from fxshap.geometry.polytope import Polytope


def exact(number: Any) -> str:
    """The term for a rational of any type."""
    return real(rational(number))


class Encoding(SmtEncoding):
    model: Piecewise

    @cached_property
    def _regions(self) -> tuple[list[str], list[str]]:
        gates = Gates()
        conditions = self.model.gates.fold(self.model.conditions, gates)
        return self.gates(gates, first_true(gates, conditions), "test")

    @property
    def regions(self) -> list[str]:
        """For each piece, the term that says it gives the output."""
        return self._regions[1]

    def definitions(self) -> Iterator[str]:
        for position, domain in enumerate(self.space.domains):
            if isinstance(domain, Finite) and domain.numeric:
                yield f"(define-fun {self.number(position)} () Real {super().number(position)})"
        yield from self._regions[0]
        classes = self.model.classes or ()
        if classes and isinstance(classes[0], str):
            yield f"; output is coded from 0 as {json.dumps(classes)}"
        codes = {label: real(code) for code, label in enumerate(classes)}
        cases = []
        for number, piece in enumerate(self.model.pieces):
            value = codes[piece] if isinstance(piece, str) else self.polynomial(piece)
            yield f"(define-fun piece{number + 1} () Real {value})"
            cases.append(f"(ite {self.regions[number]} piece{number + 1} 0.0)")
        yield f"(define-fun output () Real {joined('+', cases)})"

    def differs(self, similar: Similarity) -> str:
        return joined("or", (self.differs_in(n, similar) for n in range(len(self.model.pieces))))

    def differs_in(self, number: int, similar: Similarity) -> str:
        """This piece gives the output, and it is not similar."""
        piece, region = self.model.pieces[number], self.regions[number]
        if isinstance(piece, str) or not piece.degree:
            return "false" if similar(constant_of(piece)) else region
        low, high = similar.prediction - similar.delta, similar.prediction + similar.delta
        value = f"piece{number + 1}"
        return f"(and {region} (or (< {value} {real(low)}) (> {value} {real(high)})))"

    def number(self, position: int) -> str:
        """A feature's value as a `Real`; for a label, its code."""
        domain = self.space.domains[position]
        if not isinstance(domain, Finite):
            return self.symbols[position]
        return f"number{position + 1}" if domain.numeric else f"(to_real {self.symbols[position]})"

    def polynomial(self, polynomial: Polynomial) -> str:
        symbol = {name: self.number(self.space.positions[name]) for name in polynomial.variables}
        terms = (
            joined(
                "*", [exact(number), *(symbol[x] for x, power in monomial for _ in range(power))]
            )
            for monomial, number in polynomial.terms.items()
        )
        return joined("+", terms)

    def inside(self, polytope: "Polytope") -> str:
        return joined(
            "and",
            (
                f"({'<=' if closed else '<'} {self.polynomial(Polynomial.linear(form, -end))} 0.0)"
                for form, (end, closed) in polytope.all_sides()
            ),
        )

"""Polynomials with exact rational coefficients, in named variables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from fxshap.errors import LimitError

MAX_TERMS = 200_000
MAX_DEGREE = 200
_MAX_COEFFICIENT_BITS = 100_000

Monomial = tuple[tuple[str, int], ...]
"""Variables with their powers, sorted by name. The empty one is the constant 1."""


@dataclass(frozen=True)
class Polynomial:
    """No coefficient in `terms` is zero."""

    terms: dict[Monomial, Fraction]

    @staticmethod
    def constant(number: Fraction | int) -> Polynomial:
        return Polynomial({(): Fraction(number)} if number else {})

    @staticmethod
    def variable(name: str) -> Polynomial:
        return Polynomial({((name, 1),): Fraction(1)})

    @staticmethod
    def of_terms(terms: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
        total: dict[Monomial, Fraction] = {}
        for monomial, coefficient in terms:
            total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
        return Polynomial({monomial: number for monomial, number in total.items() if number})

    @staticmethod
    def sum(parts: Iterable[Polynomial]) -> Polynomial:
        return Polynomial.of_terms(term for part in parts for term in part.terms.items())

    @property
    def degree(self) -> int:
        return max((sum(power for _, power in monomial) for monomial in self.terms), default=0)

    @property
    def offset(self) -> Fraction:
        """The constant term."""
        return self.terms.get((), Fraction(0))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.sum([self, other])

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -number for monomial, number in self.terms.items()})

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        if (
            len(self.terms) * len(other.terms) > MAX_TERMS
            or self.degree + other.degree > MAX_DEGREE
            or self._bits + other._bits > _MAX_COEFFICIENT_BITS
        ):
            raise LimitError(
                f"a product is past the limit of {MAX_TERMS:,} terms, degree {MAX_DEGREE} or "
                f"{_MAX_COEFFICIENT_BITS:,} bits a coefficient; use a simpler polynomial"
            )
        return Polynomial.of_terms(
            (_product(left, right), a * b)
            for left, a in self.terms.items()
            for right, b in other.terms.items()
        )

    def __pow__(self, exponent: int) -> Polynomial:
        if exponent > MAX_DEGREE:
            raise LimitError(f"the power {exponent} is past the limit of {MAX_DEGREE}")
        result = Polynomial.constant(1)
        for _ in range(exponent):
            result *= self
        return result

    @property
    def _bits(self) -> int:
        sizes = (n.numerator.bit_length() + n.denominator.bit_length() for n in self.terms.values())
        return max(sizes, default=0)


def _product(left: Monomial, right: Monomial) -> Monomial:
    powers = dict(left)
    for name, power in right:
        powers[name] = powers.get(name, 0) + power
    return tuple(sorted(powers.items()))

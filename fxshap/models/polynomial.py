"""Polynomials with exact rational coefficients, in named variables."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from fxshap import deadline
from fxshap.errors import LimitError

MAX_TERMS = 200_000
MAX_DEGREE = 200
_MAX_COEFFICIENT_BITS = 100_000

Monomial = tuple[tuple[str, int], ...]
"""Variables with their powers, sorted by name. The empty one is the constant 1."""


@dataclass(frozen=True)
class Polynomial:
    """No coefficient in `terms` is zero. Engines hold gmpy2's faster rationals there."""

    terms: dict[Monomial, Fraction]

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Polynomial, (self.terms,)  # the hash of a name differs between processes

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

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

    @staticmethod
    def linear(weights: Iterable[tuple[str, Fraction]], offset: Fraction) -> Polynomial:
        return Polynomial.of_terms([((), offset), *((((name, 1),), w) for name, w in weights)])

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(sorted({name for monomial in self.terms for name, _ in monomial}))

    @cached_property
    def fast(self) -> Polynomial:
        """The same polynomial, with gmpy2's coefficients."""
        from gmpy2 import mpq

        return Polynomial({monomial: mpq(number) for monomial, number in self.terms.items()})

    @cached_property
    def degree(self) -> int:
        return max((sum(power for _, power in monomial) for monomial in self.terms), default=0)

    @property
    def offset(self) -> Fraction:
        """The constant term."""
        return self.terms.get((), Fraction(0))

    @property
    def weights(self) -> dict[str, Fraction]:
        """The coefficients of the terms of degree 1."""
        return {m[0][0]: w for m, w in self.terms.items() if len(m) == 1 and m[0][1] == 1}

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """The value at a point, or at arrays of points."""
        total: Any = 0
        for monomial, term in self.terms.items():
            for name, power in monomial:
                term = term * (values[name] if power == 1 else values[name] ** power)
            total = total + term
        return total

    def scaled(self, factor: Any) -> Polynomial:
        return Polynomial({m: n * factor for m, n in self.terms.items()} if factor else {})

    def pinned(self, values: Mapping[str, Any]) -> Polynomial:
        """The polynomial in the other variables, once these have the given values."""

        def rest(monomial: Monomial, number: Fraction) -> tuple[Monomial, Fraction]:
            for name, power in monomial:
                if name in values:
                    number = number * values[name] ** power
            return tuple([factor for factor in monomial if factor[0] not in values]), number

        return Polynomial.of_terms(rest(*term) for term in self.terms.items())

    def grouped(self, inner: Container[str]) -> dict[Monomial, Polynomial]:
        """For each monomial in the other variables, its coefficient: a polynomial in `inner`."""
        groups: dict[Monomial, dict[Monomial, Fraction]] = {}
        for monomial, number in self.terms.items():
            outside = tuple([factor for factor in monomial if factor[0] not in inner])
            inside = tuple([factor for factor in monomial if factor[0] in inner])
            groups.setdefault(outside, {})[inside] = number
        return {outside: Polynomial(terms) for outside, terms in groups.items()}

    def by_power(self, name: str) -> dict[int, Polynomial]:
        """The coefficient of each power of one variable."""
        groups = self.grouped(set(self.variables) - {name})
        return {power[0][1] if power else 0: factor for power, factor in groups.items()}

    def substituted(self, name: str, replacement: Polynomial) -> Polynomial:
        """By Horner's rule."""
        if name not in self.variables:
            return self
        factors, result = self.by_power(name), Polynomial({})
        for power in range(max(factors), -1, -1):
            result = result * replacement + factors.get(power, Polynomial({}))
        return result

    @cached_property
    def gradient(self) -> dict[str, Polynomial]:
        """The derivative along each variable that occurs."""
        slopes: dict[str, dict[Monomial, Fraction]] = {name: {} for name in self.variables}
        for monomial, number in self.terms.items():
            for at, (name, power) in enumerate(monomial):
                lowered = ((name, power - 1),) if power > 1 else ()
                slopes[name][monomial[:at] + lowered + monomial[at + 1 :]] = number * power
        return {name: Polynomial(terms) for name, terms in slopes.items()}

    def enclosure(self, ranges: Mapping[str, tuple[Any, Any]]) -> tuple[Any, Any]:
        """Bounds on the value over a box, by interval arithmetic on each term."""
        least = most = 0
        for monomial, number in self.terms.items():
            low = high = number
            for name, power in monomial:
                start, end = ranges[name]
                if power > 1:
                    straddles = power % 2 == 0 and start < 0 < end
                    start, end = sorted((start**power, end**power))
                    start = 0 if straddles else start
                corners = low * start, low * end, high * start, high * end
                low, high = min(corners), max(corners)
            least, most = least + low, most + high  # type: ignore[assignment]
        return least, most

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
        deadline.check()
        return Polynomial.of_terms(
            (monomial_product(left, right), a * b)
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

    @cached_property
    def _bits(self) -> int:
        sizes = (n.numerator.bit_length() + n.denominator.bit_length() for n in self.terms.values())
        return max(sizes, default=0)


def monomial_product(left: Monomial, right: Monomial) -> Monomial:
    powers = dict(left)
    for name, power in right:
        powers[name] = powers.get(name, 0) + power
    return tuple(sorted(powers.items()))

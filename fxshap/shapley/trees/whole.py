"""Exact arithmetic on object arrays of gmpy2 integers."""

import math
from fractions import Fraction
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq, mpz

big = np.frompyfunc(mpz, 1, 1)


def whole_floats(numbers: np.ndarray) -> tuple[np.ndarray, Any]:
    """Integers, and the power of two that turns them back into these finite floats."""
    fractions, exponents = np.frexp(numbers)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.bitwise_count((digits & -digits) - 1).astype(np.int64)
    exponents = np.where(digits == 0, 0, exponents + zeros - 53)
    lowest = int(exponents.min(initial=0))
    return big(digits >> zeros) << (exponents - lowest).astype(object), mpq(2) ** lowest


def shapley_unit(count: int) -> int:
    """A common denominator of the Shapley weights of games with up to `count` players."""
    return math.lcm(*range(1, count + 1))


def shapley_divisor(before: int, after: int) -> int:
    """One over the share of orders in which given players come before one, and the rest after."""
    return (before + after + 1) * math.comb(before + after, before)


def sums_by(keys: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the sum of the terms of each."""
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[firsts]], np.add.reduceat(terms[order], firsts)


@Rational.register
class _Reduced(NamedTuple):
    numerator: int
    denominator: int


def fraction(number: Any) -> Fraction:
    """A gmpy2 rational as a `Fraction`, without Python's slow search for a common divisor."""
    reduced: Any = _Reduced(int(number.numerator), int(number.denominator))
    return Fraction(reduced)

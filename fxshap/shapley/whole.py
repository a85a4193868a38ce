"""Exact arithmetic on object arrays of gmpy2 integers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gmpy2 import mpq, mpz

from fxshap import deadline

big = np.frompyfunc(mpz, 1, 1)


def objects(count: int, make: Callable[[slice], Any]) -> np.ndarray:
    """An object array, made slice by slice within the deadline."""
    return deadline.filled(np.empty(count, object), make)


def whole_floats(numbers: np.ndarray) -> tuple[np.ndarray, Any]:
    """Integers, and the power of two that turns them back into these finite floats."""
    distinct = np.unique(numbers)  # equal floats share one integer
    fractions, exponents = np.frexp(distinct)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    zeros = np.bitwise_count((digits & -digits) - 1).astype(np.int64)
    exponents = np.where(digits == 0, 0, exponents + zeros - 53)
    lowest = int(exponents.min(initial=0))
    odd, shifts = digits >> zeros, exponents - lowest
    whole = objects(len(distinct), lambda part: big(odd[part]) << shifts[part].astype(object))
    spread = objects(len(numbers), lambda part: whole[distinct.searchsorted(numbers[part])])
    return spread, mpq(2) ** lowest


def exact_sums(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`numbers @ weights` as rationals, in limbs. int64 weights must add up to less than 2**32."""
    rest, totals = numbers.copy(), np.full(len(numbers), mpq(0), object)
    while largest := np.abs(rest).max(initial=0):
        deadline.check()
        power = math.frexp(largest)[1] - 30
        limb = np.trunc(np.ldexp(rest, -power))
        rest -= np.ldexp(limb, power)
        totals += (limb.astype(np.int64) @ weights).astype(object) * mpq(2) ** power
    return totals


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

"""Exact integration over [0, 1] in residues, and the way back from residues to integers."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from gmpy2 import mpz, prev_prime

from fxshap import deadline


def primes_past(bound: int) -> tuple[int, ...]:
    """Primes below 2**24 that do not divide `bound`, and whose product exceeds twice it."""
    primes, product, prime = [], mpz(1), 1 << 24
    while product <= 2 * bound:
        prime = int(prev_prime(prime))
        if bound % prime:
            primes.append(prime)
            product *= prime
    return tuple(primes)


@lru_cache(maxsize=1024)
def quadrature(count: int, prime: int) -> np.ndarray:
    """Weights for the points 0 to count - 1 that integrate every polynomial of lower degree.

    The integral is the sum of G(k) times the k-th forward difference at 0, where Gregory's
    coefficients G are the power series of x / log(1 + x).
    """
    deadline.check()
    inverses, factorials, reciprocals = [0, 1], [1], [1]
    for k in range(2, count + 1):
        inverses.append(-(prime // k) * inverses[prime % k] % prime)
    for k in range(1, count):
        factorials.append(factorials[-1] * k % prime)
        reciprocals.append(reciprocals[-1] * inverses[k] % prime)
    signs = 1 - 2 * (np.arange(count) % 2)
    series, gregory = signs * inverses[1 : count + 1], np.ones(1, np.int64)
    while len(gregory) < count:  # Newton's iteration doubles the number of correct terms
        length = min(2 * len(gregory), count)
        correction = -np.convolve(series[:length], gregory)[:length] % prime
        correction[0] += 2
        gregory = np.convolve(gregory, correction)[:length] % prime
    sums = np.convolve((gregory * factorials % prime)[::-1], signs * reciprocals)[:count][::-1]
    return (sums % prime * reciprocals % prime).astype(float)


def integers(residues: np.ndarray, primes: Sequence[int], factor: int) -> list[int]:
    """For each column of residues, the integer nearest 0 that is `factor` times that number."""
    modulus = mpz(math.prod(primes))
    totals = np.zeros(residues.shape[1], object)
    for prime, row in zip(primes, residues, strict=True):
        deadline.check()
        others = modulus // prime
        digit = int(factor * pow(others, -1, prime) % prime)
        totals += (row * digit % prime).astype(object) * others
    half = modulus // 2
    return [int((total + half) % modulus - half) for total in totals]

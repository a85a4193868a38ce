"""Shapley values of a game whose every value is listed, in time linear in the list.

With w(k) = k! (n - k - 1)! / n!, feature i gets the sum of (w(|S| - 1) + w(|S|)) v(S) over the sets
that hold it, less the sum of w(|S|) v(S) over all sets.
"""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from fxshap import deadline
from fxshap.shapley.base import Shares


def shapley_values(game: np.ndarray, scale: int = 1) -> Shares:
    """`game[mask] / scale` is v of that set. Integers give `Fraction`s, and floats give floats."""
    count = len(game).bit_length() - 1
    unit, weights, sizes = _weights(count)
    exact = game.dtype.kind != "f"
    if game.dtype.kind in "iu" and int(np.abs(game).max()) * unit * 16 >= 2**63:
        game = game.astype(object)  # the weights of all sets add up to less than 16 units
    everyone = (game * weights[1:][sizes]).sum()
    weighted = game * (weights[1:] + weights[:-1])[sizes]
    totals = []
    while len(weighted) > 1:
        deadline.check()
        without, holding = weighted.reshape(2, -1)
        totals.append(holding.sum() - everyone)
        weighted = without + holding
    if not exact:
        return Shares(
            [float(total) / (unit * scale) for total in totals[::-1]], float(game[0]) / scale
        )
    values = [Fraction(int(total), unit * scale) for total in totals[::-1]]
    return Shares(values, Fraction(int(game[0]), scale))


@lru_cache(maxsize=4)
def _weights(count: int) -> tuple[int, np.ndarray, np.ndarray]:
    """A common denominator, the numerators of w(-1) to w(n), and the size of each mask."""
    unit = math.lcm(*range(1, count + 1))
    weights = [0, *(unit // (count * math.comb(count - 1, size)) for size in range(count)), 0]
    return unit, np.array(weights), np.bitwise_count(np.arange(1 << count, dtype=np.uint32))

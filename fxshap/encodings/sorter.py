"""Thresholds as sorting networks: the polynomial watchdog of Bailleux, Boufkhad and Roussel.

Each binary digit of the weights has a sorter, and every second output carries into the next one.
The network is monotone, so unit propagation sees at once when a threshold is out of reach.
"""

from collections.abc import Sequence
from itertools import zip_longest

from fxshap import deadline
from fxshap.models.gates import FALSE, TRUE, Gates


def at_least(gates: Gates, bound: int, weights: Sequence[int], items: Sequence[int]) -> int:
    """The threshold, from and-gates alone."""
    if 2 * bound > sum(weights) + 1:  # counting the false items needs fewer outputs
        return -at_least(gates, sum(weights) - bound + 1, weights, [-item for item in items])
    top = max(weights).bit_length() - 1
    tare = -bound % (1 << top)  # added to both sides, so that the top digit alone decides
    weighted = [*zip(weights, items, strict=True), (tare, TRUE)]
    carries: list[int] = []
    for digit in range(top + 1):
        needed = (bound + tare) >> digit
        ones = _sorted(gates, [item for weight, item in weighted if weight >> digit & 1], needed)
        count = _merged(gates, ones, carries)[:needed]
        carries = count[1::2]
    return count[needed - 1] if needed <= len(count) else FALSE


def _sorted(gates: Gates, items: list[int], keep: int) -> list[int]:
    """The first `keep` items, true ones first."""
    if len(items) < 2:
        return items
    half = len(items) // 2
    return _merged(gates, _sorted(gates, items[:half], keep), _sorted(gates, items[half:], keep))[
        :keep
    ]


def _merged(gates: Gates, first: list[int], second: list[int]) -> list[int]:
    """Batcher's odd-even merge."""
    deadline.check()
    if not first or not second:
        return first or second
    if len(first) == len(second) == 1:
        return [gates.any_of(first + second), gates.all_of(first + second)]
    evens, odds = _merged(gates, first[::2], second[::2]), _merged(gates, first[1::2], second[1::2])
    merged = evens[:1]
    for even, odd in zip_longest(evens[1:], odds):
        merged += _merged(gates, [even], [odd]) if even and odd else [even or odd]
    return merged

"""The questions about a linear model that are knapsack problems, in exact integers.

Each rival is a `Row`, which a set of features fills when their gains add up to its need. Both
searches go depth first, and return `GAVE_UP` after `effort` steps.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from operator import mul, sub
from typing import NamedTuple

import numpy as np

from fxshap import deadline
from fxshap.masks import mask_of, members

GAVE_UP = -1
_REMEMBERED = 1 << 18


class Row(NamedTuple):
    gains: list[int]
    need: int


def cheapest_cover(rows: Sequence[Row], costs: Sequence[int], effort: float) -> int:
    """A cheapest set that fills every row, given that all features together do.

    A weighted sum of the rows is one knapsack, whose fractional optimum bounds the cost. With one
    row and equal costs, the first set that is tried meets that bound.
    """
    costless = [feature for feature, cost in enumerate(costs) if not cost]
    rows = [Row(gains, need - sum(gains[f] for f in costless)) for gains, need in rows]
    rows = [row for row in rows if row.need > 0]
    items = [f for f, cost in enumerate(costs) if cost and any(row.gains[f] for row in rows)]
    gains = {f: tuple(min(row.gains[f], row.need) for row in rows) for f in items}
    needs = tuple(row.need for row in rows)
    weights = _weights(list(gains.values()), needs, [costs[f] for f in items])
    worth = {f: sum(map(mul, weights, gains[f])) for f in items}
    scale = max(costs, default=1) ** 2  # enough to order the ratios exactly
    items.sort(key=lambda f: (-(worth[f] * scale // costs[f]), gains[f]))
    worths = [0, *accumulate(worth[f] for f in items)]
    prices = [0, *accumulate(costs[f] for f in items)]
    best, least = mask_of(items), prices[-1]
    stack = [(0, 0, 0, needs)]
    while stack:
        deadline.check()
        if (effort := effort - 1) < 0:
            return GAVE_UP
        place, chosen, cost, lacks = stack.pop()
        target = worths[place] + sum(
            w * lack for w, lack in zip(weights, lacks, strict=True) if lack > 0
        )
        if target == worths[place]:
            best, least = (chosen, cost) if cost < least else (best, least)
        elif (end := bisect_left(worths, target, place)) < len(worths):
            last = items[end - 1]
            unused = (worths[end] - target) * costs[last] // worth[last]
            if cost + prices[end] - prices[place] - unused < least:
                feature, after = items[place], place + 1
                while after < len(items) and (costs[items[after]], gains[items[after]]) == (
                    costs[feature],
                    gains[feature],
                ):
                    after += 1  # without this feature, its twins are no use either
                stack.append((after, chosen, cost, lacks))
                lacks = tuple(map(sub, lacks, gains[feature]))
                stack.append((place + 1, chosen | 1 << feature, cost + costs[feature], lacks))
    return best | mask_of(costless)


def _weights(gains: list[tuple[int, ...]], needs: tuple[int, ...], costs: list[int]) -> list[int]:
    """Any positive weights give a valid bound. These grow on the rows that greed leaves short."""
    if len(needs) < 2:
        return [1] * len(needs)
    shares = np.array(
        [[gain / need for gain, need in zip(own, needs, strict=True)] for own in gains]
    )
    prices = np.array([cost / max(costs) for cost in costs]) + 1e-300
    weights, found = np.ones(len(needs)), []
    for turn in range(200):
        deadline.check()
        worth = shares @ (weights := weights / weights.sum())
        order = np.argsort(-worth / prices, kind="stable")
        taken = np.clip((1 - worth[order].cumsum()) / (worth[order] + 1e-300) + 1, 0, 1)
        found.append((taken @ prices[order], weights))
        weights = weights * np.exp((1 - taken @ shares[order]).clip(-1) * 8 / math.sqrt(turn + 1))
    weights = max(found, key=lambda pair: pair[0])[1]
    return [
        (int(weight * 2**20) + 1) * (max(needs) << 10) // need
        for weight, need in zip(weights, needs, strict=True)
    ]


def tipping_set(rows: Sequence[Row], feature: int, effort: float) -> int | None:
    """A set that fills no row, but fills one once the feature is added; `None` if there is none."""
    needs = tuple(row.need for row in rows)
    for index, (gains, _) in enumerate(rows):
        if not gains[feature] or min(needs) <= 0:
            continue
        items = [f for f, gain in enumerate(gains) if gain and f != feature]
        items = [f for f in items if all(row.gains[f] < row.need for row in rows)]
        items.sort(key=gains.__getitem__, reverse=True)
        rest = [*accumulate((gains[f] for f in reversed(items)), initial=gains[feature])][::-1]
        stack, seen = [(0, 0, needs)], set[tuple[int, tuple[int, ...]]]()
        while stack:
            deadline.check()
            if (effort := effort - 1) < 0:
                return GAVE_UP
            place, chosen, lacks = stack.pop()
            if lacks[index] <= gains[feature]:
                return chosen
            if lacks[index] > rest[place] or (place, lacks) in seen:
                continue
            if len(seen) < _REMEMBERED:
                seen.add((place, lacks))
            stack.append((place + 1, chosen, lacks))
            lacks = tuple(
                [lack - row.gains[items[place]] for lack, row in zip(lacks, rows, strict=True)]
            )
            if min(lacks) > 0:
                stack.append((place + 1, chosen | 1 << items[place], lacks))
    return None


def relevant(rows: Sequence[Row], candidates: Sequence[int], effort: float) -> int | None:
    """The features that tip some set. Each set that is found usually proves many."""
    found = 0
    for feature in candidates:
        if found >> feature & 1:
            continue
        chosen = tipping_set(rows, feature, effort)
        if chosen == GAVE_UP:
            return None
        if chosen is None:
            continue
        inside = set(members(chosen))
        lacks = [need - sum(gains[f] for f in inside) for gains, need in rows]
        pairs = [(row.gains, lack) for row, lack in zip(rows, lacks, strict=True)]
        found |= mask_of(
            f
            for f in candidates
            if (
                all(gains[feature] - gains[f] < lack for gains, lack in pairs)
                if f in inside
                else any(gains[f] >= lack for gains, lack in pairs)
            )
        )
    return found

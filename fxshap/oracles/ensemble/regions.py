"""Questions about regions of cells: the closest dissimilar point, and the widest rule."""

import math
from bisect import bisect_left
from typing import TYPE_CHECKING

import numpy as np

from fxshap.domains import Domain, Floats
from fxshap.oracles.base import Closest
from fxshap.values import is_number

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_PRECISION = 1e-9  # the share by which a sum of float distances must fall to count as smaller
_STRIDE = 0.8
_PRICE_OF_BUDGET = 0.7  # as a share of what the sample lacks to the nearest goal


def closest(oracle: "EnsembleOracle", fixed: int, norm: float) -> Closest:
    """Bisect the radius under the norm inf. From that point, descend under the norm 1 or 2."""
    cells, offsets = oracle.model.cells, oracle.plain.offsets
    values, gaps = {}, np.zeros(len(oracle.allowed))
    for feature, own in enumerate(oracle.sample.point):
        for cell in np.flatnonzero(
            oracle.allowed[offsets[feature] : offsets[feature + 1]]
        ).tolist():
            if not fixed >> feature & 1 or cell == oracle.boxes.own[feature]:
                value = values[offsets[feature] + cell] = cells.nearest(feature, cell, own)
                numeric = is_number(value) and is_number(own)
                gaps[offsets[feature] + cell] = abs(value - own) if numeric else value is not own
    radii = np.unique(gaps).tolist()

    def within(radius: float) -> np.ndarray | None:
        return oracle.find(fixed, oracle.allowed & (gaps <= radius)).cells

    best = within(radii[bisect_left(radii, True, key=lambda radius: within(radius) is not None)])
    assert best is not None
    if norm != math.inf:
        best = cheapest_cells(oracle, fixed, gaps**norm, best)
    chosen = offsets[:-1] + best
    return Closest(
        tuple(values[cell] for cell in chosen), float(np.linalg.norm(gaps[chosen], norm))
    )


def cheapest_cells(
    oracle: "EnsembleOracle", fixed: int, costs: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """Improve on a dissimilar point until none costs less. The sample's own cells cost nothing."""
    starts, goals = oracle.plain.offsets[:-1], oracle.goals.copy()
    goals[:, 2] -= 1 << 50
    surpluses = [
        oracle.boxes.search(oracle.plain, goal[None], oracle.model.space.everything, oracle.allowed)
        for goal in goals
    ]
    lacking = (1 << 50) - max(outcome.surplus for outcome in surpluses if outcome)
    budget = max(int(lacking * _PRICE_OF_BUDGET), 1 << 38)
    for stride in _STRIDE, 1 - _PRECISION:
        while (limit := costs[starts + best].sum() * stride) > 0:
            prices = np.ceil(np.minimum(costs / limit, 2) * budget).astype(np.int64)
            found = oracle.find(fixed, oracle.allowed & (costs <= limit), prices, budget).cells
            if found is None:
                break
            best = found
    return best


def widen(oracle: "EnsembleOracle", turns: list[int]) -> dict[int, Domain]:
    """Grow each feature in turn: a real one by bisection each way, a finite one by halving sets."""
    cells, own = oracle.model.cells, oracle.boxes.own.tolist()
    box, regions = oracle.allowed.copy(), {}
    spans = {f: box[cells.offsets[f] : cells.offsets[f + 1]] for f in turns}
    others = {
        f: [cell for cell in np.flatnonzero(spans[f]).tolist() if cell != own[f]] for f in turns
    }
    for feature in turns:
        spans[feature][others[feature]] = False

    def is_safe(feature: int, more: list[int]) -> bool:
        trial = box.copy()
        trial[cells.offsets[feature] : cells.offsets[feature + 1]] = False
        trial[cells.offsets[feature] + np.array(more)] = True
        return oracle.find(0, trial).cells is None

    for feature in turns:
        rest, missing = others[feature], len(spans[feature]) - 1
        if isinstance(oracle.model.space.domains[feature], Floats):
            ordered = [cell for cell in rest if cell != missing]
            lines = [
                [c for c in ordered if c < own[feature]][::-1],
                [c for c in ordered if c > own[feature]],
            ]
            if own[feature] == missing:  # one range, from the first cell that is safe
                start = next(
                    (n for n, cell in enumerate(ordered) if is_safe(feature, [cell])), len(ordered)
                )
                lines = [ordered[start:]]
            for line in lines:
                reach = bisect_left(
                    range(len(line)), True, key=lambda n: not is_safe(feature, line[: n + 1])
                )
                spans[feature][line[:reach]] = True
            rest = [cell for cell in rest if cell == missing]
        groups = [rest] if rest else []
        while groups:
            if is_safe(feature, group := groups.pop()):
                spans[feature][group] = True
            elif len(group) > 1:
                groups += group[: len(group) // 2], group[len(group) // 2 :]
        regions[feature] = cells.region(
            feature, np.flatnonzero(spans[feature]).tolist(), oracle.sample.point[feature]
        )
    return regions

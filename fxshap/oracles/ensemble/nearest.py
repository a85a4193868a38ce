"""The dissimilar point of least cost: a closest one under some norm, or a cheapest CXp."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fxshap import deadline
from fxshap.errors import Undecided
from fxshap.masks import mask_of
from fxshap.oracles.base import Closest
from fxshap.oracles.ensemble.boxes import ENDLESS, OutOfWork

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_PRECISION = 1e-9  # the share by which a sum of float distances must fall to count as smaller
_STRIDE = 0.8
_FIRST_CREDIT = 0.5  # for the budget, as a share of what the sample lacks to the nearest goal
_MOST_WHOLE_COST = 10**7  # up to which rounded prices tell whole numbers apart


def closest(oracle: "EnsembleOracle", fixed: int, norm: float) -> Closest:
    """Bisect the radius under the norm inf. From that point, descend under the norm 1 or 2."""
    cells, offsets, point = oracle.model.cells, oracle.plain.offsets, oracle.sample.point
    gaps = np.concatenate([cells.gaps(*pair) for pair in deadline.checked(enumerate(point))])
    is_fixed = np.repeat([bool(fixed >> f & 1) for f in range(len(point))], cells.counts)
    gaps[is_fixed | ~oracle.allowed] = 0

    def within(radius: float) -> np.ndarray | None:
        return oracle.find(fixed, oracle.allowed & (gaps <= radius))[0]

    def at(found: np.ndarray) -> Closest:
        values = tuple(map(cells.nearest, range(len(point)), found.tolist(), point))
        return Closest(values, float(np.linalg.norm(gaps[offsets[:-1] + found], norm)))

    radii = np.unique(gaps)
    least = float(radii[bisect_left(radii, True, key=lambda radius: within(radius) is not None)])
    best = within(least)
    assert best is not None
    try:
        for stride in () if norm == math.inf else (_STRIDE, 1 - _PRECISION):
            for cheaper in _descent(oracle, fixed, gaps**norm, best, stride):
                best = cheaper
    except Undecided as error:
        error.partial = Closest(at(best).point, least, at(best).distance - least)
        raise
    return at(best)


def cheapest_change(oracle: "EnsembleOracle", costs: Sequence[int], work: int) -> int | None:
    """A weak CXp of least cost, unless one search needs more than `work`."""
    own, best = oracle.boxes.own, oracle.find(0, oracle.allowed)[0]
    if best is None or sum(costs) > _MOST_WHOLE_COST:
        return None
    by_cell = np.repeat(np.array(costs, float), oracle.model.cells.counts)
    by_cell[oracle.plain.offsets[:-1] + own] = 0
    try:
        *_, best = best, *_descent(oracle, 0, by_cell, best, 1, 0.99, work)
    except OutOfWork:
        return None
    return mask_of(np.flatnonzero(best != own).tolist())


def _descent(
    oracle: "EnsembleOracle",
    fixed: int,
    costs: np.ndarray,
    best: np.ndarray,
    stride: float,
    step: float = 0,
    work: int = ENDLESS,
) -> Iterator[np.ndarray]:
    """Dissimilar points, each costing at most `stride` times the one before, less `step`."""
    starts, goals = oracle.plain.offsets[:-1], oracle.goals.copy()
    goals[:, 2] -= 1 << 50
    everything = oracle.model.space.everything
    outcomes = (
        oracle.boxes.search(oracle.plain, g[None], everything, oracle.allowed) for g in goals
    )
    lacking = (1 << 50) - max(surplus for _, _, surplus in outcomes)
    budget = max(int(lacking * _FIRST_CREDIT), 1 << 38)
    while (limit := costs[starts + best].sum() * stride - step) > 0:
        prices = np.ceil(np.minimum(costs / limit, 2) * budget).astype(np.int64)
        found = oracle.find(fixed, oracle.allowed & (costs <= limit), prices, budget, work)[0]
        if found is None:
            return
        yield (best := found)

"""Searching for a CXp that holds a given feature, or proving that there is none.

At a CXp's witness, undoing any one change lowers the sum below the goal. So each changed feature
must have a positive gain (see `difference`). The search grows the set of changed features from the
given one, and drops a branch when the goal, or the gain of one of them, is out of reach there, or
when the others already change the prediction without the given feature.
"""

import heapq
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fxshap.masks import members
from fxshap.oracles.base import Known, Proof
from fxshap.oracles.ensemble.difference import gain_trees, influence
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_WHOLE = -1  # stands for the goal itself, where a feature stands for its gain
_WORK = 200_000
_GAIN_NODES = 1 << 24  # for all features together
_NODES_PER_TURN = 32
_MOST_WAITING = 50_000


class _Node(NamedTuple):
    """`witnesses` has the changes of a point that met each condition at the parent."""

    detours: int
    age: int
    goal: int
    changed: tuple[int, ...]
    kept: int
    witnesses: dict[int, int]
    is_new: bool


class PivotSearch:
    def __init__(self, oracle: "EnsembleOracle", known: Known) -> None:
        self.oracle, self.known = oracle, known
        self.everything = oracle.model.space.everything
        self._trees, self._influence = cache(self._build_trees), cache(self._build_influence)
        self._own = oracle.scaled.offsets[:-1] + oracle.boxes.own
        others = np.add.reduceat(oracle.allowed, oracle.scaled.offsets[:-1], dtype=int) > 1
        self._stuck = sum(1 << position for position in np.flatnonzero(~others).tolist())

    def __call__(self, feature: int) -> Iterator[int | None]:
        """Best first: sets where the feature does not raise the best sum count as detours."""
        bit, clock = 1 << feature, count(0, -1)
        waiting = [
            _Node(0, 0, goal, (feature,), 0, {}, True) for goal in range(len(self.oracle.goals))
        ]
        while waiting:
            if next(clock) % _NODES_PER_TURN == 0:
                yield None
            node = heapq.heappop(waiting)
            changed = sum(1 << position for position in node.changed)
            kept = node.kept | self.known.irrelevant | self._stuck
            if changed & kept:
                continue
            if node.is_new:
                if not isinstance(self.oracle.check(self.everything & ~changed | bit), Proof):
                    continue
                if not isinstance(self.oracle.check(self.everything & ~changed), Proof):
                    yield changed
                    return
            witnesses = self._witnesses(node, changed, kept)
            if witnesses is None or not (undecided := self.everything & ~changed & ~kept):
                continue
            unmet = (c for c in node.changed if witnesses[c] & ~changed)
            condition, detours = next(unmet, _WHOLE), node.detours
            options = witnesses[condition] & ~changed or undecided
            if node.is_new and not self._raises_the_best(node.goal, changed, bit):
                detours += len(waiting) < _MOST_WAITING
                if condition != feature:
                    condition, options = feature, undecided
            pick = max(members(options), key=self._influence(condition, node.goal).__getitem__)
            for more, fewer in ((), 1 << pick), ((pick,), 0):
                grown = (*node.changed, *more)
                child = _Node(
                    detours, next(clock), node.goal, grown, kept | fewer, witnesses, bool(more)
                )
                heapq.heappush(waiting, child)

    def _witnesses(self, node: _Node, changed: int, kept: int) -> dict[int, int] | None:
        """For each condition, a point that meets it here, with no more changes if possible."""
        allowed = self.oracle.allowed.copy()
        allowed[self._own[list(node.changed)]] = False
        witnesses = dict(node.witnesses)
        for condition in (*node.changed, _WHOLE):
            old = witnesses.get(condition, 0)
            if not (old & kept or changed & ~old):
                continue
            trees, goal = (
                self._trees(condition),
                self.oracle.goals[node.goal : node.goal + 1].copy(),
            )
            if trees is None:
                witnesses[condition] = changed
                continue
            boxes = [kept]
            if condition != _WHOLE:
                goal[0, 2], boxes = 1, [self.everything & ~changed] * node.is_new + boxes
            for fixed in boxes:
                outcome = self.oracle.boxes.search(trees, goal, fixed, allowed, work=_WORK)
                if outcome is None or outcome.cells is not None:
                    witnesses[condition] = outcome.mask if outcome else self.everything & ~fixed
                    break
            else:
                return None
        return witnesses

    def _raises_the_best(self, number: int, changed: int, bit: int) -> bool:
        oracle, fixed = self.oracle, self.everything & ~changed
        goal = oracle.goals[number : number + 1].copy()
        goal[0, 2] = -(1 << 50)
        for box in fixed | bit, fixed:
            while (
                outcome := oracle.boxes.search(oracle.scaled, goal, box, oracle.allowed, work=_WORK)
            ) and outcome.cells is not None:
                if box == fixed:
                    return True
                goal[0, 2] += outcome.surplus + 1
        return False

    def _build_trees(self, condition: int) -> ScaledTrees | None:
        if condition == _WHOLE:
            return self.oracle.scaled
        own, plain = self.oracle.boxes.own, self.oracle.plain
        return gain_trees(
            plain, condition, own[condition], _GAIN_NODES // len(own) // plain.values.shape[1]
        )

    def _build_influence(self, condition: int, goal: int) -> list[float]:
        trees = None if condition == _WHOLE else self._trees(condition)
        return influence(trees or self.oracle.plain, *self.oracle.goals[goal, :2])

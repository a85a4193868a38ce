"""Searching for a CXp that holds a given feature, or proving that there is none.

At a CXp's witness, undoing any one change lowers the sum below the goal. So each changed feature
must have a positive gain (see `difference`). The search grows the set of changed features from the
given one, and drops a branch when the goal, or the gain of one of them, is out of reach there, or
when the others already change the prediction without the given feature.

It goes depth first and fails first: it works on the condition that has ended most branches, and
branches on a feature that matters to it and has often been a dead end.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fxshap.masks import mask_of, members
from fxshap.oracles.base import Known, Proof
from fxshap.oracles.ensemble.boxes import OutOfWork
from fxshap.oracles.ensemble.difference import gain_trees, influence
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_WHOLE = -1  # stands for the goal itself, where a feature stands for its gain
_WORK = 200_000
_GAIN_NODES = 1 << 24  # for all features together
_NODES_PER_TURN = 32


class _Node(NamedTuple):
    """`witnesses` has the changes of a point that met each condition at the parent."""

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
        self._stuck = mask_of(np.flatnonzero(~others).tolist())
        self._unmet: Counter[int] = Counter()

    def __call__(self, feature: int) -> Iterator[int | None]:
        stack = [_Node(goal, (feature,), 0, {}, True) for goal in range(len(self.oracle.goals))]
        tried, survived, visited = Counter[int](), Counter[int](), 0
        while stack:
            if (visited := visited + 1) % _NODES_PER_TURN == 0:
                yield None
            node = stack.pop()
            changed, kept = mask_of(node.changed), node.kept | self.known.irrelevant | self._stuck
            if changed & kept:
                continue
            if node.is_new:
                tried[node.changed[-1]] += 1
                if self._can_change(changed & ~(1 << feature)):
                    continue
                if self._can_change(changed):
                    yield changed
                    return
            witnesses = self._witnesses(node, changed, kept)
            if witnesses is None or not (undecided := self.everything & ~changed & ~kept):
                continue
            survived[node.changed[-1]] += node.is_new
            unmet = (condition for condition in node.changed if witnesses[condition] & ~changed)
            condition = max(unmet, key=self._unmet.__getitem__, default=_WHOLE)
            weights = self._influence(condition, node.goal)
            pick = max(
                members(witnesses[condition] & ~changed or undecided),
                key=lambda i: (weights[i] + 1) * (1 - (survived[i] + 0.5) / (tried[i] + 1)) ** 2,
            )
            stack.append(_Node(node.goal, node.changed, kept | 1 << pick, witnesses, False))
            stack.append(_Node(node.goal, (*node.changed, pick), kept, witnesses, True))

    def _can_change(self, free: int) -> bool:
        return not isinstance(self.oracle.check(self.everything & ~free), Proof)

    def _witnesses(self, node: _Node, changed: int, kept: int) -> dict[int, int] | None:
        """For each condition, a point that meets it here, with no more changes if possible."""
        allowed = self.oracle.allowed.copy()
        allowed[self._own[list(node.changed)]] = False
        witnesses = dict(node.witnesses)
        for condition in sorted((*node.changed, _WHOLE), key=lambda c: -self._unmet[c]):
            old = witnesses.get(condition, 0)
            if not (old & kept or changed & ~old):
                continue
            if (trees := self._trees(condition)) is None:
                witnesses[condition] = changed
                continue
            goal, boxes = self.oracle.goals[node.goal : node.goal + 1].copy(), [kept]
            if condition != _WHOLE:
                goal[0, 2], boxes = 1, [self.everything & ~changed] * node.is_new + boxes
            for fixed in boxes:
                try:
                    cells, mask, _ = self.oracle.boxes.search(
                        trees, goal, fixed, allowed, work=_WORK
                    )
                except OutOfWork:
                    cells, mask = allowed, self.everything & ~fixed  # taken to be met
                if cells is not None:
                    witnesses[condition] = mask
                    break
            else:
                self._unmet[condition] += 1
                return None
        return witnesses

    def _build_trees(self, condition: int) -> ScaledTrees | None:
        if condition == _WHOLE:
            return self.oracle.scaled
        own, plain = self.oracle.boxes.own, self.oracle.plain
        most_nodes = _GAIN_NODES // len(own) // plain.values.shape[1]
        return gain_trees(plain, condition, own[condition], most_nodes)

    def _build_influence(self, condition: int, goal: int) -> list[float]:
        trees = None if condition == _WHOLE else self._trees(condition)
        return influence(trees or self.oracle.plain, *self.oracle.goals[goal, :2])

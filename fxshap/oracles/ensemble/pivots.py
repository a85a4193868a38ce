"""Searching for a CXp that holds a given feature, or proving that there is none.

At a CXp's witness, undoing any one change lowers the sum below the goal. So each changed feature
must have a positive gain (see `difference`). The search grows the set of changed features from the
given one, and drops a branch when the goal, or the gain of one of them, is out of reach there, or
when the others already change the prediction without the given feature.

It goes depth first and fails first: it works on the condition that has ended most branches, and
branches on a feature that matters to it and has often been a dead end. A search that drags on
also drops dominated cells, and starts again without them.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fxshap.masks import mask_of, members
from fxshap.oracles.base import Known, Pivots, Proof
from fxshap.oracles.ensemble.boxes import OutOfWork
from fxshap.oracles.ensemble.difference import gain_trees, influence
from fxshap.oracles.ensemble.dominance import drop_dominated
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_WHOLE = -1  # stands for the goal itself, where a feature stands for its gain
_WORK = 200_000
_GAIN_NODES = 1 << 24  # for all features together
_NODES_PER_TURN, _NARROWINGS_PER_TURN, _PATIENCE = 32, 200, 100


class _Node(NamedTuple):
    """`witnesses` has the changes of a point that met each condition at the parent."""

    changed: tuple[int, ...]
    kept: int
    witnesses: dict[int, int]
    is_new: bool


def pivots(oracle: "EnsembleOracle", known: Known) -> Pivots:
    """The goals take turns, since any one of them may have an easy witness."""
    own, plain = oracle.boxes.own, oracle.plain
    most_nodes = _GAIN_NODES // len(own) // plain.values.shape[1]
    gains = cache(lambda feature: gain_trees(plain, feature, own[feature], most_nodes))
    # A feature that is a CXp alone is in no other.
    alone = mask_of(i for i in range(len(own)) if _can_change(oracle, 1 << i))
    goals = [_GoalSearch(oracle, known, goal, gains, alone) for goal in oracle.goals]

    def search(feature: int) -> Iterator[int | None]:
        if alone >> feature & 1:
            yield 1 << feature
            return
        running = deque(goal.search(feature) for goal in goals)
        while running:
            for found in islice(turn := running.popleft(), 1):
                running.append(turn)
                yield found

    return search


def _can_change(oracle: "EnsembleOracle", free: int) -> bool:
    return not isinstance(oracle.check(oracle.model.space.everything & ~free), Proof)


class _GoalSearch:
    def __init__(
        self,
        oracle: "EnsembleOracle",
        known: Known,
        goal: np.ndarray,
        gains: Callable[[int], ScaledTrees | None],
        fixed: int,
    ) -> None:
        self.oracle, self.known, self.goal, self.gains = oracle, known, goal, gains
        self.everything, self.allowed = oracle.model.space.everything, oracle.allowed.copy()
        self._influence = cache(self._build_influence)
        self._unmet: Counter[int] = Counter()
        self.fixed = fixed | known.irrelevant
        self._narrowing = drop_dominated(oracle.boxes, oracle.plain, goal, self.fixed, self.allowed)
        self._is_narrow, self._stuck = False, self._without_choice()

    def search(self, feature: int) -> Iterator[int | None]:
        stack, began_narrow = [root := _Node((feature,), 0, {}, True)], self._is_narrow
        tried, survived, visited = Counter[int](), Counter[int](), 0
        while stack:
            if (visited := visited + 1) % _NODES_PER_TURN == 0:
                yield None
                if visited > _PATIENCE and not began_narrow and self._narrow():
                    stack, began_narrow = [root], True
            node = stack.pop()
            changed, kept = mask_of(node.changed), node.kept | self.known.irrelevant | self._stuck
            if changed & kept:
                continue
            if node.is_new:
                tried[node.changed[-1]] += 1
                if _can_change(self.oracle, changed & ~(1 << feature)):
                    continue
                if _can_change(self.oracle, changed):
                    yield changed
                    return
            witnesses = self._witnesses(node, changed, kept)
            if witnesses is None or not (undecided := self.everything & ~changed & ~kept):
                continue
            survived[node.changed[-1]] += node.is_new
            unmet = (condition for condition in node.changed if witnesses[condition] & ~changed)
            condition = max(unmet, key=self._unmet.__getitem__, default=_WHOLE)
            weights = self._influence(condition)
            pick = max(
                members(witnesses[condition] & ~changed or undecided),
                key=lambda i: (weights[i] + 1) * (1 - (survived[i] + 0.5) / (tried[i] + 1)) ** 2,
            )
            stack.append(_Node(node.changed, kept | 1 << pick, witnesses, False))
            stack.append(_Node((*node.changed, pick), kept, witnesses, True))

    def _narrow(self) -> bool:
        """Drop some more dominated cells, and say whether that work is done."""
        steps = sum(1 for _ in islice(self._narrowing, _NARROWINGS_PER_TURN))
        self._is_narrow, self._stuck = steps < _NARROWINGS_PER_TURN, self._without_choice()
        return self._is_narrow

    def _without_choice(self) -> int:
        counts = np.add.reduceat(self.allowed, self.oracle.plain.offsets[:-1], dtype=int)
        return mask_of(np.flatnonzero(counts == 1).tolist()) | self.fixed

    def _witnesses(self, node: _Node, changed: int, kept: int) -> dict[int, int] | None:
        """For each condition, a point that meets it here, with no more changes if possible."""
        boxes, allowed, moved = self.oracle.boxes, self.allowed.copy(), list(node.changed)
        allowed[self.oracle.plain.offsets[moved] + boxes.own[moved]] = False
        witnesses = dict(node.witnesses)
        for condition in sorted((*moved, _WHOLE), key=lambda c: -self._unmet[c]):
            old = witnesses.get(condition, 0)
            if not (old & kept or changed & ~old):
                continue
            trees, goal, fixings = self.oracle.scaled, self.goal[None].copy(), [kept]
            if condition != _WHOLE:
                if (gain := self.gains(condition)) is None:
                    witnesses[condition] = changed
                    continue
                trees, goal[0, 2] = gain, 1
                fixings = [self.everything & ~changed] * node.is_new + fixings
            for fixed in fixings:
                try:
                    cells, mask, _ = boxes.search(trees, goal, fixed, allowed, work=_WORK)
                except OutOfWork:
                    cells, mask = allowed, self.everything & ~fixed  # taken to be met
                if cells is not None:
                    witnesses[condition] = mask
                    break
            else:
                self._unmet[condition] += 1
                return None
        return witnesses

    def _build_influence(self, condition: int) -> list[float]:
        trees = None if condition == _WHOLE else self.gains(condition)
        return influence(trees or self.oracle.plain, *self.goal[:2])

"""Searching for a CXp that holds a given feature, the pivot, or proving that there is none.

For each goal, `dominance` first drops cells that no CXp needs. Then `branching` grows the set of
changed features from the pivot, under the `conditions` that a witness meets. Small sets come first,
since they are the least likely to hold a CXp without the pivot.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import islice, takewhile
from typing import TYPE_CHECKING

import numpy as np

from fxshap import deadline
from fxshap.masks import mask_of, members
from fxshap.oracles.base import Known, Pivots, Proof
from fxshap.oracles.ensemble.pivots.annealing import anneal
from fxshap.oracles.ensemble.pivots.branching import Aim, explore
from fxshap.oracles.ensemble.pivots.conditions import Conditions, conditions_of
from fxshap.oracles.ensemble.pivots.difference import gain_trees
from fxshap.oracles.ensemble.pivots.dominance import drop_dominated
from fxshap.oracles.ensemble.pivots.propagation import keep, node_of, root_of, settle
from fxshap.oracles.ensemble.pivots.walker import Walker
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_GAIN_NODES = 1 << 20  # for all features together
_WORK_PER_TURN = 1 << 21
_NARROWINGS_PER_TURN = 50
_FIRST_CHANGES = 4
_GUESSES_PER_NODE = 10

Changes = np.ndarray | None
"""A flag for each feature of the conditions, or a pause."""


def pivots(oracle: "EnsembleOracle", known: Known) -> Pivots:
    """The goals take turns, since any one of them may have an easy witness."""
    own, plain = oracle.boxes.own, oracle.plain
    gains = cache(lambda feature: gain_trees(plain, feature, own[feature], _GAIN_NODES // len(own)))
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


def _in_turns(exhaustive: Iterator[Changes], endless: Iterator[Changes]) -> Iterator[Changes]:
    """Each runs up to its next pause."""
    for changes in exhaustive:
        if changes is None:
            yield from takewhile(lambda guess: guess is not None, endless)
        yield changes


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
        self.fixed, self.allowed = fixed | known.irrelevant, oracle.allowed.copy()
        self._narrowing = drop_dominated(oracle.boxes, oracle.plain, goal, self.fixed, self.allowed)
        self._cxps, self._cxps_read = np.empty(0, np.int64), 0

    def search(self, feature: int) -> Iterator[int | None]:
        while sum(1 for _ in islice(self._narrowing, _NARROWINGS_PER_TURN)):
            yield None
        if feature not in self._positions:
            return
        net, need = self._net, int(self.goal[2])
        pivot, failures = self._positions[feature], np.zeros(len(net.slack), np.int64)

        def aim() -> Aim:
            sure = need + self.oracle.plain.doubt + 1
            return Aim(pivot, need, sure, self._known_cxps(), failures)

        steps = 1 + _WORK_PER_TURN // (len(net.links) + len(net.masks) // 16)
        is_open = node_of(net, self._root(pivot)).open
        guesses = anneal(net, self._walkers[2], aim, is_open, steps * _GUESSES_PER_NODE)
        for changes in _in_turns(self._exhaust(aim, steps), guesses):
            deadline.check()
            if changes is None:
                yield None
            elif _can_change(
                self.oracle, changed := mask_of(net.features[:-1, 0][changes].tolist())
            ):
                yield changed

    def _exhaust(self, aim: Callable[[], Aim], steps: int) -> Iterator[Changes]:
        most_changes, any_cut, steps_left = _FIRST_CHANGES, True, steps
        while any_cut:
            stack, any_cut = [self._root(aim().pivot)], False
            while stack:
                left, changes, steps_left, is_cut = explore(
                    self._net, stack.pop(), aim(), most_changes, *self._walkers[:2], steps_left
                )
                stack += left
                any_cut |= is_cut
                if changes.any():
                    yield changes
                if steps_left <= 0:
                    steps_left = steps
                    yield None
            most_changes += max(2, most_changes // 4)

    @cached_property
    def _net(self) -> Conditions:
        plain, own = self.oracle.plain, self.oracle.boxes.own
        choices = np.add.reduceat(self.allowed, plain.offsets[:-1], dtype=int)
        free = mask_of(np.flatnonzero(choices > 1).tolist()) & ~self.fixed
        gains = {feature: self.gains(feature) for feature in members(free)}
        return conditions_of(plain, gains, self.goal, own, self.allowed)

    @cached_property
    def _positions(self) -> dict[int, int]:
        """Where each feature that can change is in the conditions."""
        return {feature: at for at, feature in enumerate(self._net.features[:-1, 0].tolist())}

    @cached_property
    def _walkers(self) -> list[Walker]:
        return [Walker.at(self.oracle.plain, self.goal, self.oracle.boxes.own) for _ in range(3)]

    def _root(self, pivot: int) -> np.ndarray:
        net = self._net
        node = node_of(net, memory := root_of(net))
        node.open[net.home[pivot]] = 0
        settle(net, node, pivot)
        for feature in self._positions.keys() & members(self.known.irrelevant):
            keep(net, node, self._positions[feature])
        return memory

    def _known_cxps(self) -> np.ndarray:
        for cxp in map(members, self.known.cxps[self._cxps_read :]):
            if self._positions.keys() >= set(cxp):
                self._cxps = np.append(self._cxps, [*map(self._positions.get, cxp), -1])
        self._cxps_read = len(self.known.cxps)
        return self._cxps

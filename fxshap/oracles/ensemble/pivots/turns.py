"""The compiled search, in which `branching` and `annealing` take turns.

Branching grows the set of changed features from the pivot, under the `conditions` that a witness
meets. Small sets come first, since they are the least likely to hold a CXp without the pivot.
"""

from collections.abc import Callable, Iterator
from itertools import islice, takewhile

import numpy as np

from fxshap import deadline
from fxshap.masks import mask_of, members
from fxshap.oracles.ensemble.pivots.annealing import anneal
from fxshap.oracles.ensemble.pivots.branching import Aim, explore
from fxshap.oracles.ensemble.pivots.conditions import conditions_of
from fxshap.oracles.ensemble.pivots.propagation import keep, node_of, root_of, settle
from fxshap.oracles.ensemble.pivots.task import Task
from fxshap.oracles.ensemble.pivots.walker import Walker

_GAIN_NODES = 1 << 20
_WORK_PER_TURN = 1 << 22
_FIRST_CHANGES = 4
_GUESSES_PER_NODE = 10
_PATIENCE = 8

Changes = np.ndarray | None
"""A flag for each feature of the conditions, or a pause."""


class Turns:
    def __init__(self, task: Task) -> None:
        self.task, self.plain, self.own = task, task.oracle.plain, task.oracle.boxes.own
        self._cxps, self._cxps_read = np.empty(0, np.int64), 0
        gains = {feature: task.gains(feature, _GAIN_NODES) for feature in members(task.free())}
        linked = members(task.linked & ~task.fixed)
        self._net = conditions_of(self.plain, gains, linked, task.goal, self.own, task.allowed)
        self._positions = {f: at for at, f in enumerate(self._net.features[:-1, 0].tolist())}
        self._walkers = [Walker.at(self.plain, task.goal, self.own) for _ in range(3)]

    def search(self, feature: int) -> Iterator[int | None]:
        if feature not in self._positions:
            return
        turns, features = self._turns(self._positions[feature]), self._net.features[:-1, 0]
        # Compiling, or one step through deep trees, can outlast a slice of the deadline.
        while turn := deadline.detached(lambda: list(islice(turns, 1))):
            if turn[0] is None:
                yield None
            elif self.task.can_change(changed := mask_of(features[turn[0]].tolist())):
                yield changed

    def _turns(self, pivot: int) -> Iterator[Changes]:
        """Annealing misses more turns the longer it finds nothing."""
        net, plain, need = self._net, self.plain, int(self.task.goal[2])
        failures = np.zeros(len(net.slack), np.int64)

        def aim() -> Aim:
            return Aim(pivot, need, need + plain.doubt + 1, self._known_cxps(), failures)

        walk = len(plain.nodes) // 4 + len(plain.roots) * len(self.task.allowed)
        steps = 1 + _WORK_PER_TURN // (len(net.links) + len(net.masks) // 16 + walk)
        is_open = node_of(net, self._root(pivot)).open
        guesses = anneal(net, self._walkers[2], aim, is_open, steps * _GUESSES_PER_NODE)
        wait = misses = 0
        for changes in self._exhaust(aim, steps):
            if changes is None and (wait := wait - 1) < 0:
                misses += 1
                for guess in takewhile(lambda guess: guess is not None, guesses):
                    misses = 0
                    yield guess
                wait = misses // _PATIENCE
            yield changes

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

    def _root(self, pivot: int) -> np.ndarray:
        net = self._net
        node = node_of(net, memory := root_of(net))
        node.open[net.home[pivot]] = 0
        settle(net, node, pivot)
        for feature in self._positions.keys() & members(self.task.known.irrelevant):
            keep(net, node, self._positions[feature])
        return memory

    def _known_cxps(self) -> np.ndarray:
        for cxp in map(members, self.task.known.cxps[self._cxps_read :]):
            if self._positions.keys() >= set(cxp):
                self._cxps = np.append(self._cxps, [*map(self._positions.get, cxp), -1])
        self._cxps_read = len(self.task.known.cxps)
        return self._cxps

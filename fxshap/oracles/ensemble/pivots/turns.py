"""The search towards one goal, in which `branching` and `annealing` take turns.

Branching grows the set of changed features from the pivot, under the `conditions` that a witness
meets. Small sets come first, since they are the least likely to hold a CXp without the pivot.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat, takewhile

import numpy as np

from fxshap import deadline
from fxshap.masks import mask_of, members
from fxshap.oracles.base import Known
from fxshap.oracles.ensemble.pivots.annealing import anneal
from fxshap.oracles.ensemble.pivots.branching import Aim, explore
from fxshap.oracles.ensemble.pivots.conditions import Conditions, conditions_of
from fxshap.oracles.ensemble.pivots.propagation import keep, node_of, root_of, settle
from fxshap.oracles.ensemble.pivots.walker import Walker
from fxshap.oracles.ensemble.scaled import ScaledTrees

_WORK_PER_TURN = 1 << 21
_FIRST_CHANGES = 4
_GUESSES_PER_NODE = 10
_PATIENCE = 8
_SHORT_TURNS = 4

Changes = np.ndarray | None
"""A flag for each feature of the conditions, or a pause."""


@dataclass
class GoalSearch:
    """The features that are not `fixed` move from their `own` cells to `allowed` ones."""

    plain: ScaledTrees
    own: np.ndarray
    allowed: np.ndarray
    fixed: int
    linked: int
    goal: np.ndarray
    gains: Callable[[int], ScaledTrees | None]
    known: Known

    def __post_init__(self) -> None:
        self._cxps, self._cxps_read = np.empty(0, np.int64), 0

    def search(self, feature: int) -> Iterator[int | None]:
        """As `Pivots`, but some of the sets may be no weak CXps."""
        if feature not in self._free or feature not in self._positions:
            return
        net, plain, need = self._net, self.plain, int(self.goal[2])
        pivot, failures = self._positions[feature], np.zeros(len(net.slack), np.int64)

        def aim() -> Aim:
            return Aim(pivot, need, need + plain.doubt + 1, self._known_cxps(), failures)

        walk = len(plain.nodes) + len(plain.roots) * len(self.allowed) // 4
        steps = 1 + _WORK_PER_TURN // (len(net.links) + len(net.masks) // 16 + walk // 4)
        is_open = node_of(net, self._root(pivot)).open
        guesses = anneal(net, self._walkers[2], aim, is_open, _growing(steps * _GUESSES_PER_NODE))
        turns = _in_turns(self._exhaust(aim, _growing(steps)), guesses)
        # In deep trees with many cells, a single step can outlast a slice of the deadline.
        while turn := deadline.detached(lambda: list(islice(turns, 1))):
            yield None if turn[0] is None else mask_of(net.features[:-1, 0][turn[0]].tolist())

    def _exhaust(self, aim: Callable[[], Aim], steps: Iterator[int]) -> Iterator[Changes]:
        most_changes, any_cut, steps_left = _FIRST_CHANGES, True, next(steps)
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
                    steps_left = next(steps)
                    yield None
            most_changes += max(2, most_changes // 4)

    @cached_property
    def _free(self) -> list[int]:
        choices = np.add.reduceat(self.allowed, self.plain.offsets[:-1], dtype=int)
        return members((mask_of(np.flatnonzero(choices > 1).tolist()) | self.linked) & ~self.fixed)

    @cached_property
    def _net(self) -> Conditions:
        linked = members(self.linked & ~self.fixed)
        gains = {f: None if f in linked else self.gains(f) for f in self._free}
        return deadline.detached(
            lambda: conditions_of(self.plain, gains, linked, self.goal, self.own, self.allowed)
        )

    @cached_property
    def _positions(self) -> dict[int, int]:
        """Where each feature that can change is in the conditions."""
        return {feature: at for at, feature in enumerate(self._net.features[:-1, 0].tolist())}

    @cached_property
    def _walkers(self) -> list[Walker]:
        return [Walker.at(self.plain, self.goal, self.own) for _ in range(3)]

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


def _growing(steps: int) -> Iterator[int]:
    """The steps of each turn. Most features need only the first, short ones."""
    return chain((1 + (steps >> shift) for shift in range(_SHORT_TURNS, 0, -1)), repeat(steps))


def _in_turns(exhaustive: Iterator[Changes], guesses: Iterator[Changes]) -> Iterator[Changes]:
    """Each runs up to its next pause. The guesses miss more turns the longer they find nothing."""
    wait = misses = 0
    for changes in chain([None], exhaustive):
        if changes is None and (wait := wait - 1) < 0:
            misses += 1
            for guess in takewhile(lambda guess: guess is not None, guesses):
                misses = 0
                yield guess
            wait = misses // _PATIENCE
        yield changes

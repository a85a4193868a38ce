"""Searching for a CXp that holds a given feature, the pivot, or proving that there is none.

At a CXp's witness, undoing any one change lowers the sum below the goal. So each changed feature
must have a positive gain (see `difference`). Two searches use that. `probing` needs no set-up, and
its strong bounds suit deep trees and many cells. The one in `turns` has weak bounds but far cheaper
steps. If probing does not end soon, `dominance` drops the cells that no CXp needs, and both run.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from typing import TYPE_CHECKING

from fxshap import deadline
from fxshap.masks import mask_of
from fxshap.oracles.base import Known, Oracle, Pivots, Proof
from fxshap.oracles.ensemble.pivots.difference import gain_trees
from fxshap.oracles.ensemble.pivots.dominance import drop_dominated
from fxshap.oracles.ensemble.pivots.probing import Probing
from fxshap.oracles.ensemble.pivots.task import Task
from fxshap.oracles.ensemble.scaled import ScaledTrees

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_FIRST_TURNS, _NARROWINGS_PER_TURN = 4, 50


def pivots(oracle: "EnsembleOracle", known: Known, judge: Oracle, linked: int = 0) -> Pivots:
    """The `judge` also knows the constraints. Goals take turns, as any may have an easy witness."""
    own = oracle.boxes.own

    @cache
    def gains(feature: int, nodes: int) -> ScaledTrees | None:
        if linked >> feature & 1:
            return None
        return gain_trees(oracle.plain, feature, own[feature], nodes // len(own))

    def can_change(free: int) -> bool:
        return not isinstance(judge.check(oracle.model.space.everything & ~free), Proof)

    # A feature that is a CXp alone is in no other.
    alone = mask_of(i for i in range(len(own)) if can_change(1 << i))
    shared = alone | known.irrelevant, linked, gains, can_change
    goals = [_towards(Task(oracle, known, g, oracle.allowed.copy(), *shared)) for g in oracle.goals]

    def search(feature: int) -> Iterator[int | None]:
        if alone >> feature & 1:
            yield 1 << feature
            return
        running = deque(goal(feature) for goal in goals)
        while running:
            for found in islice(turn := running.popleft(), 1):
                running.append(turn)
                yield found

    return search


def _towards(task: Task) -> Pivots:
    probing, narrowing = Probing(task), drop_dominated(task)

    @cache
    def compiled() -> Pivots:
        from fxshap.oracles.ensemble.pivots.turns import Turns

        return deadline.detached(lambda: Turns(task)).search

    def search(feature: int) -> Iterator[int | None]:
        for turn, found in enumerate(probing.search(feature)):
            yield found
            if turn >= _FIRST_TURNS:
                break
        else:
            return
        while list(islice(narrowing, _NARROWINGS_PER_TURN)):
            yield None
        for running in cycle([compiled()(feature), probing.search(feature)]):
            for found in running:
                yield found
                if found is None:
                    break
            else:
                return

    return search

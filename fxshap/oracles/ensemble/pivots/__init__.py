"""Searching for a CXp that holds a given feature, the pivot, or proving that there is none.

Each goal has its own `turns` of search. If the first few settle nothing, `dominance` drops the
cells that no CXp needs, and the search starts again among the rest.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fxshap.masks import mask_of
from fxshap.oracles.base import Known, Oracle, Pivots, Proof
from fxshap.oracles.ensemble.pivots.difference import gain_trees
from fxshap.oracles.ensemble.pivots.dominance import drop_dominated
from fxshap.oracles.ensemble.pivots.turns import GoalSearch

if TYPE_CHECKING:
    from fxshap.oracles.ensemble.oracle import EnsembleOracle

_GAIN_NODES = 1 << 20  # for all features together
_TURNS_WITH_EVERY_CELL, _NARROWINGS_PER_TURN = 6, 50


def pivots(oracle: "EnsembleOracle", known: Known, judge: Oracle, linked: int = 0) -> Pivots:
    """The goals take turns, since any one of them may have an easy witness.

    The `judge` also knows the constraints. A feature that they have `linked` to others may change
    only to meet them, so it need not gain, nor leave its cell.
    """
    own, plain = oracle.boxes.own, oracle.plain
    gains = cache(lambda feature: gain_trees(plain, feature, own[feature], _GAIN_NODES // len(own)))

    def can_change(free: int) -> bool:
        return not isinstance(judge.check(oracle.model.space.everything & ~free), Proof)

    # A feature that is a CXp alone is in no other.
    alone = mask_of(i for i in range(len(own)) if can_change(1 << i))

    def for_goal(goal: np.ndarray) -> Pivots:
        fixed, allowed = alone | known.irrelevant, oracle.allowed.copy()
        narrowing = drop_dominated(oracle.boxes, plain, goal, fixed, linked, allowed)
        wide, narrow = (
            GoalSearch(plain, own, cells, fixed, linked, goal, gains, known)
            for cells in (oracle.allowed, allowed)
        )

        def search(feature: int) -> Iterator[int | None]:
            for turn, found in enumerate(wide.search(feature)):
                yield found
                if turn >= _TURNS_WITH_EVERY_CELL:
                    break
            else:
                return
            while list(islice(narrowing, _NARROWINGS_PER_TURN)):
                yield None
            yield from (wide if (allowed == oracle.allowed).all() else narrow).search(feature)

        return search

    goals = list(map(for_goal, oracle.goals))

    def search(feature: int) -> Iterator[int | None]:
        if alone >> feature & 1:
            yield 1 << feature
            return
        running = deque(goal(feature) for goal in goals)
        while running:
            for found in islice(turn := running.popleft(), 1):
                running.append(turn)
                yield found if found and can_change(found) else None

    return search

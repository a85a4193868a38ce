"""Dropping the cells that no CXp needs.

A cell is dominated if putting its feature in some other cell never lowers the goal's sum. A witness
can then move there and stay a witness, so every CXp keeps one among the cells that are left.
"""

from collections.abc import Iterator

import numpy as np

from fxshap.masks import members
from fxshap.oracles.ensemble.boxes import OutOfWork
from fxshap.oracles.ensemble.pivots.difference import gain_trees
from fxshap.oracles.ensemble.pivots.task import Task

_WORK = 200_000
_MOST_NODES = 1 << 20
_MOST_RIVALS = 12


def drop_dominated(task: Task) -> Iterator[None]:
    """Clear such cells in `allowed`, with a pause at each search. The sample's own cells stay."""
    boxes, trees, allowed, fixed = task.oracle.boxes, task.oracle.plain, task.allowed, task.fixed
    gains = np.array([[*task.goal[:2], 1]])
    for feature in members(task.free() & ~task.linked):
        own, span = int(boxes.own[feature]), slice(*trees.offsets[feature : feature + 2])
        cells = np.flatnonzero(allowed[span]).tolist()
        rivals = dict.fromkeys(
            [own, cells[0], cells[-1], *cells[:: 1 + len(cells) // _MOST_RIVALS]]
        )
        for rival in (cell for cell in rivals if allowed[span][cell]):
            suspects = allowed.copy()
            suspects[span][[own, rival]] = False
            over_rival = suspects[span].any() and gain_trees(trees, feature, rival, _MOST_NODES)
            while over_rival and suspects[span].any():
                yield
                try:
                    better = boxes.search(over_rival, gains, fixed, suspects, work=_WORK)[0]
                except OutOfWork:
                    break
                if better is None:
                    allowed[span] &= ~suspects[span]
                    break
                suspects[span][better[feature]] = False

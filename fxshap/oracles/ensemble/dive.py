"""A short search from leaf to leaf, which settles easy boxes for less than a network would cost."""

import numpy as np

from fxshap.jit import borrowing
from fxshap.models.ensemble_sums import CUT, FEATURE, SET_AT, goes_left
from fxshap.oracles.ensemble.reach import CHILD, NODE

NONE, FOUND, STOPPED = range(3)
_SPARE_STEPS = 700  # besides those of one way through all trees


@borrowing
def dive(
    nodes: np.ndarray,
    sets: np.ndarray,
    offsets: np.ndarray,
    allowed: np.ndarray,
    live: np.ndarray,
    starts: np.ndarray,
    most: np.ndarray,
    room: np.ndarray,
    path: np.ndarray,
    point: np.ndarray,
    spare: int,
) -> tuple[int, int]:
    """Pick a leaf of each tree, better side first, losing at most `spare` against the best ones.

    `room[f]` is the range of cells that the choices so far leave, and `point` moves into it on
    FOUND. Each row of `path` is a choice: tree, row, the old room, spare, and the side left to try.
    A set or a missing value is not branched on, so then running out of choices proves nothing.
    """
    exhausted = NONE
    for feature in range(len(point)):
        missing = offsets[feature + 1] - offsets[feature] - 1
        room[feature, 0] = missing * (point[feature] == missing)
        room[feature, 1] = max(missing - 1, point[feature])
    tree, row, depth = 0, starts[0], 0
    for _ in range(len(live) // 2 + _SPARE_STEPS):
        if not live[row, CHILD] and tree + 2 < len(starts):
            tree += 1
            row = starts[tree]
            continue
        if not live[row, CHILD]:
            for feature in range(len(point)):
                cell = min(max(point[feature], room[feature, 0]), room[feature, 1])
                if cell != point[feature] and not allowed[offsets[feature] + cell]:
                    return STOPPED, 0
                point[feature] = cell
            return FOUND, spare

        node, child = live[row, NODE], live[row, CHILD]
        feature, cut = nodes[node, FEATURE], nodes[node, CUT]
        low, high = room[feature, 0], room[feature, 1]
        path[depth, 0], path[depth, 1], path[depth, 2] = tree, row, low
        path[depth, 3], path[depth, 4], path[depth, 5] = high, spare, -1
        if nodes[node, SET_AT] >= 0 or allowed[offsets[feature + 1] - 1]:
            exhausted = STOPPED
        if nodes[node, SET_AT] >= 0 or low == high:
            room[feature, 0] = room[feature, 1] = min(max(point[feature], low), high)
            side = 1 - goes_left(nodes, sets, node, room[feature, 0])
        elif low <= cut < high:
            side = int(most[child + 1] + (point[feature] > cut) > most[child])
            path[depth, 5], room[feature, 1 - side] = 1 - side, cut + side
        else:
            side = int(cut < low)
        spare -= most[row] - most[child + side]
        while spare < 0:
            if depth < 0:
                return exhausted, 0
            tree, row, spare, side = path[depth, 0], path[depth, 1], path[depth, 4], path[depth, 5]
            node, child = live[row, NODE], live[row, CHILD]
            feature = nodes[node, FEATURE]
            room[feature, 0], room[feature, 1] = path[depth, 2], path[depth, 3]
            if side < 0:
                depth, spare = depth - 1, -1
            else:
                path[depth, 5], room[feature, 1 - side] = -1, nodes[node, CUT] + side
                spare -= most[row] - most[child + side]
        row, depth = child + side, depth + 1
    return STOPPED, 0

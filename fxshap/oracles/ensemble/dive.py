"""A greedy guess at a point that reaches the goal, which costs far less than building a network."""

import numpy as np

from fxshap.jit import borrowing
from fxshap.models.ensemble_sums import CUT, FEATURE, MISSING_CELL, SET_AT, goes_left
from fxshap.oracles.ensemble.reach import CHILD, NODE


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
    point: np.ndarray,
    spare: int,
) -> int:
    """Tree by tree, move `point` towards the best leaf, but never off the paths taken before.

    Returns what is left of `spare` after each tree's loss against its best leaf, or stops below 0.
    `room[f]` is the least and the greatest cell that keep those paths.
    """
    for feature in range(len(point)):
        room[feature, 0], room[feature, 1] = 0, offsets[feature + 1] - offsets[feature] - 2
    for tree in range(len(starts) - 1):
        row = starts[tree]
        while live[row, CHILD]:
            node, child = live[row, NODE], live[row, CHILD]
            feature, cut = nodes[node, FEATURE], nodes[node, CUT]
            left = goes_left(nodes, sets, node, point[feature])
            is_ordered = nodes[node, SET_AT] < 0 and point[feature] != abs(
                nodes[node, MISSING_CELL]
            )
            if is_ordered and most[child + left] > most[child + 1 - left]:
                across = cut + left
                if (
                    room[feature, 0] <= across <= room[feature, 1]
                    and allowed[offsets[feature] + across]
                ):
                    point[feature], left = across, not left
            if not is_ordered:
                room[feature, 1] = -1
            elif left:
                room[feature, 1] = min(room[feature, 1], cut)
            else:
                room[feature, 0] = max(room[feature, 0], cut + 1)
            row = child + 1 - left
        spare -= most[starts[tree]] - most[row]
        if spare < 0:
            break
    return spare

"""What is left of the trees inside a box: the nodes that still split, and the leaves in reach.

A box is `fixed` (a bit for each feature, which then keeps its `own` cell) and `allowed` (a flag for
each cell of the other features).
"""

import numpy as np

from fxshap.jit import borrowing, kernel
from fxshap.models.ensemble_sums import CUT, FEATURE, LEFT, MISSING_CELL, SET_AT, goes_left

NODE, CHILD, PARENT = range(3)


@kernel
def live_nodes(
    nodes: np.ndarray,
    roots: np.ndarray,
    sets: np.ndarray,
    offsets: np.ndarray,
    own: np.ndarray,
    allowed: np.ndarray,
    fixed: bytes,
    used: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (NODE, CHILD, PARENT), tree by tree and level by level, and where each tree starts.

    CHILD is the row of the left child, which the right one follows, or 0 at a leaf. `used` gets
    a bit for each fixed feature that decided a split.
    """
    count = len(own)
    spans = np.empty((count, 3), np.int32)  # the least and greatest ordered cell, and "missing"
    for feature in range(count):
        start, last = offsets[feature], offsets[feature + 1] - offsets[feature] - 1
        low, high = 0, last - 1
        if fixed[feature >> 3] >> (feature & 7) & 1:
            low = -1
        else:
            while low < last and not allowed[start + low]:
                low += 1
            while high >= 0 and not allowed[start + high]:
                high -= 1
        spans[feature, 0], spans[feature, 1], spans[feature, 2] = low, high, allowed[start + last]
    live = np.empty((len(nodes), 3), np.int32)
    starts = np.empty(len(roots) + 1, np.int32)
    row = size = 0
    for tree in range(len(roots)):
        starts[tree] = size
        live[size, NODE], live[size, PARENT] = roots[tree], -1
        size += 1
        while row < size:
            node, live[row, CHILD] = live[row, NODE], 0
            while nodes[node, FEATURE] >= 0:
                feature = nodes[node, FEATURE]
                if spans[feature, 0] < 0:
                    used[feature >> 3] |= 1 << (feature & 7)
                    node = nodes[node, LEFT] + (not goes_left(nodes, sets, node, own[feature]))
                    continue
                left = right = False
                if nodes[node, SET_AT] >= 0:
                    for cell in range(offsets[feature + 1] - offsets[feature]):
                        if allowed[offsets[feature] + cell]:
                            left |= sets[nodes[node, SET_AT] + cell]
                            right |= not sets[nodes[node, SET_AT] + cell]
                else:
                    left = spans[feature, 0] <= nodes[node, CUT]
                    right = spans[feature, 1] > nodes[node, CUT]
                    if spans[feature, 2]:
                        left |= nodes[node, MISSING_CELL] > 0
                        right |= nodes[node, MISSING_CELL] < 0
                if left and right:
                    live[row, CHILD] = size
                    for side in range(2):
                        live[size, NODE], live[size, PARENT] = nodes[node, LEFT] + side, row
                        size += 1
                    break
                node = nodes[node, LEFT] + right
            live[row, NODE] = node
            row += 1
    starts[len(roots)] = size
    return live[:size], starts


@borrowing
def bound_rows(
    live: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
    bias: np.ndarray,
    goal: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> tuple[int, int]:
    """Fill in what each row's subtree can add to the goal, and return the sums over the roots."""
    floor = bound = 0
    for tree in range(len(outputs)):
        plus, minus = goal[0] - outputs[tree], goal[1] - outputs[tree]
        for row in range(starts[tree + 1] - 1, starts[tree] - 1, -1):
            child, node = live[row, CHILD], live[row, NODE]
            if child:
                least[row] = min(least[child], least[child + 1])
                most[row] = max(most[child], most[child + 1])
                continue
            value = bias[node] + (values[node, plus] if 0 <= plus < values.shape[1] else 0)
            value -= values[node, minus] if 0 <= minus < values.shape[1] else 0
            least[row] = most[row] = value
        floor += least[starts[tree]]
        bound += most[starts[tree]]
    return floor, bound

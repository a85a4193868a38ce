"""The kernels that build an ensemble's decision diagram from the top down.

Features are tried in order, one level each, and every branch keeps the leaves that it can still
reach. A branch ends as soon as each tree's best and worst leaf settle the outcome, or when the
same leaves have been seen with the same sum. The last levels form a block whose points are all
summed at once, by adding and removing only the leaves that differ from the block before.
"""

from typing import NamedTuple

import numpy as np

from fxshap.encodings.arithmetic import FIRST_LEAF, ONE, ZERO
from fxshap.encodings.topdown.store import HEADER, intern, recall
from fxshap.jit import borrowing

OPEN, ASK = -1, -2
LEVEL, TIES, WORK, APPLIED = range(4)
_SPOILED = -1


class Forest(NamedTuple):
    """Leaves are in the order of their trees. A column is one group of one level's values.

    A side is a sum of whole `gains` over the reached leaves. The outcome is ONE if all sides reach
    `sure`, and ZERO if one is below `possible`. Otherwise the library's own sums must decide.
    """

    trees: int
    tree: np.ndarray  # int32 per leaf
    gains: np.ndarray  # int32 (sides, leaves)
    sure: np.ndarray  # int64 per side
    possible: np.ndarray  # int64 per side
    first: np.ndarray  # int64: each level's first column, and then their number
    upper: int  # the number of levels above the block
    admits: np.ndarray  # bool (columns, leaves)
    covers: np.ndarray  # bool (leaves, the block's points, with the last level changing fastest)
    output: np.ndarray  # int32 per leaf, as in `Trees`
    values: np.ndarray  # float64 (leaves, outputs of a tree)
    base: np.ndarray
    single: bool


class Stack(NamedTuple):
    """All that the search needs to go on after a pause."""

    status: np.ndarray  # int64, by the names above
    live: np.ndarray  # int32 (upper + 2, leaves); the last row lists the leaves that are in `sums`
    sizes: np.ndarray  # int64: the length of each level's list
    column: np.ndarray  # int64: the column being searched at each level
    ties: np.ndarray  # int64: status[TIES] when each level was entered
    children: np.ndarray  # int32 per column
    sums: np.ndarray  # int32 (sides, points)
    points: np.ndarray  # int32: the outcomes at the block's points, and then their nodes
    raw: np.ndarray  # float64: the sums that an ASK is about


@borrowing
def search(
    forest: Forest,
    stack: Stack,
    nodes: np.ndarray,
    node_table: np.ndarray,
    memo: np.ndarray,
    memo_table: np.ndarray,
    room: int,
    until: int,
) -> int:
    """The root; or OPEN once the work reaches `until` or a pool has less than `room`; or ASK.

    After an ASK, the memo's last record awaits the outcome for `raw` as its value.
    """
    status, live, sizes, column, ties, children = stack[:6]
    first, admits, upper, level = forest.first, forest.admits, forest.upper, status[LEVEL]
    while status[WORK] < until and min(len(nodes) - nodes[0], len(memo) - memo[0]) >= room:
        leaves = live[level, : sizes[level]]
        status[WORK] += 50 + 3 * len(leaves) * len(forest.sure)
        ties[level] = status[TIES]
        result = _bounded(forest.tree, forest.gains, forest.sure, forest.possible, leaves)
        if result == OPEN and len(leaves) == forest.trees:
            result = _tie(forest, stack, leaves, 0, memo, memo_table)
        if result == OPEN:
            result = recall(memo, memo_table, _key(forest, leaves, level, False, memo))
        if result == OPEN and status[TIES]:
            result = recall(memo, memo_table, _key(forest, leaves, level, True, memo))
            status[TIES] += result != OPEN
        if result == OPEN and level == upper:
            result = _block(forest, stack, leaves, nodes, node_table, memo, memo_table)
            if result != ASK and level:
                _remember(
                    forest, leaves, level, status[TIES] > ties[level], result, memo, memo_table
                )
        if result == ASK:
            return ASK
        if result == OPEN:
            column[level] = first[level]
        while result != OPEN:
            if not level:
                return result
            level -= 1
            children[column[level]], result = result, OPEN
            column[level] += 1
            if column[level] == first[level + 1]:
                result = _node(nodes, node_table, children, first[level], first, level)
                if ties[level] != _SPOILED:
                    leaves, tied = live[level, : sizes[level]], status[TIES] > ties[level]
                    _remember(forest, leaves, level, tied, result, memo, memo_table)
        size, admitted, above, below = 0, admits[column[level]], live[level], live[level + 1]
        for place in range(sizes[level]):
            below[size] = above[place]
            size += admitted[above[place]]
        status[LEVEL] = level = level + 1
        sizes[level] = size
    return OPEN


@borrowing
def cut_off(first: np.ndarray, stack: Stack, nodes: np.ndarray, node_table: np.ndarray) -> int:
    """The root of what has been searched so far. The search will count all that as ZERO."""
    result = ZERO
    for level in range(stack.status[LEVEL] - 1, -1, -1):
        stack.children[stack.column[level] : first[level + 1]] = ZERO
        stack.children[stack.column[level]] = result
        result = _node(nodes, node_table, stack.children, first[level], first, level)
    stack.children[:], stack.ties[:] = ZERO, _SPOILED
    return result


@borrowing
def _bounded(
    tree: np.ndarray, gains: np.ndarray, sure: np.ndarray, possible: np.ndarray, leaves: np.ndarray
) -> int:
    result = ONE
    for side in range(len(sure)):
        low, high, least, most, current = 0, 0, 0, 0, -1
        for leaf in leaves:
            gain, new = gains[side, leaf], tree[leaf] != current
            low, least = (low + least, gain) if new else (low, min(least, gain))
            high, most = (high + most, gain) if new else (high, max(most, gain))
            current = tree[leaf]
        if high + most < possible[side]:
            return ZERO
        if low + least < sure[side]:
            result = OPEN
    return result


@borrowing
def _key(forest: Forest, leaves: np.ndarray, level: int, whole: bool, memo: np.ndarray) -> int:
    """Draft the level, the sums of the trees that are down to one leaf, and the other leaves.

    Rounding depends on each leaf, so what involves a tie needs the `whole` list.
    """
    tree, gains, draft = forest.tree, forest.gains, memo[memo[0] + HEADER :]
    draft[0], length = 2 * level + whole, 1 + len(gains)
    draft[1:length] = 0
    for place, leaf in enumerate(leaves):
        shared = place > 0 and tree[leaves[place - 1]] == tree[leaf]
        shared |= place + 1 < len(leaves) and tree[leaves[place + 1]] == tree[leaf]
        draft[length] = leaf
        length += shared | whole
        for side in range(len(gains)):
            draft[1 + side] += 0 if shared else gains[side, leaf]
    return length


@borrowing
def _remember(
    forest: Forest,
    leaves: np.ndarray,
    level: int,
    whole: bool,
    result: int,
    memo: np.ndarray,
    table: np.ndarray,
) -> None:
    if memo[0] + HEADER + len(forest.sure) + len(leaves) + 2 < len(memo):
        intern(memo, table, _key(forest, leaves, level, whole, memo), result)


@borrowing
def _tie(
    forest: Forest,
    stack: Stack,
    leaves: np.ndarray,
    point: int,
    memo: np.ndarray,
    table: np.ndarray,
) -> int:
    """The outcome at one point of the block, from sums in the library's order and precision."""
    raw, values, covers, output = stack.raw, forest.values, forest.covers, forest.output
    for place in range(len(raw)):
        raw[place] = forest.base[place]
    for leaf in leaves:
        if covers[leaf, point]:
            for place in range(values.shape[1]):
                total = raw[output[leaf] + place] + values[leaf, place]
                raw[output[leaf] + place] = np.float32(total) if forest.single else total
    stack.status[TIES] += 1
    stack.status[WORK] += 50 + 2 * len(leaves)
    memo[memo[0] + HEADER] = -1
    for place, word in enumerate(raw.view(np.int32)):
        memo[memo[0] + HEADER + 1 + place] = word
    return memo[intern(memo, table, 1 + 2 * len(raw), ASK) + 1]


@borrowing
def _apply(forest: Forest, stack: Stack, leaves: np.ndarray) -> None:
    """Make `sums` those of these leaves, by merging their list with the one before."""
    old, covers, gains = stack.live[-1, : stack.status[APPLIED]], forest.covers, forest.gains
    kept = added = 0
    while kept < len(old) or added < len(leaves):
        going = old[kept] if kept < len(old) else len(covers)
        coming = leaves[added] if added < len(leaves) else len(covers)
        kept, added = kept + (going <= coming), added + (coming <= going)
        if going != coming:
            leaf = min(going, coming)
            stack.status[WORK] += len(gains) * (covers.shape[1] // 12 + 5)
            for side in range(len(gains)):
                gain = np.int32(gains[side, leaf] * (1 if coming < going else -1))
                sums, covered = stack.sums[side], covers[leaf]
                for point in range(len(sums)):
                    sums[point] += gain * covered[point]
    for place, leaf in enumerate(leaves):
        stack.live[-1, place] = leaf
    stack.status[APPLIED] = len(leaves)


@borrowing
def _block(
    forest: Forest,
    stack: Stack,
    leaves: np.ndarray,
    nodes: np.ndarray,
    node_table: np.ndarray,
    memo: np.ndarray,
    memo_table: np.ndarray,
) -> int:
    _apply(forest, stack, leaves)
    points, first = stack.points, forest.first
    points[:] = ONE
    for side in range(len(forest.sure)):
        sums, sure = stack.sums[side], np.int32(forest.sure[side])
        possible = np.int32(forest.possible[side])
        for point in range(len(points)):
            outcome = points[point] if sums[point] >= sure else OPEN * abs(points[point])
            points[point] = outcome if sums[point] >= possible else ZERO
    for point in range(len(points)):
        if points[point] == OPEN:
            points[point] = _tie(forest, stack, leaves, point, memo, memo_table)
            if points[point] == ASK:
                return ASK
    count = len(points)
    stack.status[WORK] += 3 * count
    for level in range(len(first) - 2, forest.upper - 1, -1):
        width = first[level + 1] - first[level]
        count //= width
        for place in range(count):
            if width == 2 and points[2 * place] == points[2 * place + 1]:
                points[place] = points[2 * place]
            else:
                points[place] = _node(nodes, node_table, points, place * width, first, level)
    return points[0]


@borrowing
def _node(
    nodes: np.ndarray,
    table: np.ndarray,
    children: np.ndarray,
    start: int,
    first: np.ndarray,
    level: int,
) -> int:
    """The sum, over a level's columns, of the column's leaf times its child."""
    draft, length, alike = nodes[0] + HEADER, 0, True
    for offset in range(first[level + 1] - first[level]):
        child = children[start + offset]
        alike &= child == children[start]
        nodes[draft + length], nodes[draft + length + 1] = FIRST_LEAF + first[level] + offset, child
        length += 2 * (child != ZERO)
    return children[start] if alike else intern(nodes, table, length, 0)

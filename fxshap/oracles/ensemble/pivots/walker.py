"""A point that knows what each change of a single feature would add to the goal's sum."""

from typing import NamedTuple

import numpy as np

from fxshap.jit import borrowing, inlined
from fxshap.models.ensemble_sums import CUT, FEATURE, LEFT, SET_AT, goes_left
from fxshap.oracles.ensemble.scaled import ScaledTrees


class Walker(NamedTuple):
    nodes: np.ndarray
    roots: np.ndarray
    sets: np.ndarray
    offsets: np.ndarray
    worth: np.ndarray  # per leaf, for the goal
    point: np.ndarray
    rise: np.ndarray  # per cell: what moving its feature there adds; then the sum itself
    looks_at: np.ndarray  # per tree: bit f % 64 for each feature f that its rises depend on

    @staticmethod
    def at(trees: ScaledTrees, goal: np.ndarray, point: np.ndarray) -> "Walker":
        outputs = np.repeat(trees.outputs, np.diff(trees.roots, append=len(trees.nodes)))
        columns = outputs[:, None] + np.arange(trees.values.shape[1])
        signs = 1 * (columns == goal[0]) - (columns == goal[1])
        worth = (trees.values * signs).sum(axis=1) + trees.bias
        roots = trees.roots[np.logical_or.reduceat(worth != 0, trees.roots)]
        rise, looks_at = np.zeros(trees.offsets[-1] + 1, np.int64), np.zeros(len(roots), np.int64)
        walker = Walker(
            trees.nodes, roots, trees.sets, trees.offsets, worth, point.copy(), rise, looks_at
        )
        _count_trees(walker, -1, 1)
        return walker


@inlined
def _count_tree(walker: Walker, tree: int, sign: int) -> int:
    """Add the tree's share of `rise`, or take it away. Returns what it looked at."""
    nodes, roots, sets, offsets, worth, point, rise, _ = walker
    leaf = roots[tree]
    while nodes[leaf, FEATURE] >= 0:
        leaf = nodes[leaf, LEFT] + 1 - goes_left(nodes, sets, leaf, point[nodes[leaf, FEATURE]])
    rise[-1] += sign * worth[leaf]
    top, looked_at = roots[tree], 0
    while top != leaf:
        feature, node = nodes[top, FEATURE], roots[tree]
        while looked_at >> (feature & 63) & 1 and nodes[node, FEATURE] != feature:
            node = nodes[node, LEFT] + 1 - goes_left(nodes, sets, node, point[nodes[node, FEATURE]])
        is_first = node == top or not looked_at >> (feature & 63) & 1
        cell, cells = 0, (offsets[feature + 1] - offsets[feature]) * is_first
        while cell < cells:  # one walk serves a range of cells that go the same way
            node, last = top, max(cell, cells - 2)
            while nodes[node, FEATURE] >= 0:
                tested = nodes[node, FEATURE]
                looked_at |= 1 << (tested & 63)
                left = goes_left(nodes, sets, node, cell if tested == feature else point[tested])
                if tested == feature and (left or nodes[node, SET_AT] >= 0):
                    last = min(last, max(cell, nodes[node, CUT] * (nodes[node, SET_AT] < 0)))
                node = nodes[node, LEFT] + 1 - left
            for same in range(cell, last + 1):
                rise[offsets[feature] + same] += sign * (worth[node] - worth[leaf])
            cell = last + 1
        top = nodes[top, LEFT] + 1 - goes_left(nodes, sets, top, point[feature])
    return looked_at


@borrowing
def _count_trees(walker: Walker, feature: int, sign: int) -> None:
    """The trees that look at the feature, or all of them for -1."""
    for tree in range(len(walker.roots)):
        if feature < 0 or walker.looks_at[tree] >> (feature & 63) & 1:
            walker.looks_at[tree] = _count_tree(walker, tree, sign)


@borrowing
def move(walker: Walker, feature: int, cell: int) -> None:
    if walker.point[feature] != cell:
        _count_trees(walker, feature, -1)
        walker.point[feature] = cell
        _count_trees(walker, feature, 1)

"""Trees for what a feature's change gains: the sums at a point, less those with it put back."""

import numpy as np

from fxshap import deadline
from fxshap.models.ensemble_sums import CUT, FEATURE, LEFT, MISSING_CELL, SET_AT
from fxshap.oracles.ensemble.scaled import ScaledTrees


def gain_trees(trees: ScaledTrees, feature: int, cell: int, most_nodes: int) -> ScaledTrees | None:
    """Each tree that tests the feature, walked for both points at once, unless that is too large.

    The changed point's node splits first. Where the leaves differ, the bias allows for rounding.
    """
    nodes = trees.nodes
    tested = nodes[:, FEATURE] == feature
    left = (cell <= nodes[:, CUT]) | (cell == nodes[:, MISSING_CELL])
    by_set = tested & (nodes[:, SET_AT] >= 0)
    left[by_set] = trees.sets[nodes[by_set, SET_AT] + cell]
    past_tests = np.where(tested, nodes[:, LEFT] + ~left, np.arange(len(nodes)))
    while tested[past_tests].any():
        deadline.check()
        past_tests = past_tests[past_tests]
    leads_to_test, inner = tested.copy(), np.flatnonzero(nodes[:, FEATURE] >= 0)
    while len(
        found := inner[leads_to_test[nodes[inner, LEFT]] | leads_to_test[nodes[inner, LEFT] + 1]]
    ):
        deadline.check()
        leads_to_test[found] = True
        inner = inner[~leads_to_test[inner]]
    chosen = leads_to_test[trees.roots]
    changed = restored = trees.roots[chosen]
    levels, leaves, size = [nodes[:0]], [np.empty((2, 0), int)], 0
    while len(changed):
        deadline.check()
        restored = past_tests[restored]
        splitting = np.where(nodes[changed, FEATURE] >= 0, changed, restored)
        level = nodes[splitting]
        level[(changed == restored) & ~leads_to_test[changed], FEATURE] = -1
        splits = level[:, FEATURE] >= 0
        leaves.append(np.stack([changed, restored]) * ~splits)
        children = level[splits, LEFT, None] + np.arange(2)
        changed, restored = (
            np.where((side == splitting)[splits, None], children, side[splits, None]).ravel()
            for side in (changed, restored)
        )
        size += len(level)
        level[splits, LEFT] = size + np.arange(0, len(changed), 2)
        levels.append(level)
        if size > most_nodes:
            return None
    first, second = np.concatenate(leaves, axis=1)
    values = trees.values[first] - trees.values[second]
    rounded = (trees.bias[first] + trees.bias[second] + trees.error > 0) & (first != second)
    return trees._replace(
        nodes=np.concatenate(levels),
        roots=np.arange(chosen.sum(), dtype=np.int32),
        outputs=trees.outputs[chosen],
        values=values,
        bias=(values.any(axis=1) | rounded) * 2 * trees.rounding,
    )


def influence(trees: ScaledTrees, plus: int, minus: int) -> list[float]:
    """Roughly how much each feature moves a goal's sum, if every split is a coin toss."""
    nodes, levels = trees.nodes, [trees.roots]
    worth, outputs = np.zeros(len(nodes)), np.zeros(len(nodes), int)
    outputs[trees.roots] = trees.outputs
    while len(inner := levels[-1][nodes[levels[-1], FEATURE] >= 0]):
        deadline.check()
        levels[-1:] = inner, (nodes[inner, LEFT, None] + np.arange(2)).ravel()
        outputs[levels[-1]] = outputs[inner].repeat(2)
    for column, values in enumerate(trees.values.T):
        worth += values * (1 * (outputs + column == plus) - (outputs + column == minus))
    total = np.zeros(len(trees.offsets) - 1)
    for depth, inner in reversed(list(enumerate(levels[:-1]))):
        deadline.check()
        left, right = worth[nodes[inner, LEFT]], worth[nodes[inner, LEFT] + 1]
        worth[inner] = (left + right) / 2
        np.add.at(total, nodes[inner, FEATURE], np.ldexp(abs(left - right), -depth))
    return total.tolist()

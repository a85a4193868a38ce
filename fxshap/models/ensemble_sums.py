"""The compiled walk through an ensemble, over `Ensemble.nodes`: a row for each node."""

import numpy as np

from fxshap.jit import inlined, kernel

FEATURE, LEFT, CUT, SET_AT, MISSING_CELL = range(5)
"""MISSING_CELL is the feature's missing cell if that goes left, and otherwise its negation."""


@inlined
def goes_left(nodes: np.ndarray, sets: np.ndarray, node: int, cell: int) -> bool:
    if nodes[node, SET_AT] >= 0:
        return sets[nodes[node, SET_AT] + cell]
    return (cell <= nodes[node, CUT]) | (cell == nodes[node, MISSING_CELL])


@kernel
def add_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    output: np.ndarray,
    sets: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    raw: np.ndarray,
) -> None:
    """Add each tree's leaf to `raw` (rows, outputs), in order and in the precision of `raw`.

    The leaf values of a float32 model are float32 numbers, and rounding their float64 sum to
    float32 gives their float32 sum.
    """
    for tree in range(len(roots)):
        for row in range(len(cells)):
            node = roots[tree]
            while nodes[node, FEATURE] >= 0:
                left = goes_left(nodes, sets, node, cells[row, nodes[node, FEATURE]])
                node = nodes[node, LEFT] + 1 - left
            for column in range(values.shape[1]):
                raw[row, output[tree] + column] += values[node, column]

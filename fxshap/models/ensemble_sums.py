"""The compiled walk through an ensemble, for single points and large batches."""

import numpy as np

from fxshap.jit import kernel


@kernel
def add_leaves(
    table: np.ndarray,
    roots: np.ndarray,
    output: np.ndarray,
    sets: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    raw: np.ndarray,
) -> None:
    """Add each tree's leaf to `raw` (rows, outputs), in order and in the precision of `raw`.

    A row of `table` is one node of `Trees`: feature, left, cut, set_at, and the feature's missing
    cell if that goes left (else -1). The leaf values of a float32 model are float32 numbers, and
    rounding their float64 sum to float32 gives their float32 sum.
    """
    for tree in range(len(roots)):
        for row in range(len(cells)):
            node = roots[tree]
            while table[node, 0] >= 0:
                cell = cells[row, table[node, 0]]
                if table[node, 3] >= 0:
                    left = sets[table[node, 3] + cell]
                else:
                    left = (cell <= table[node, 2]) | (cell == table[node, 4])
                node = table[node, 1] + 1 - left
            for column in range(values.shape[1]):
                raw[row, output[tree] + column] += values[node, column]

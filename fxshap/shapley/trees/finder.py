"""`Cells.of_rows` in a kernel, for real features: the search would otherwise outlast the scores."""

import numpy as np

from fxshap.domains import Floats
from fxshap.jit import inlined
from fxshap.models.cells import Cells
from fxshap.models.ensemble import Ensemble
from fxshap.models.inputs import Numbers
from fxshap.space import Rows

_ROWS_AT_ONCE = 64


class Finder:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.all_real = all(isinstance(domain, Floats) for domain in cells.space.domains)
        self._bounds = np.concatenate([np.append(cuts, [np.inf] * 2) for cuts in cells.bounds])
        self._accepted = np.array(
            [(a.low, a.high, a.missing) for a in cells.inputs if isinstance(a, Numbers)], float
        )

    @staticmethod
    def of(model: Ensemble) -> "Finder":
        if "finder" not in model.cache:
            model.cache["finder"] = Finder(model.cells)
        return model.cache["finder"]

    def __call__(self, rows: Rows) -> np.ndarray:
        found, matrix = np.zeros(rows.matrix.shape, np.int32), np.ascontiguousarray(rows.matrix)
        if self.all_real and _find(self._bounds, self.cells.offsets, self._accepted, matrix, found):
            return found
        return self.cells.of_rows(rows)


@inlined
def _find(
    bounds: np.ndarray,
    offsets: np.ndarray,
    accepted: np.ndarray,
    matrix: np.ndarray,
    cells: np.ndarray,
) -> bool:
    """Bisect for several rows in step, without branches. Say if the model takes all the values.

    `bounds` has an entry for each cell, and `cells` starts as zeros.
    """
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = range(np.uint64(start), np.uint64(min(start + _ROWS_AT_ONCE, len(matrix))))
        for feature in range(matrix.shape[1]):
            cuts = bounds[offsets[feature] : offsets[feature + 1]]
            size = len(cuts) - 1
            while size > 1:
                half = size >> 1
                size -= half
                for row in rows:
                    passed = cuts[np.uint64(cells[row, feature] + half - 1)] < matrix[row, feature]
                    cells[row, feature] += half * passed
            for row in rows:
                if not accepted[feature, 0] <= matrix[row, feature] <= accepted[feature, 1]:
                    if not (np.isnan(matrix[row, feature]) and accepted[feature, 2]):
                        return False
                    cells[row, feature] = len(cuts) - 1
    return True

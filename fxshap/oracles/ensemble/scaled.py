"""An ensemble in whole numbers, and what a dissimilar output asks of their sums.

Integers keep the search's bounds exact. Every dissimilar point reaches a goal's `need`. A few
similar ones do too, within rounding of a tie; the oracle replays each point and excludes those.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fxshap.models.ensemble import Ensemble
from fxshap.sample import Similarity

_BITS = 44  # of the largest sum, which leaves the search room for its own sums
_COARSE = 1 << 30
_LEAD = 1 << 14
_FORBIDDEN = -(1 << (_BITS + 3))
_NO_OUTPUT = -(1 << 20)

Clause = Sequence[tuple[int, np.ndarray]]
"""Some feature must lie in its set of cells, given as a flag for each cell."""


class ScaledTrees(NamedTuple):
    """The first seven fields are the search's arguments; `nodes` is as in the model.

    A leaf is worth its `values`, in units of 1 / `scale`, plus its `bias` for every goal. Goals
    are lowered by `error`. The library's rounding moves a sum by at most `rounding`, and a point
    that beats its goal by more than `doubt` is certainly dissimilar.
    """

    nodes: np.ndarray
    roots: np.ndarray
    sets: np.ndarray
    offsets: np.ndarray
    outputs: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    scale: float
    error: int
    rounding: int
    doubt: int

    @staticmethod
    def of(model: Ensemble) -> "ScaledTrees":
        trees = model.trees
        largest = np.maximum.reduceat(np.abs(trees.values).max(axis=1), trees.roots).sum()
        scale = 2.0 ** (_BITS - math.frexp(max(largest + np.abs(model.base).max(), 1e-200))[1])
        scaled = trees.values * scale
        error = math.ceil(model.slack * scale) + len(trees.roots) + 2
        bias, rounding, doubt = np.zeros(len(scaled), np.int64), error, 2 * error + 2
        if _ties_are_exact(model, scale, error):
            # Leaves off the coarse grid pay for the rounding, so the others can tie exactly.
            bias[np.fmod(scaled, _COARSE).any(axis=1)], error = error + _LEAD, 0
            rounding *= bool(bias.any())
            doubt += len(trees.roots) * int(bias.max())
        arrays = model.nodes, trees.roots, trees.sets, model.cells.offsets, trees.output
        return ScaledTrees(
            *arrays, np.rint(scaled).astype(np.int64), bias, scale, error, rounding, doubt
        )

    def goals(self, model: Ensemble, similar: Similarity) -> np.ndarray:
        """Rows (plus, minus, need): the sum of output `plus` less that of `minus` is >= `need`."""
        base = [Fraction(number) * Fraction(self.scale) for number in model.base.tolist()]
        goals = []
        if model.decision.width > 1:
            own = model.decision.index(similar.prediction)
            for rival in range(model.decision.width):
                lead = _LEAD if rival > own and not self.error else 0  # the first class wins a tie
                if rival != own:
                    goals.append((rival, own, base[own] - base[rival] + lead))
        else:
            low, high = model.decision.accepted(similar)
            if high < math.inf:
                goals.append((0, _NO_OUTPUT, Fraction(high) * Fraction(self.scale) - base[0]))
            if low > -math.inf:
                goals.append((_NO_OUTPUT, 0, base[0] - Fraction(low) * Fraction(self.scale)))
        rows = [
            (plus, minus, min(math.floor(need) - self.error, 1 << 60))
            for plus, minus, need in goals
        ]
        return np.array(rows, np.int64).reshape(-1, 3)

    def with_clauses(self, clauses: Sequence[Clause]) -> "ScaledTrees":
        """Each clause becomes a chain of tests whose last leaf no sum can make up for."""
        nodes: list[tuple[int, ...]] = []
        roots, sets, bias = [], [self.sets], []
        first, set_at = len(self.nodes), len(self.sets)
        for clause in clauses:
            roots.append(first + len(nodes))
            for feature, cells in clause:
                nodes += [(feature, first + len(nodes) + 1, -1, set_at, 1 - len(cells)), (-1,) * 5]
                sets.append(cells)
                set_at += len(cells)
            nodes.append((-1,) * 5)
            bias += [0] * (2 * len(clause)) + [_FORBIDDEN]
        return self._replace(
            nodes=np.concatenate([self.nodes, np.array(nodes, np.int32).reshape(-1, 5)]),
            roots=np.concatenate([self.roots, np.array(roots, np.int32)]),
            sets=np.concatenate(sets),
            outputs=np.concatenate([self.outputs, np.zeros(len(roots), np.int32)]),
            values=np.pad(self.values, ((0, len(nodes)), (0, 0))),
            bias=np.concatenate([self.bias, np.array(bias, np.int64)]),
        )


def _ties_are_exact(model: Ensemble, scale: float, error: int) -> bool:
    """Whether classes compare by plain sums, which are exact on the coarse grid: as in a forest."""
    plain = model.decision.width > 1 and not model.decision.blur and not model.base.any()
    return plain and model.grid * scale <= _COARSE and error <= _LEAD

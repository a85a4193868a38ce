"""The interventional game over all rows of a background, with sets of rows as bits.

Take a leaf, an instance that fails m of its conditions, and a background row that meets those m
and fails k others. The leaf is reached when the k are fixed and the m are free. So each of the k
gains the share of orders in which it comes after the rest of them and before the m, and each of
the m loses likewise. Only the rows' numbers by k matter, and those are counts of bits.

Instances that meet the same conditions of a leaf share that work. With integer weights the same
kernel is exact, as long as its sums stay below 2**53, so larger integers go through it in digits.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.models.ensemble import Ensemble
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.trees import bitsets
from fxshap.shapley.trees.game import TreeGame
from fxshap.shapley.trees.lanes import LANES, vectors
from fxshap.shapley.trees.walk import PLACE
from fxshap.shapley.trees.whole import shapley_divisor, shapley_unit, sums_by
from fxshap.space import Rows
from fxshap.values import Value, whole_numbers

_VECTOR_ROWS = 64 * LANES
_LONGEST_SPAN = 32
_INSTANCES_PER_BLOCK = 4096
_WORK_PER_SLICE = 1 << 23
_ITEMS_PER_SLICE = 1 << 16


class Background:
    """The rows as blocks of bit planes, of shape (features, span, bits + 1, 8).

    Plane b has the rows whose cell has a zero at bit b, and the last has those that are missing.
    """

    def __init__(self, model: Ensemble, distribution: Distribution) -> None:
        assert distribution.data is not None
        self.data, self.weights = distribution.data, distribution.weights
        counts, size = model.cells.counts, len(self.data)
        blocks = -(-size // (_LONGEST_SPAN * _VECTOR_ROWS))
        self.span = -(-size // (blocks * _VECTOR_ROWS))
        step, bits = self.span * _VECTOR_ROWS, int(counts.max()).bit_length()
        self.parts = [slice(start, start + step) for start in range(0, size, step)]
        self.planes, self.everyone = [], []
        for part in self.parts:
            deadline.check()
            cells = model.cells.of_rows(self.data.take(part))
            cells = cells.T.astype(np.min_scalar_type(counts.max()), order="C")
            planes = vectors(len(counts) * self.span * (bits + 1), np.int64)
            planes = planes.reshape(len(counts), self.span, bits + 1, LANES)
            for bit in range(bits):
                planes[:, :, bit] = self._packed(cells & 1 << bit == 0)
            planes[:, :, bits] = self._packed(cells == counts[:, None] - 1)
            self.planes.append(planes)
            self.everyone.append(self._packed(np.ones((1, cells.shape[1]), bool)).ravel())

    @cached_property
    def float_weights(self) -> np.ndarray:
        return np.array(self.weights or (), float)

    @cached_property
    def whole_weights(self) -> tuple[np.ndarray, int]:
        """Integers and their sum. Equal weights are left out."""
        if self.weights is None:
            return np.empty(0, object), len(self.data)
        weights, total = whole_numbers(self.weights)
        return np.array(weights, object), total

    def _packed(self, members: np.ndarray) -> np.ndarray:
        packed = np.zeros((len(members), self.span * _VECTOR_ROWS // 8), np.uint8)
        packed[:, : -(-members.shape[1] // 8)] = np.packbits(members, axis=1, bitorder="little")
        return packed.view("<i8").reshape(len(members), self.span, LANES)


class BackgroundGame(TreeGame):
    def __init__(self, model: Ensemble, target: Value, background: Background) -> None:
        super().__init__(model, target)
        self.background, walk = background, self.walk
        starts, edges = walk.paths
        places = ((walk.steps[:, PLACE, None] | 1) + np.arange(1, 3, dtype=np.int32)).ravel()
        self._features = walk.steps[:, 0].repeat(2)[edges]
        self._layout = walk.steps, walk.trees.sets, walk.counts, starts, places[edges]
        self._fits = vectors(walk.places * background.span, np.int64)
        self._levels = vectors((walk.width + 1) * background.span, np.int64)
        rows = 1 if background.weights else len(background.data)
        self._scaled = self.values * float(self.scale / rows)

    def floats(self, rows: Rows) -> np.ndarray:
        cells, scores = self.model.cells.of_rows(rows), np.empty(rows.matrix.shape)
        table, weights = _float_table(self.walk.width), self.background.float_weights
        for start in range(0, len(cells), _INSTANCES_PER_BLOCK):
            block = cells[start : start + _INSTANCES_PER_BLOCK]
            sums = np.zeros(block.shape[::-1])
            self._add(self._features, self._scaled, table, weights, block, sums)
            scores[start : start + len(block)] = sums.T
        return scores

    def whole_shares(self, cells: np.ndarray) -> list[Any]:
        (weights, total), (starts, edges) = self.background.whole_weights, self.walk.paths
        unit, entries = shapley_unit(self.walk.width), np.arange(len(edges), dtype=np.int32)
        leaves = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        room = 53 - len(self.background.data).bit_length()
        table_bits = min(unit.bit_length(), room // 2) if len(weights) else room
        shares = np.zeros(len(cells), object)
        for high, table in _digits(unit // _divisors(self.walk.width), table_bits):
            for higher, digits in _digits(weights, room - table_bits):
                sums = np.zeros((len(edges), 1))
                self._add(entries, np.abs(np.sign(self.values)), table, digits, cells[None], sums)
                counted = np.flatnonzero(sums)
                for start in range(0, len(counted), _ITEMS_PER_SLICE):
                    deadline.check()
                    some = counted[start : start + _ITEMS_PER_SLICE]
                    terms = self.whole_values[leaves[some]] * sums[some, 0].astype(np.int64)
                    features, totals = sums_by(self._features[some], terms)
                    shares[features] += totals << high + higher
        return [mpq(share, unit * total) for share in shares]

    def whole_expected(self, cells: np.ndarray, fixed: np.ndarray) -> Any:
        data, (weights, total) = self.background.data, self.background.whole_weights
        step, result = 1 + _ITEMS_PER_SLICE // (1 + len(self.walk.roots)), 0
        for start in range(0, len(data), step):
            deadline.check()
            part = slice(start, start + step)
            hybrids = np.where(fixed, cells, self.model.cells.of_rows(data.take(part)))
            sums = self.whole_values[self.reached(hybrids)].sum(axis=0)
            result += sums @ weights[part] if len(weights) else sums.sum()
        return mpq(result, total)

    def _add(
        self,
        targets: np.ndarray,
        values: np.ndarray,
        table: np.ndarray,
        weights: np.ndarray,
        cells: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        """Add to `scores[target, instance]`, where each entry of each leaf's path has a target."""
        walk, background, rows = self.walk, self.background, len(cells)
        holds = np.ones((walk.places, rows), np.uint8)
        groups = np.zeros((walk.places // 2, rows + 1), np.int32)
        groups[0, rows] = 1
        spare = np.empty((4, 2 * rows + walk.width), np.int32)
        state = self._fits, self._levels, cells, holds, groups, spare, np.empty((walk.width, rows))
        blocks = background.parts, background.planes, background.everyone
        for part, planes, everyone in zip(*blocks, strict=True):
            self._fits[: len(everyone)], step = everyone, 0
            arrays = *self._layout, targets, values, table, planes, weights[part], *state, scores
            while step < len(walk.steps):
                deadline.check()
                step = bitsets.add_scores(*arrays, step, _WORK_PER_SLICE)


def _divisors(width: int) -> np.ndarray:
    """`shapley_divisor` for every way to share out the other features of a path."""
    table = np.ones((width + 1, width + 1), object)
    for before in range(width):
        deadline.check()
        table[before, : width - before] = [
            shapley_divisor(before, k) for k in range(width - before)
        ]
    return table


@lru_cache(maxsize=16)
def _float_table(width: int) -> np.ndarray:
    return (1 / _divisors(width)).astype(float)


def _digits(numbers: np.ndarray, bits: int) -> Iterator[tuple[int, np.ndarray]]:
    """Integers that are not negative, as shifts and float digits. No numbers give one round."""
    for shift in range(0, int(numbers.max(initial=1)).bit_length(), max(bits, 1)):
        yield shift, (numbers >> shift & (1 << bits) - 1).astype(float)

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
from fxshap.shapley.trees.finder import Finder
from fxshap.shapley.trees.game import TreeGame
from fxshap.shapley.trees.lanes import LANES, vectors
from fxshap.shapley.trees.walk import FEATURE, PLACE
from fxshap.shapley.whole import shapley_divisor, shapley_unit, sums_by
from fxshap.space import Rows
from fxshap.values import Value, whole_numbers

_VECTOR_ROWS = 64 * LANES
_LONGEST_SPAN = 32
_MOST_INSTANCES = 4096
_WORK_PER_SLICE, _WORK_PER_LEAF = 1 << 23, 1 << 25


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
            cells = Finder.of(model)(self.data.take(part))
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
        deadline.check()
        self._features = walk.steps[:, FEATURE].repeat(2)[edges]
        self._meeting = vectors(walk.places * background.span, np.int64)
        self._failing = vectors((walk.width + 1) * background.span, np.int64)
        values = self.values * float(
            self.scale / (1 if background.weights else len(background.data))
        )
        table = _float_table(walk.width)
        self._leaves = bitsets.Leaves(starts, values, places[edges], self._features, table)
        each = background.span * (walk.width + bitsets.WEIGHTED_COST * bool(background.weights))
        self._together = min(_MOST_INSTANCES, 1 + _WORK_PER_LEAF // (walk.width * each))

    def floats(self, rows: Rows) -> np.ndarray:
        cells, scores = self.find_cells(rows), np.empty(rows.matrix.shape)
        for start in range(0, len(cells), self._together):
            block = cells[start : start + self._together]
            sums = np.zeros(block.shape[::-1])
            self._add(self._leaves, self.background.float_weights, block, sums)
            scores[start : start + len(block)] = sums.T
        return scores

    def whole_shares(self, cells: np.ndarray) -> list[Any]:
        (weights, total), (starts, edges) = self.background.whole_weights, self.walk.paths
        deadline.check()
        unit, entries = shapley_unit(self.walk.width), np.arange(len(edges), dtype=np.int32)
        leaves = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        counting = self._leaves._replace(values=1.0 * (self.values != 0), targets=entries)
        room = 53 - len(self.background.data).bit_length()
        table_bits = min(unit.bit_length(), room // 2) if len(weights) else room
        shares = np.zeros(len(cells), object)
        for high, table in _digits(unit // _divisors(self.walk.width), table_bits):
            for higher, digits in _digits(weights, room - table_bits):
                sums = np.zeros((len(edges), 1))
                self._add(counting._replace(table=table), digits, cells[None], sums)
                counted = np.flatnonzero(sums)
                for part in deadline.slices(len(counted)):
                    some = counted[part]
                    terms = self.whole_values[leaves[some]] * sums[some, 0].astype(np.int64)
                    features, totals = sums_by(self._features[some], terms)
                    shares[features] += totals << high + higher
        return [mpq(share, unit * total) for share in shares]

    def whole_expected(self, cells: np.ndarray, fixed: np.ndarray) -> Any:
        data, (weights, total) = self.background.data, self.background.whole_weights
        step, result = 1 + deadline.ITEMS_PER_SLICE // (1 + len(self.walk.roots)), 0
        for part in deadline.slices(len(data), step):
            hybrids = np.where(fixed, cells, self.find_cells(data.take(part)))
            sums = self.whole_values[self.reached(hybrids)].sum(axis=0)
            result += sums @ weights[part] if len(weights) else sums.sum()
        return mpq(result, total)

    def _add(
        self, leaves: bitsets.Leaves, weights: np.ndarray, cells: np.ndarray, scores: np.ndarray
    ) -> None:
        walk, background, rows = self.walk, self.background, len(cells)
        holds = np.ones((walk.places, rows), np.uint8)
        groups = np.zeros((walk.places // 2, rows + 1), np.int32)
        groups[0, rows] = 1
        lists = np.empty((bitsets.LISTS, 2 * rows + walk.width), np.int32)
        shares = np.empty((walk.width, rows))
        instances = bitsets.Instances(cells, holds, groups, lists, shares, scores)
        blocks = background.parts, background.planes, background.everyone
        for part, planes, everyone in zip(*blocks, strict=True):
            self._meeting[: len(everyone)], step = everyone, 0
            block = bitsets.Block(planes, weights[part], self._meeting, self._failing)
            arrays = walk.steps, walk.trees.sets, walk.counts, leaves, block, instances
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

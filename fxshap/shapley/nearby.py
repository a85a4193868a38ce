"""The conditional game on continuous data, by the distance weighting of Aas, Jullum and Løland.

Rows must agree on the fixed discrete features. Each then counts with a Gaussian weight of its
Mahalanobis distance over the fixed continuous ones, and lends its free values to the instance.
The bandwidth widens where rows are sparse, so that no estimate rests on one row alone.

The standard error sums each row's squared influence on a score. It leaves out the bias.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from fxshap import deadline
from fxshap.errors import LimitError
from fxshap.models.base import Model
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import ROWS_AT_ONCE, bits, mixed, payoffs, weighted_rows
from fxshap.space import Point, Rows

MAX_NEARBY_FEATURES = 14
BANDWIDTH = 0.1
_NEIGHBOURS = 8  # so many rows lie within `_SPREAD` bandwidths of the nearest
_SPREAD, _REACH = 2, 4
_RIDGE = 1e-6

_Estimate = tuple[float, np.ndarray, np.ndarray]
"""v of one set, the rows that it rests on, and the influence of each."""


def agreement(rows: Rows, own: Rows) -> np.ndarray:
    """Where the rows have the value of the one row `own`. Missing values agree."""
    same = rows.matrix == own.matrix
    for position, column in rows.kept.items():
        same[:, position] = column == own.kept[position]
    return same | (np.isnan(rows.matrix) & np.isnan(own.matrix))


class NearbyGame(Game):
    def __init__(
        self, model: Model, distribution: Distribution, payoff: Payoff, continuous: np.ndarray
    ) -> None:
        self.model, self.payoff, self.distribution = model, payoff, distribution
        self.continuous, self.count = continuous, len(continuous)
        self.rows, self.chances = weighted_rows(distribution)
        known = ~np.isnan(self.rows.matrix)
        means = self.chances @ np.nan_to_num(self.rows.matrix) / (self.chances @ known + 1e-300)
        centred = np.where(known, self.rows.matrix - means, 0)
        spreads = np.sqrt(self.chances @ centred**2)
        self.spreads = np.where(spreads > 0, spreads, np.inf)
        scaled = centred / self.spreads
        self.correlation = scaled.T * self.chances @ scaled + _RIDGE * np.eye(self.count)

    def expected(self, point: Point, fixed: int) -> float:
        return next(self._estimates(point, [bits(fixed, self.count)]))[0]

    def shares(self, point: Point) -> Shares:
        if self.distribution.samples:
            return self._by_orders(point, self.distribution.samples)
        if (count := self.count) > MAX_NEARBY_FEATURES:
            raise LimitError(
                f"conditional scores of continuous data try every set of at most "
                f"{MAX_NEARBY_FEATURES} features, not {count}; draw orders, as in samples=200"
            )
        weights = [0, *(1 / (count * math.comb(count - 1, size)) for size in range(count)), 0]
        sets, base = bits(np.arange(1 << count), count), self.expected(point, 0)
        values, influences = np.zeros(count), np.zeros((len(self.rows), count))
        for fixed, (value, rows, influence) in zip(sets, self._estimates(point, sets), strict=True):
            factors = np.where(fixed, weights[fixed.sum()], -weights[fixed.sum() + 1])
            values += factors * (value - base)
            influences[rows] += np.outer(influence, factors)
        return Shares(values.tolist(), base, np.linalg.norm(influences, axis=0).tolist())

    def _by_orders(self, point: Point, samples: int) -> Shares:
        random, sizes = np.random.default_rng(self.distribution.seed), range(self.count + 1)
        orders = [random.permutation(self.count) for _ in range(samples)]
        sets = (order.argsort() < size for order in orders for size in sizes)
        estimates = self._estimates(point, sets)
        steps, influences = np.zeros((samples, self.count)), np.zeros((self.count, len(self.rows)))
        for step, order in zip(steps, orders, strict=True):
            before = next(estimates)
            for position in order:
                after = next(estimates)
                step[position] = after[0] - before[0]
                influences[position, after[1]] += after[2] / samples
                influences[position, before[1]] -= before[2] / samples
                before = after
        errors = np.sqrt(steps.var(axis=0, ddof=1) / samples + (influences**2).sum(axis=1))
        return Shares(steps.mean(axis=0).tolist(), self.expected(point, 0), errors.tolist())

    def _estimates(self, point: Point, sets: Iterable[np.ndarray]) -> Iterator[_Estimate]:
        """The model is called on many sets' rows at once."""
        own = self.model.space.rows_of([point])
        gaps = np.isnan(self.rows.matrix) | np.isnan(own.matrix)
        clashes = (~agreement(self.rows, own) & (gaps | ~self.continuous)).T.copy()
        offsets = np.nan_to_num((self.rows.matrix - own.matrix) / self.spreads).T.copy()
        batch, size = [], 0
        for fixed in sets:
            deadline.check()
            rows, weights = self._weights(fixed, clashes, offsets)
            if not len(rows):  # the instance stands in
                fixed, rows, weights = np.ones_like(fixed), np.zeros(1, np.intp), np.ones(1)
            batch.append((fixed, rows, weights / weights.sum()))
            if (size := size + len(rows)) >= ROWS_AT_ONCE:
                yield from self._evaluated(own, batch)
                batch, size = [], 0
        yield from self._evaluated(own, batch) if batch else ()

    def _weights(
        self, fixed: np.ndarray, clashes: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, measured = np.flatnonzero(~clashes[fixed].any(axis=0)), fixed & self.continuous
        if not len(rows) or not measured.any():
            return rows, self.chances[rows]
        whitening = np.linalg.inv(np.linalg.cholesky(self.correlation[measured][:, measured]))
        squares = ((whitening @ offsets[measured]) ** 2).mean(axis=0)[rows]
        squares -= squares.min()
        last = min(_NEIGHBOURS, len(rows)) - 1
        squares /= max(BANDWIDTH**2, np.partition(squares, last)[last] / _SPREAD**2)
        near = squares <= _REACH**2
        return rows[near], self.chances[rows[near]] * np.exp(-squares[near] / 2)

    def _evaluated(
        self, own: Rows, batch: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    ) -> Iterator[_Estimate]:
        sets, lenders, _ = zip(*batch, strict=True)
        sizes = list(map(len, lenders))
        hybrids = mixed(
            own, self.rows.take(np.concatenate(lenders)), np.repeat(sets, sizes, axis=0)
        )
        parts = np.split(payoffs(self.model, self.payoff, hybrids), np.cumsum(sizes)[:-1])
        for (_, rows, weights), paid in zip(batch, parts, strict=True):
            value = float(weights @ paid)
            # A row pulls the mean its own way, which would hide part of its deviation.
            yield value, rows, weights * (paid - value) / np.sqrt(np.maximum(1 - weights, 1e-9))

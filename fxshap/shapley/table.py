"""Exact SHAP of a full table: an integer transform gives v(S) for every S at once."""

import math
from fractions import Fraction

import numpy as np

from fxshap import deadline
from fxshap.models.table import Table
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.coalitions import shapley_values
from fxshap.shapley.distribution import Distribution
from fxshap.space import Point
from fxshap.values import ratio, whole_numbers

_CLASSES_PER_SLICE = 1 << 12


def build(model: Table, distribution: Distribution, payoff: Payoff) -> Game:
    return TableGame(model, distribution, payoff)


def _whole_payoffs(table: Table, payoff: Payoff) -> tuple[np.ndarray, int, int]:
    """Each class's payoff over a common denominator, that denominator, and the largest size."""
    if payoff.indicator:
        return table.passing(payoff.indicator).astype(np.int32), 1, 1
    count, unit, largest = len(table.classes), 1, 1
    payoffs, denominators = np.empty((2, count), object)
    for part in deadline.slices(count, _CLASSES_PER_SLICE):
        payoffs[part], denominators[part] = zip(*map(ratio, table.classes[part]), strict=True)
        unit = math.lcm(unit, *set(denominators[part]))
    for part in deadline.slices(count, _CLASSES_PER_SLICE):
        payoffs[part] *= unit // denominators[part]
        largest = max(largest, *map(abs, payoffs[part]))
    return payoffs, unit, largest


class TableGame(Game):
    def __init__(self, table: Table, distribution: Distribution, payoff: Payoff) -> None:
        self.table, self.is_product = table, distribution.is_product
        if self.is_product:
            self.weights = [
                whole_numbers(marginal.get(value, Fraction(0)) for value in table.space.values(i))
                for i, marginal in enumerate(distribution.marginals)
                if marginal is not None
            ]
        else:
            self.rows = list(map(table.indices, distribution.support))
            self.weights = [whole_numbers(distribution.support.values())]
        payoffs, unit, largest = _whole_payoffs(table, payoff)
        total_weight = math.prod(total for _, total in self.weights)
        largest *= total_weight
        kind = np.int32 if largest < 2**31 else np.int64 if largest < 2**63 else object
        self.cells = table.spread(payoffs.astype(kind, copy=False))
        self.scale = unit * total_weight

    def _game(self, point: Point) -> np.ndarray:
        if self.is_product:
            return self.table.by_coalition(self.cells, point, self._split)
        game = np.zeros(1 << len(point), self.cells.dtype)
        own, cells = self.table.indices(point), self.cells.reshape(self.table.codes.shape[::-1])
        for row, weight in zip(self.rows, self.weights[0][0], strict=True):
            deadline.check()
            hybrids = cells
            for axis, pair in enumerate(zip(row[::-1], own[::-1], strict=True)):
                hybrids = hybrids.take(pair, axis)
            game += weight * hybrids.ravel()
        return game

    def _split(self, position: int, slices: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
        weights, total = self.weights[position]
        if total == len(weights) == 2 and weights[0] == 1:
            return slices[0] + slices[1], slices[code] * 2
        return np.array(weights, slices.dtype) @ slices, slices[code] * total

    def expected(self, point: Point, fixed: int) -> Fraction:
        return Fraction(int(self._game(point)[fixed]), self.scale)

    def shares(self, point: Point) -> Shares:
        return shapley_values(self._game(point), self.scale)

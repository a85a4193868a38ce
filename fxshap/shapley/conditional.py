"""The conditional game on discrete data: v(S) is the mean payoff of the rows that agree on S.

If no row does, v(S) is the instance's own payoff, as though the instance were one more row of
vanishing weight. Each row counts for every subset of the features on which it agrees, so one sum
over supersets gives all of v.
"""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import Finite
from fxshap.errors import LimitError
from fxshap.models.base import Model
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.coalitions import shapley_values
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import (
    MAX_LISTED_FEATURES,
    ROWS_AT_ONCE,
    bits,
    exact_payoff,
    exact_payoffs,
    payoffs,
    rational_shares,
    weighted_rows,
)
from fxshap.shapley.nearby import NearbyGame, agreement
from fxshap.shapley.sampling import Sampling
from fxshap.space import Point, Rows
from fxshap.values import fraction, whole_numbers

MOST_LEVELS = 20


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    continuous = continuous_columns(distribution)
    if continuous.any():
        return NearbyGame(model, distribution, payoff, continuous)
    return (MatchSampling if distribution.samples else MatchGame)(model, distribution, payoff)


def continuous_columns(distribution: Distribution) -> np.ndarray:
    """A real feature is discrete if it has few values, and they are levels rather than accidents.

    Levels are whole numbers, or repeat, or are listed in a table with weights.
    """
    assert distribution.data is not None
    continuous = []
    for domain, column in zip(distribution.space.domains, distribution.data.matrix.T, strict=True):
        values = np.unique(column[~np.isnan(column)])
        levels = distribution.weights or 2 * len(values) <= len(column) or not (values % 1).any()
        few = len(values) <= MOST_LEVELS
        continuous.append(not (isinstance(domain, Finite) or (few and levels)))
    return np.array(continuous, bool)


class MatchGame(Game):
    def __init__(self, model: Model, distribution: Distribution, payoff: Payoff) -> None:
        assert distribution.data is not None
        self.model, self.payoff, self.count = model, payoff, len(model.space)
        self.rows, given = distribution.data, distribution.weights
        self.weights = np.array(whole_numbers(given)[0] if given else [1] * len(self.rows), object)

    @cached_property
    def _paid(self) -> tuple[np.ndarray, int]:
        """Each row's weight times its payoff, as whole numbers over a unit."""
        numbers, unit = whole_numbers(exact_payoffs(self.model, self.payoff, self.rows))
        return self.weights * np.array(list(map(int, numbers)), object), unit

    def expected(self, point: Point, fixed: int) -> Fraction:
        agrees = agreement(self.rows, self.model.space.rows_of([point]))
        matches = agrees[:, bits(fixed, self.count)].all(axis=1)
        if not (weight := self.weights[matches].sum()):
            return fraction(exact_payoff(self.model, self.payoff, point))
        paid, unit = self._paid
        return Fraction(paid[matches].sum(), weight * unit)

    def shares(self, point: Point) -> Shares:
        masks, (paid, unit) = self._masks(self.model.space.rows_of([point])), self._paid
        weights, totals = self._by_coalition(masks, self.weights), self._by_coalition(masks, paid)
        game = np.full(len(weights), exact_payoff(self.model, self.payoff, point), object)
        matched, ratio = np.flatnonzero(weights), np.frompyfunc(mpq, 2, 1)
        for some in np.split(matched, range(ROWS_AT_ONCE, len(matched), ROWS_AT_ONCE)):
            deadline.check()
            game[some] = ratio(totals[some].astype(object), weights[some].astype(object) * unit)
        return rational_shares(game)

    def floats(self, rows: Rows) -> np.ndarray:
        chances = (self.weights / self.weights.sum()).astype(float)
        paid, values = chances * payoffs(self.model, self.payoff, self.rows), []
        for number, own in enumerate(payoffs(self.model, self.payoff, rows)):
            masks = self._masks(rows.take([number]))
            weights, totals = self._by_coalition(masks, chances), self._by_coalition(masks, paid)
            game = np.divide(totals, weights, out=np.full_like(totals, own), where=weights > 0)
            values.append(shapley_values(game).values)
        return np.array(values)

    def _masks(self, own: Rows) -> np.ndarray:
        if self.count > MAX_LISTED_FEATURES:
            raise LimitError(
                f"exact conditional scores take at most {MAX_LISTED_FEATURES} features, not "
                f"{self.count}; ask for an estimate, as in samples=2000"
            )
        return agreement(self.rows, own) @ (1 << np.arange(self.count))

    def _by_coalition(self, masks: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """For each set, the sum of the numbers of the rows whose masks hold it."""
        if numbers.dtype == object and np.abs(numbers).sum() < 2**63:
            numbers = numbers.astype(np.int64)
        sums: Any = np.zeros(1 << self.count, numbers.dtype)
        np.add.at(sums, masks, numbers)
        for position in range(self.count):
            deadline.check()
            halves = sums.reshape(-1, 2, 1 << position)
            halves[:, 0] += halves[:, 1]
        return sums


class MatchSampling(Sampling):
    """Only the orders are drawn: along each, v is known."""

    def __init__(self, model: Model, distribution: Distribution, payoff: Payoff) -> None:
        super().__init__(model, distribution, payoff)
        self.rows, self.chances = weighted_rows(distribution)
        self.paid = self.chances * payoffs(model, payoff, self.rows)

    def chains(
        self, own: Rows, orders: np.ndarray, sizes: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        agrees = np.ascontiguousarray(agreement(self.rows, own).T)
        values = np.full((len(orders), self.count + 1), payoffs(self.model, self.payoff, own)[0])
        values[:, 0] = self.paid.sum()
        for chain, order in zip(values, orders, strict=True):
            deadline.check()
            matches = np.arange(len(self.rows))
            for size, position in enumerate(order, start=1):
                if not len(matches := matches[agrees[position, matches]]):
                    break
                chain[size] = self.paid[matches].sum() / self.chances[matches].sum()
        return values[:, sizes]

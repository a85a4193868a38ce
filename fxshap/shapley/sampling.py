"""Estimates from random orders of the features (Castro, Gómez and Tejada; Štrumbelj and Kononenko).

In each order the features are fixed one by one, and each is credited with the step that it makes.
The steps of an order add up to the prediction less its start, so the estimates are efficient too.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import Finite, Interval
from fxshap.models.base import Model
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import ROWS_AT_ONCE, bits, mixed, payoffs, weighted_rows
from fxshap.space import Point, Rows

DEFAULT_SAMPLES = 2000
_VALUES_AT_ONCE = 1 << 20


class Sampling(Game):
    """Every query starts from the seed, so a row's scores do not depend on the rows before it."""

    def __init__(self, model: Model, distribution: Distribution, payoff: Payoff) -> None:
        self.model, self.distribution, self.payoff = model, distribution, payoff
        self.count = len(model.space)
        self.samples = distribution.samples or DEFAULT_SAMPLES

    @abstractmethod
    def chains(
        self, own: Rows, orders: np.ndarray, sizes: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """For each order (rows) and size (columns), a draw whose mean is v of that prefix."""

    def expected(self, point: Point, fixed: int) -> float:
        own, random = self.model.space.rows_of([point]), self._random()
        order, size = np.argsort(~bits(fixed, self.count)), np.array([fixed.bit_count()])
        draws = (self.chains(own, np.tile(order, (n, 1)), size, random) for n in self._batches())
        return math.fsum(part.sum() for part in draws) / self.samples

    def shares(self, point: Point) -> Shares:
        own, random = self.model.space.rows_of([point]), self._random()
        base, centre = 0.0, np.empty(0)
        sums, squares = np.zeros((2, self.count))
        for batch in self._batches():
            orders = random.permuted(np.tile(np.arange(self.count), (batch, 1)), axis=1)
            values = self.chains(own, orders, np.arange(self.count + 1), random)
            steps = np.take_along_axis(np.diff(values), orders.argsort(), axis=1)
            centre = centre if centre.size else steps[0]  # keeps the squares from cancelling
            base += float(values[:, 0].sum())
            sums += (steps - centre).sum(axis=0)
            squares += ((steps - centre) ** 2).sum(axis=0)
        variances = np.maximum(squares - sums**2 / self.samples, 0) / (self.samples - 1)
        errors = np.sqrt(variances / self.samples)
        return Shares((centre + sums / self.samples).tolist(), base / self.samples, errors.tolist())

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.distribution.seed)

    def _batches(self) -> Iterator[int]:
        rows = min(ROWS_AT_ONCE, _VALUES_AT_ONCE // (self.count + 1))
        step = max(1, rows // (self.count + 1))
        for start in range(0, self.samples, step):
            deadline.check()
            yield min(step, self.samples - start)


def prefixes(orders: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which features are among the first so many, with the axes order, size and feature."""
    return orders.argsort()[:, None, :] < sizes[:, None]


class MarginalSampling(Sampling):
    """Each order takes its free values from one draw: a background row, or a point of a product."""

    def __init__(self, model: Model, distribution: Distribution, payoff: Payoff) -> None:
        super().__init__(model, distribution, payoff)
        if distribution.is_product:
            self.columns: list[Any] = [
                marginal
                and (
                    np.fromiter(marginal, object),
                    np.fromiter(deadline.checked(marginal.values()), float),
                )
                for marginal in distribution.marginals
            ]
        else:
            self.rows, self.chances = weighted_rows(distribution)

    def chains(
        self, own: Rows, orders: np.ndarray, sizes: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        draws, values = self._draw(len(orders), random), []
        step = max(1, _VALUES_AT_ONCE // (orders.size + 1))
        for some in np.split(sizes, range(step, len(sizes), step)):
            others = draws.take(np.repeat(np.arange(len(orders)), len(some)))
            rows = mixed(own, others, prefixes(orders, some).reshape(others.matrix.shape))
            values.append(payoffs(self.model, self.payoff, rows).reshape(len(orders), -1))
        return np.hstack(values)

    def _draw(self, count: int, random: np.random.Generator) -> Rows:
        if not self.distribution.is_product:
            return self.rows.take(random.choice(len(self.rows), count, p=self.chances))
        table = np.empty((count, self.count), object)
        for i, (domain, column) in enumerate(
            zip(self.model.space.domains, self.columns, strict=True)
        ):
            if column:
                table[:, i] = random.choice(column[0], count, p=column[1])
            elif isinstance(domain, Interval):
                width = domain.high - domain.low
                table[:, i] = [domain.low + width * Fraction(u) for u in random.random(count)]
            else:
                assert not isinstance(domain, Finite)
                table[:, i] = random.uniform(domain.low, domain.high, count)
        return self.model.space.rows_of(table)

"""Exact SHAP of a black box: call it on every mix of the instance with every background row."""

import itertools
import math
from fractions import Fraction

import numpy as np

from fxshap.errors import LimitError
from fxshap.models.base import Model
from fxshap.shapley.agnostic_values import (
    MAX_LISTED_FEATURES,
    ROWS_AT_ONCE,
    bits,
    mixed,
    payoffs,
    rational_shares,
)
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.whole import exact_sums
from fxshap.space import Point
from fxshap.values import fraction, whole_numbers

MAX_CALLS = 1 << 25
_MOST_POINTS = 1 << 17
_WAY_OUT = "ask for an estimate, as in samples=2000"


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    return BlackboxGame(model, _support(distribution), payoff)


def _support(distribution: Distribution) -> dict[Point, Fraction]:
    if not distribution.is_product:
        return distribution.support
    sizes = [len(marginal) if marginal else math.inf for marginal in distribution.marginals]
    if math.inf in sizes or math.prod(sizes) > _MOST_POINTS:
        raise LimitError(
            f"a black box can be averaged exactly over at most {_MOST_POINTS:,} points, and the "
            f"{distribution.name} distribution has more; {_WAY_OUT}"
        )
    choices = itertools.product(*((marginal or {}).items() for marginal in distribution.marginals))
    return {
        tuple(value for value, _ in choice): math.prod((p for _, p in choice), start=Fraction(1))
        for choice in choices
    }


class BlackboxGame(Game):
    def __init__(self, model: Model, support: dict[Point, Fraction], payoff: Payoff) -> None:
        self.model, self.payoff, self.count = model, payoff, len(model.space)
        self.rows = model.space.rows_of(list(support))
        weights, self.unit = whole_numbers(support.values())
        self.weights = np.array(weights, np.int64 if self.unit < 1 << 32 else object)

    def expected(self, point: Point, fixed: int) -> Fraction:
        return fraction(self._values(point, bits([fixed], self.count))[0])

    def shares(self, point: Point) -> Shares:
        if self.count > MAX_LISTED_FEATURES or len(self.rows) << self.count > MAX_CALLS:
            raise LimitError(
                f"exact scores of a black box take at most {MAX_LISTED_FEATURES} features and "
                f"{MAX_CALLS:,} predictions, but {self.count} features need 2^{self.count} for "
                f"each of {len(self.rows):,} rows; use fewer rows, or {_WAY_OUT}"
            )
        masks, step = np.arange(1 << self.count), max(1, ROWS_AT_ONCE // len(self.rows))
        batches = np.split(masks, range(step, len(masks), step))
        game = [self._values(point, bits(batch, self.count)) for batch in batches]
        return rational_shares(np.concatenate(game))

    def _values(self, point: Point, sets: np.ndarray) -> np.ndarray:
        others = self.rows.take(np.tile(np.arange(len(self.rows)), len(sets)))
        own, fixed = self.model.space.rows_of([point]), np.repeat(sets, len(self.rows), axis=0)
        paid = payoffs(self.model, self.payoff, mixed(own, others, fixed)).reshape(len(sets), -1)
        return exact_sums(paid, self.weights) / self.unit

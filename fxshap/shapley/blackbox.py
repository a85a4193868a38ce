"""Exact SHAP of a black box: call it on every mix of the instance with every background row."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fxshap.errors import LimitError
from fxshap.models.base import Model
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.coalitions import shapley_values
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import (
    MAX_LISTED_FEATURES,
    ROWS_AT_ONCE,
    bits,
    mixed,
    payoffs,
    rational_shares,
)
from fxshap.shapley.whole import exact_sums
from fxshap.space import Point, Rows
from fxshap.values import fraction, whole_numbers

MAX_CALLS = 1 << 25
_MOST_POINTS = 1 << 17


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    return BlackboxGame(model, _support(model, distribution), payoff)


def _subject(model: Model) -> str:
    """Other kinds come here for an output that they have no method of their own for."""
    return "a black box" if model.kind == "blackbox" else f"this output of the {model.kind} model"


def _way_out(model: Model) -> str:
    other = "" if model.kind == "blackbox" else "use output='score', or "
    return f"{other}ask for an estimate, as in samples=2000"


def _support(model: Model, distribution: Distribution) -> dict[Point, Fraction]:
    if not distribution.is_product:
        return distribution.support
    sizes = [len(marginal) if marginal else math.inf for marginal in distribution.marginals]
    if math.inf in sizes or math.prod(sizes) > _MOST_POINTS:
        raise LimitError(
            f"{_subject(model)} can be averaged exactly over at most {_MOST_POINTS:,} points, "
            f"and the {distribution.name} distribution has more; {_way_out(model)}"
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
        paid = self._payoffs(self.model.space.rows_of([point]), bits([fixed], self.count))
        return fraction(exact_sums(paid, self.weights)[0] / self.unit)

    def shares(self, point: Point) -> Shares:
        batches = self._batches(self.model.space.rows_of([point]))
        game = np.concatenate([exact_sums(paid, self.weights) for paid in batches])
        return rational_shares(game / self.unit)

    def floats(self, rows: Rows) -> np.ndarray:
        chances, values = (self.weights / self.unit).astype(float), []
        for number in range(len(rows)):
            game = np.concatenate([paid @ chances for paid in self._batches(rows.take([number]))])
            values.append(shapley_values(game).values)
        return np.array(values)

    def _batches(self, own: Rows) -> Iterator[np.ndarray]:
        """The payoffs of all sets, in the order of their masks."""
        if self.count > MAX_LISTED_FEATURES or len(self.rows) << self.count > MAX_CALLS:
            raise LimitError(
                f"exact scores of {_subject(self.model)} take at most {MAX_LISTED_FEATURES} "
                f"features and {MAX_CALLS:,} predictions, but {self.count} features need "
                f"2^{self.count} for each of {len(self.rows):,} rows; use fewer rows, or "
                f"{_way_out(self.model)}"
            )
        masks, step = np.arange(1 << self.count), max(1, ROWS_AT_ONCE // len(self.rows))
        for start in range(0, len(masks), step):
            yield self._payoffs(own, bits(masks[start : start + step], self.count))

    def _payoffs(self, own: Rows, sets: np.ndarray) -> np.ndarray:
        """For each set (rows) and background row (columns)."""
        hybrids = mixed(own, self.rows, sets[:, None])
        return payoffs(self.model, self.payoff, hybrids).reshape(len(sets), -1)

"""Games: the characteristic function v(S) = E[payoff | x_S = v_S], and its Shapley values.

Each kind of model has a module here whose `build(model, distribution, payoff)` returns a `Game`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fxshap.models.base import Model
from fxshap.sample import Similarity
from fxshap.space import Point, Rows
from fxshap.values import Value, rational

Number = Fraction | float


@dataclass(frozen=True)
class Payoff:
    """The number that a game averages: the model's output itself, unless a field says otherwise.

    With `indicator`, it is 1 where that predicate holds of the output and 0 elsewhere.
    With `score`, it is a trained model's `scores` for the class `target`.
    """

    indicator: Similarity | None = None
    score: bool = False
    target: Value = None

    def of_output(self, output: Value) -> Fraction:
        """The payoff of one output, where it is not a `score`."""
        return Fraction(self.indicator(output)) if self.indicator else rational(output)

    def floats(self, model: Model, rows: Rows) -> np.ndarray:
        if self.score:
            return model.scores(rows, self.target)
        outputs = model.outputs(rows)
        if self.indicator is None:
            return outputs.astype(float)
        distinct, picks = np.unique(outputs, return_inverse=True)
        return np.array([self.indicator(output) for output in distinct.tolist()], float)[picks]


class Shares(NamedTuple):
    """Shapley values by position, and v of the empty set. Estimates carry their standard errors."""

    values: Sequence[Number]
    base: Number
    errors: Sequence[float] | None = None


class Game(ABC):
    """One model, distribution and payoff, for any instance. Exact games answer in `Fraction`s."""

    @abstractmethod
    def expected(self, point: Point, fixed: int) -> Number: ...

    @abstractmethod
    def shares(self, point: Point) -> Shares: ...

    def floats(self, rows: Rows) -> np.ndarray:
        """The Shapley values of many rows, as float64 of shape (rows, features)."""
        values = [self.shares(point).values for point in rows]
        return np.array(values, float).reshape(rows.matrix.shape)

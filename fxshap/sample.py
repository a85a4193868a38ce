"""The paper's target sample (v, q), and its similarity predicate."""

from dataclasses import dataclass
from fractions import Fraction

from fxshap.space import Point
from fxshap.values import Value, rational


@dataclass(frozen=True)
class Similarity:
    """Outputs within `delta` of `prediction`.

    A float `delta` belongs to a trained model and compares in float64, as its user would.
    """

    prediction: Value
    delta: Fraction | float = 0

    def __call__(self, output: Value) -> bool:
        if not self.delta:
            return bool(output == self.prediction)
        if isinstance(self.delta, float):
            return bool(abs(float(output) - float(self.prediction)) <= self.delta)
        return abs(rational(output) - rational(self.prediction)) <= self.delta


@dataclass(frozen=True)
class Sample:
    point: Point
    similar: Similarity

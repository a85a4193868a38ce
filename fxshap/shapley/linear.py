"""Exact SHAP of a linear model's score: a feature's own term, less the mean of that term.

The score is a sum over features, so only each feature's own distribution matters.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.domains import FEW_VALUES, Finite, Floats
from fxshap.models.inputs import check_rows, check_value
from fxshap.models.lattice import nearest_float
from fxshap.models.linear import Linear
from fxshap.shapley import blackbox
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import fraction
from fxshap.shapley.whole import exact_sums
from fxshap.space import Point, Rows
from fxshap.values import MISSING, Value, whole_numbers

_TERMS_PER_SLICE = 1 << 20


def build(model: Linear, distribution: Distribution, payoff: Payoff) -> Game:
    is_value = model.classes is None and payoff.indicator is None
    if payoff.score or (is_value and model.decision.link == "identity"):
        return AdditiveGame(model, distribution, payoff.target)
    if is_value or model.space.size == math.inf:
        return blackbox.build(model, distribution, payoff)
    from fxshap.shapley.linear_class import ThresholdGame

    return ThresholdGame(model, distribution, payoff)


class AdditiveGame(Game):
    def __init__(self, model: Linear, distribution: Distribution, target: Value) -> None:
        self.model = model
        self.output, self.sign = model.decision.target(target)
        from_data = distribution.name in ("background", "independent")
        self.means = (self._data_means if from_data else self._marginal_means)(distribution)
        self.base = sum(self.means, self.sign * mpq(model.intercept[self.output]))
        self._float_means = np.array(list(map(nearest_float, self.means)))

    def shares(self, point: Point) -> Shares:
        return Shares(list(map(fraction, self._gains(point))), fraction(self.base))

    def expected(self, point: Point, fixed: int) -> Fraction:
        gains = (gain for feature, gain in enumerate(self._gains(point)) if fixed >> feature & 1)
        return fraction(sum(gains, self.base))

    def floats(self, rows: Rows) -> np.ndarray:
        terms, step = np.empty(rows.matrix.shape), 1 + _TERMS_PER_SLICE // self.model.slopes.size
        for start in range(0, len(rows), step):
            deadline.check()
            part = slice(start, start + step)
            terms[part] = self.model.contributions(rows.take(part))[:, :, self.output]
        return self.sign * terms - self._float_means

    def _term(self, feature: int, value: Value) -> Any:
        check_value(self.model.space, feature, self.model.inputs[feature], value)
        return self.sign * self.model.contribution(feature, value)[self.output]

    def _gains(self, point: Point) -> list[Any]:
        return [self._term(f, value) - self.means[f] for f, value in enumerate(point)]

    def _marginal_means(self, distribution: Distribution) -> list[Any]:
        means = []
        for feature, domain in enumerate(self.model.space.domains):
            deadline.check()
            if isinstance(domain, Finite) and distribution.is_even(feature):
                ones = np.ones(len(domain.values), np.int64)
                means.append(self._listed_sum(feature, domain, ones) / len(ones))
            elif (marginal := distribution.marginal(feature)) is None:
                assert isinstance(domain, Floats)
                means.append(sum(self._term(feature, end) for end in (domain.low, domain.high)) / 2)
            else:
                pairs = deadline.checked(marginal.items())
                means.append(sum(self._term(feature, v) * mpq(p) for v, p in pairs))
        return means

    def _listed_sum(self, feature: int, domain: Finite, masses: np.ndarray) -> Any:
        """The sum of each value's term times its mass."""
        total, codes = mpq(0), np.flatnonzero(masses)
        if len(codes) > FEW_VALUES and not self.model.is_categorical(feature):
            (numbers,) = exact_sums(np.nan_to_num(domain.floats)[None], masses)
            total = self.sign * mpq(self.model.slopes[feature, self.output]) * numbers
            codes = codes[np.isnan(domain.floats[codes])]
        terms = (self._term(feature, domain.values[c]) * int(masses[c]) for c in codes)
        return sum(deadline.checked(terms), total)

    def _data_means(self, distribution: Distribution) -> list[Any]:
        model, data, means = self.model, distribution.data, []
        assert data is not None
        check_rows(data, model.inputs)
        weights, total = np.ones(len(data), np.int64), len(data)
        if distribution.weights is not None:
            whole, total = whole_numbers(distribution.weights)
            weights = np.array(whole, np.int64 if total < 1 << 32 else object)
        sums = exact_sums(np.nan_to_num(data.matrix.T), weights)
        for feature, domain in enumerate(model.space.domains):
            deadline.check()
            column = data.matrix[:, feature]
            gaps = np.isnan(column)
            mean = self._term(feature, MISSING) * int(weights[gaps].sum()) if gaps.any() else 0
            if isinstance(domain, Floats):
                mean += self.sign * mpq(model.slopes[feature, self.output]) * sums[feature]
            else:
                assert isinstance(domain, Finite)
                masses = np.zeros(len(domain.values), weights.dtype)
                np.add.at(masses, column[~gaps].astype(np.intp), weights[~gaps])
                mean += self._listed_sum(feature, domain, masses)
            means.append(mean / total)
        return means

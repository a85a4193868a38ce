"""Conditioning a multivariate normal distribution that has the data's mean and covariance.

A singular covariance is the limit of adding a little independent noise to each feature, which is
conditioning by the pseudo-inverse of the correlations. A linear score needs only the conditional
means, so it has a closed form. Any other payoff is sampled.
"""

from functools import cached_property
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.domains import Finite, Interval
from fxshap.errors import InputError
from fxshap.models.base import Model
from fxshap.shapley.base import Game, Number, Payoff, Shares
from fxshap.shapley.coalitions import shapley_values
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.hybrids import (
    MAX_LISTED_FEATURES,
    payoffs,
    rational_shares,
    rationals,
    weighted_rows,
)
from fxshap.shapley.sampling import Sampling, prefixes
from fxshap.space import Point, Rows
from fxshap.values import fraction

MAX_EXACT_FEATURES = 8
_NOISE = 1e-9  # as a share of each variance


def build(model: Model, distribution: Distribution, payoff: Payoff) -> Game:
    listed = len(model.space) <= MAX_LISTED_FEATURES and not distribution.samples
    kind = LinearGame if listed and _is_linear(model, payoff) else NormalSampling
    return kind(model, distribution, payoff)


def _is_linear(model: Any, payoff: Payoff) -> bool:
    if model.kind != "linear" or payoff.indicator:
        return False
    return payoff.score or (model.classes is None and model.decision.link == "identity")


def _numbers(rows: Rows) -> np.ndarray:
    space, gaps = rows.space, np.isnan(rows.matrix).any(axis=0)
    for name, domain, missing in zip(space.names, space.domains, gaps, strict=True):
        if isinstance(domain, Finite) or missing:
            why = "has a missing value" if missing else "takes only listed values"
            raise InputError(
                f"the gaussian distribution needs real numbers, but {name!r} {why}; "
                "use distribution='conditional'"
            )
    return rows.matrix


class Normal:
    """The data's moments. A constant column has the spread 0, and tells nothing of the others."""

    def __init__(self, distribution: Distribution) -> None:
        rows, chances = weighted_rows(distribution)
        shifted = _numbers(rows) - rows.matrix[0]  # so that a constant column is exactly 0
        self.means = rows.matrix[0] + chances @ shifted
        centred = shifted - chances @ shifted
        self.spreads = np.sqrt(chances @ centred**2)
        scaled = self.standard(centred)
        self.correlation = scaled.T * chances @ scaled
        np.fill_diagonal(self.correlation, 1)
        self.least = float(np.linalg.eigvalsh(self.correlation).min(initial=1))
        self.noise = _NOISE if self.least < _NOISE else 0.0

    def standard(self, offsets: np.ndarray) -> np.ndarray:
        return offsets / np.where(self.spreads > 0, self.spreads, np.inf)

    def noisy(self, times: float = 1) -> np.ndarray:
        return self.correlation + times * self.noise * np.eye(len(self.means))


class NormalSampling(Sampling):
    """With an order's Cholesky factor, the first features depend on the first noises alone."""

    def __init__(self, model: Model, distribution: Distribution, payoff: Payoff) -> None:
        super().__init__(model, distribution, payoff)
        self.normal = Normal(distribution)

    def chains(
        self, own: Rows, orders: np.ndarray, sizes: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        normal, offsets = self.normal, self.normal.standard(_numbers(own)[0] - self.normal.means)
        factors = np.linalg.cholesky(normal.noisy()[orders[:, :, None], orders[:, None, :]])
        given = np.linalg.solve(factors, offsets[orders, None]).swapaxes(1, 2)
        free = 0 if _is_linear(self.model, self.payoff) else random.standard_normal(given.shape)
        noise = np.where(np.arange(self.count) < sizes[:, None], given, free)
        draws = np.take_along_axis(noise @ factors.swapaxes(1, 2), orders.argsort()[:, None], 2)
        draws = np.where(prefixes(orders, sizes), own.matrix, normal.means + normal.spreads * draws)
        rows = self._as_rows(draws.reshape(-1, self.count), own)
        return payoffs(self.model, self.payoff, rows).reshape(len(orders), -1)

    def _as_rows(self, matrix: np.ndarray, own: Rows) -> Rows:
        """A model that exists only on a range takes the nearest point of it."""
        kept = {}
        for i, domain in enumerate(own.space.domains):
            if isinstance(domain, Interval):
                exact = np.frompyfunc(fraction, 1, 1)(rationals(matrix[:, i]))
                exact[matrix[:, i] == own.matrix[0, i]] = own.kept[i][0]
                kept[i] = exact.clip(domain.low, domain.high)
                matrix[:, i] = kept[i]
        return Rows(own.space, matrix, kept)


class LinearGame(Game):
    """With c = covariance @ slopes and d = x - means, v(S) = mean + c_S' covariance_S^-1 d_S.

    That is the corner of [[covariance, d], [-c', mean]] once Gaussian elimination has removed S.
    Few features with a regular covariance get rationals. Others get floats, and a rounding error.
    """

    def __init__(self, model: Any, distribution: Distribution, payoff: Payoff) -> None:
        self.distribution, self.space, self.normal = distribution, model.space, Normal(distribution)
        output, sign = model.decision.target(payoff.target)
        self.slopes, self.intercept = sign * model.slopes[:, output], sign * model.intercept[output]
        self.exact = len(self.space) <= MAX_EXACT_FEATURES and not self.normal.noise

    def expected(self, point: Point, fixed: int) -> Number:
        value = self._game(point, self.exact)[fixed]
        return fraction(value) if self.exact else float(value)

    def shares(self, point: Point) -> Shares:
        if self.exact:
            return rational_shares(self._game(point, True))
        game = self._game(point, False)
        values, base, _ = shapley_values(game)
        noisier = shapley_values(self._game(point, False, 10)).values
        rounding = np.abs(game).max() * len(point) * 2.0**-50 / max(self.normal.least, _NOISE)
        return Shares(
            values, base, (np.abs(np.array(values) - np.array(noisier)) + rounding).tolist()
        )

    def floats(self, rows: Rows) -> np.ndarray:
        return np.array([shapley_values(self._game(point, False)).values for point in rows])

    @cached_property
    def _exact_moments(self) -> tuple[np.ndarray, np.ndarray]:
        data, weights = self.distribution.data, self.distribution.weights
        assert data is not None
        weights = rationals(np.array(weights or [1] * len(data), object))
        sums, products = np.zeros(len(self.space), object), 0
        for start in range(0, len(data), 512):
            deadline.check()
            part = rationals(np.nan_to_num(data.matrix[start : start + 512]))
            weighted = part.T * weights[start : start + 512]
            sums, products = sums + weighted.sum(axis=1), products + weighted @ part
        means = sums / weights.sum()
        return means, products / weights.sum() - np.outer(means, means)

    def _game(self, point: Point, exact: bool, noise: float = 1) -> np.ndarray:
        normal, count, own = self.normal, len(point), _numbers(self.space.rows_of([point]))[0]
        if exact:
            means, covariance = self._exact_moments
            own, slopes, intercept = map(rationals, (own, self.slopes, self.intercept))
        else:
            means, covariance = normal.means, normal.noisy(noise)
            covariance = covariance * np.outer(*[np.where(normal.spreads, normal.spreads, 1)] * 2)
            slopes, intercept = self.slopes, self.intercept
        covariance = covariance + np.diag(covariance.diagonal() == 0).astype(int)
        bordered = np.empty((1, count + 1, count + 1), covariance.dtype)
        bordered[0, :-1] = np.column_stack([covariance, own - means])
        bordered[0, -1] = [*-(covariance @ slopes), intercept + slopes @ means]
        for _ in range(count):
            deadline.check()
            rest = bordered[:, 1:, 1:]
            removed = rest - bordered[:, 1:, :1] / bordered[:, :1, :1] * bordered[:, :1, 1:]
            bordered = np.concatenate([rest, removed])
        bordered[-1] = intercept + slopes @ own  # so that the scores add up, whatever the noise
        return bordered.ravel()

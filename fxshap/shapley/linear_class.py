"""Exact SHAP of a linear model's class or similarity over finite features, by model counting.

The output is similar where no rival wins, and each rival is a threshold on a sum. A node of the
decision diagram is what each rival still needs from the remaining features. Among the later
features, a need is rounded up to a sum that they can reach, so the two halves meet in the middle:
the diagram grows as the square root of the number of points, and less if sums coincide.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap import deadline
from fxshap.encodings import arithmetic
from fxshap.errors import LimitError
from fxshap.models.diagram import Diagram
from fxshap.models.inputs import check_value
from fxshap.models.linear import Linear, Rival
from fxshap.sample import Similarity
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.counter import CountingGame
from fxshap.shapley.distribution import Distribution
from fxshap.space import Point, Rows
from fxshap.values import Value, fraction, whole_numbers

MAX_EDGES = 1 << 20

Needs = tuple[float, ...]


class ThresholdGame(Game):
    """The payoff is a weighted sum of similarities. `values` grow with the instances' own."""

    def __init__(self, model: Linear, distribution: Distribution, payoff: Payoff) -> None:
        self.model, self.distribution = model, distribution
        paid = {Similarity(label): payoff.of_output(label) for label in model.classes or ()}
        self.weights = {payoff.indicator: Fraction(1)} if payoff.indicator else paid
        self.values = [dict.fromkeys(model.space.values(f)) for f in range(len(model.space))]
        for feature, marginal in distribution.given.items():
            self.values[feature] |= dict.fromkeys(marginal)
        self._games: list[tuple[Fraction, Game]] | None = None

    def expected(self, point: Point, fixed: int) -> Fraction:
        terms = (weight * game.expected(point, fixed) for weight, game in self._terms([point]))
        return Fraction(sum(terms))

    def shares(self, point: Point) -> Shares:
        totals = np.full(len(point) + 1, Fraction(0))
        for weight, game in self._terms([point]):
            values, base, _ = game.shares(point)
            totals += np.array([*values, base]) * weight
        return Shares(totals[:-1].tolist(), totals[-1])

    def floats(self, rows: Rows) -> np.ndarray:
        terms = (float(weight) * game.floats(rows) for weight, game in self._terms(list(rows)))
        return sum(terms, np.zeros(rows.matrix.shape))

    def _terms(self, points: Sequence[Point]) -> list[tuple[Fraction, Game]]:
        for feature, known in enumerate(self.values):
            for value in (point[feature] for point in points if point[feature] not in known):
                check_value(self.model.space, feature, self.model.inputs[feature], value)
                known[value], self._games = None, None
        if self._games is None:
            self._games = [
                (
                    weight,
                    CountingGame(arithmetic.of_diagram(self._diagram(similar)), self.distribution),
                )
                for similar, weight in self.weights.items()
                if weight
            ]
        return self._games

    def _diagram(self, similar: Similarity) -> Diagram:
        groups: list[dict[tuple[Any, ...], list[Value]]] = [{} for _ in self.values]
        for feature, values in enumerate(self.values):
            for value in deadline.checked(values):
                terms = tuple(self.model.contribution(feature, value))
                groups[feature].setdefault(terms, []).append(value)
        rivals = [_Threshold(self.model, rival, groups) for rival in self.model.rivals(similar)]
        levels = _levels(rivals, list(map(len, groups)))
        nodes: dict[tuple[int, tuple[int, ...]], int] = {}
        numbers = [int(not any(need == -math.inf for need in needs)) for needs in levels.pop()]
        for feature, level in reversed(list(enumerate(levels))):
            deadline.check()
            below = [tuple([numbers[child] for child in children]) for children in level]
            numbers = [
                nodes.setdefault((feature, children), len(nodes) + 2)
                if len(set(children)) > 1
                else children[0]
                for children in below
            ]
        sets = {
            feature: list(map(frozenset, alike.values())) for feature, alike in enumerate(groups)
        }
        return Diagram(list(nodes), numbers[0], sets)


class _Threshold:
    """A rival wins where the `terms` of the features' groups add up to `need` or more."""

    def __init__(self, model: Linear, rival: Rival, groups: Sequence[Any]) -> None:
        def signed(sums: Sequence[Any]) -> Fraction:
            return fraction(sum(sign * mpq(sums[k]) for k, sign in rival.signs))

        gap = fraction(rival.bound) - signed(model.intercept.tolist())
        every = deadline.checked(sums for alike in groups for sums in alike)
        whole = iter(whole_numbers([gap, *map(signed, every)])[0])
        self.need = next(whole) + (not rival.ties)
        self.terms = [[next(whole) for _ in alike] for alike in groups]
        # From each feature on: all the sums if they are few, or else the least and the greatest.
        most = min(math.isqrt(math.prod(map(len, groups))), MAX_EDGES // 8)
        self.sums, self.complete = [[0]], [True]
        for terms in reversed(self.terms):
            deadline.check()
            later = self.sums[-1]
            self.complete.append(self.complete[-1] and len(later) * len(terms) <= most)
            sums = {term + rest for term in terms for rest in later} if self.complete[-1] else ()
            self.sums.append(sorted(sums or (min(terms) + later[0], max(terms) + later[-1])))
        self.sums.reverse()
        self.complete.reverse()

    def rounded(self, feature: int, need: float) -> float:
        """An equivalent need from this feature on. Infinities stand for sure and impossible."""
        sums = self.sums[feature]
        if not sums[0] < need <= sums[-1]:
            return -math.inf if need <= sums[0] else math.inf
        return sums[bisect_left(sums, need)] if self.complete[feature] else need

    def after(self, feature: int, group: int, need: float) -> float:
        if isinstance(need, float):
            return need
        return self.rounded(feature + 1, need - self.terms[feature][group])


def _levels(rivals: Sequence[_Threshold], sizes: Sequence[int]) -> list[list[Any]]:
    """For each feature, its nodes' children as positions in the next level; then the last needs."""
    level, levels, edges = [tuple(rival.rounded(0, rival.need) for rival in rivals)], [], 0
    beaten = (-math.inf,) * len(rivals)
    for feature, size in enumerate(sizes):
        if (edges := edges + len(level) * size * len(rivals)) > MAX_EDGES:
            raise LimitError(
                f"the class of this linear model needs a decision diagram of more than "
                f"{MAX_EDGES:,} edges; use output='score', or ask for an estimate with `samples`"
            )
        following: dict[Needs, int] = {}
        nodes = []
        for needs in level:
            children = []
            for group in deadline.checked(range(size)):
                pairs = zip(rivals, needs, strict=True)
                child = tuple([rival.after(feature, group, need) for rival, need in pairs])
                child = beaten if -math.inf in child else child
                children.append(following.setdefault(child, len(following)))
            nodes.append(children)
        levels.append(nodes)
        level = list(following)
    return [*levels, level]

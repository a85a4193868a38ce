"""Exact SHAP of a tree ensemble's class or similarity, which is no sum over its leaves.

Under independent features, the ensemble is compiled over the cells that can occur, and counted.
Under a background, each row leaves a feature just two cells, its own and the instance's. Each such
small ensemble is compiled on its own, which works on real features too.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from fxshap import deadline
from fxshap.domains import Finite
from fxshap.encodings.topdown.ensemble import Budget, pieces
from fxshap.encodings.topdown.forest import Sides
from fxshap.errors import InputError
from fxshap.models.decision import Decision
from fxshap.models.ensemble import Ensemble
from fxshap.sample import Similarity
from fxshap.shapley import blackbox
from fxshap.shapley.base import Game, Payoff, Shares
from fxshap.shapley.counter import CountingGame
from fxshap.shapley.distribution import Distribution
from fxshap.shapley.trees.chances import cell_masses
from fxshap.space import Point, Rows, Space

_STEPS_KEPT = 1 << 24

Marginals = Mapping[int, Mapping[int, Fraction]]
Terms = Iterator[tuple[Fraction, CountingGame]]


def build(model: Ensemble, distribution: Distribution, payoff: Payoff) -> Game:
    if len(model.trees.roots) == 1:
        return model.engine("shapley").build(
            _paying(model, payoff), distribution, Payoff(score=True)
        )
    if distribution.name == "path":
        raise InputError(
            "the path distribution belongs to single trees, so an ensemble has it only for "
            "output='score'; give `data`, or `domains` with distribution='uniform'"
        )
    if model.classes is None and payoff.indicator is None:
        return blackbox.build(model, distribution, payoff)
    return (ProductGame if distribution.is_product else BackgroundGame)(model, distribution, payoff)


def _paying(tree: Ensemble, payoff: Payoff) -> Ensemble:
    """The regressor whose leaves hold a single tree's payoffs."""
    nodes, dtype = tree.trees, tree.decision.dtype
    raw: np.ndarray = np.tile(tree.base.astype(dtype), (len(nodes.values), 1))
    raw[:, nodes.output[0] : nodes.output[0] + nodes.values.shape[1]] += nodes.values
    distinct, picks = np.unique(tree.decide(raw.astype(float)), return_inverse=True)
    paid = np.array(list(map(payoff.indicator or float, distinct.tolist())), float)[picks]
    nodes = nodes._replace(values=(paid * (nodes.feature < 0))[:, None], output=np.zeros(1))
    return Ensemble(tree.cells, nodes, np.zeros(1), Decision(None))


class _CompiledGame(Game):
    """The payoff is `constant`, plus a weight for each of some similarities that holds."""

    def __init__(self, model: Ensemble, distribution: Distribution, payoff: Payoff) -> None:
        self.model, self.distribution = model, distribution
        if payoff.indicator:
            self.constant, weights = Fraction(0), {payoff.indicator: Fraction(1)}
        else:
            self.constant, *paid = map(payoff.of_output, model.classes or ())
            others = zip((model.classes or ())[1:], paid, strict=True)
            weights = {Similarity(label): value - self.constant for label, value in others}
        self.sides = [(weight, Sides(model, similar)) for similar, weight in weights.items()]
        domains = tuple(Finite(tuple(range(count))) for count in model.cells.counts)
        self.cells = Distribution("custom", Space(model.space.names, domains))

    @abstractmethod
    def terms(self, own: tuple[int, ...]) -> Terms:
        """Games over cells, whose weighted sum is this one at an instance with the `own` cells."""

    def expected(self, point: Point, fixed: int) -> Fraction:
        own = tuple(self.model.cells.of_point(point).tolist())
        return self.constant + sum(w * game.expected(own, fixed) for w, game in self.terms(own))

    def shares(self, point: Point) -> Shares:
        own = tuple(self.model.cells.of_point(point).tolist())
        values, base = np.full(len(own), Fraction(0)), self.constant
        for weight, game in self.terms(own):
            part = game.shares(own)
            values, base = (
                values + np.array(part.values) * weight,
                base + weight * Fraction(part.base),
            )
        return Shares(values.tolist(), base)

    def compiled(
        self, marginals: Marginals, extra: Mapping[int, set[int]], budget: Budget
    ) -> Terms:
        cells = [sorted({*marginals[f], *extra.get(f, ())}) for f in range(len(marginals))]
        distribution = replace(self.cells, given=marginals)
        for weight, sides in self.sides:
            for piece in pieces(sides, cells, budget):
                yield weight, CountingGame(piece, distribution)


class ProductGame(_CompiledGame):
    _kept: tuple[dict[int, set[int]], list[tuple[Fraction, CountingGame]]] | None = None

    @cached_property
    def marginals(self) -> Marginals:
        found = {}
        for feature, masses in enumerate(cell_masses(self.model.cells, self.distribution)):
            total = sum(masses)
            pairs = deadline.checked(enumerate(masses))
            found[feature] = {cell: Fraction(mass, total) for cell, mass in pairs if mass}
        return found

    def terms(self, own: tuple[int, ...]) -> Terms:
        return self._terms(np.array([own]))

    def floats(self, rows: Rows) -> np.ndarray:
        cells = self.model.cells.of_rows(rows)
        own, values = Rows(self.cells.space, cells.astype(float)), np.zeros(cells.shape)
        for weight, game in self._terms(cells):
            values += float(weight) * game.floats(own)
        return values

    def _terms(self, instances: np.ndarray) -> Terms:
        """The last compilation is kept if it is small. An instance may bring cells of its own."""
        extra = {
            f: set(c).difference(self.marginals[f]) for f, c in enumerate(instances.T.tolist())
        }
        if self._kept and all(cells <= self._kept[0][f] for f, cells in extra.items()):
            yield from ((weight, game) for weight, game in self._kept[1])
            return
        terms, size = [], 0
        for weight, game in self.compiled(self.marginals, extra, Budget(len(self.sides))):
            if (size := size + len(game.circuit.steps)) <= _STEPS_KEPT:
                terms.append((weight, game))
            yield weight, game
        self._kept = (extra, terms) if size <= _STEPS_KEPT else None


class BackgroundGame(_CompiledGame):
    @cached_property
    def rows(self) -> dict[tuple[int, ...], Fraction]:
        rows: dict[tuple[int, ...], Fraction] = {}
        for point, chance in self.distribution.support.items():
            cells = tuple(self.model.cells.of_point(point).tolist())
            rows[cells] = rows.get(cells, 0) + chance
        return rows

    def terms(self, own: tuple[int, ...]) -> Terms:
        budget = Budget(len(self.rows) * len(self.sides))
        extra = {feature: {cell} for feature, cell in enumerate(own)}
        for row, chance in self.rows.items():
            marginals = {feature: {cell: Fraction(1)} for feature, cell in enumerate(row)}
            for weight, game in self.compiled(marginals, extra, budget):
                yield chance * weight, game

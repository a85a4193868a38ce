"""What the games of a tree ensemble's score share: the leaves of one class, and their scale."""

from abc import abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpq

from fxshap.masks import members
from fxshap.models.ensemble import Ensemble
from fxshap.models.trees import leaves_reached
from fxshap.shapley.base import Game, Shares
from fxshap.shapley.hybrids import fraction
from fxshap.shapley.trees.finder import Finder
from fxshap.shapley.trees.walk import Walk
from fxshap.shapley.whole import whole_floats
from fxshap.space import Point
from fxshap.values import Value


class TreeGame(Game):
    """The score is `scale` times the exact sum of the base and the reached leaves' values."""

    def __init__(self, model: Ensemble, target: Value) -> None:
        self.model, self.find_cells = model, Finder.of(model)
        self.output, sign = model.decision.target(target)
        self.scale = mpq(sign, model.decision.divisor)
        self.walk = Walk.of_output(model, self.output)
        self.values = self._values_of(self.walk.ends)

    @abstractmethod
    def whole_shares(self, cells: np.ndarray) -> list[Any]:
        """The Shapley values of the sum of `whole_values` over the reached edges."""

    @abstractmethod
    def whole_expected(self, cells: np.ndarray, fixed: np.ndarray) -> Any:
        """The expectation of that sum. `fixed` has a Boolean for each feature."""

    def shares(self, point: Point) -> Shares:
        cells = self.model.cells.of_point(point)
        shares = self.whole_shares(cells)
        reached = self._whole[0][self.reached(cells[None]).ravel()].sum()
        values = [fraction(share * self._whole[1]) for share in shares]
        return Shares(values, self._score(reached - sum(shares)))

    def expected(self, point: Point, fixed: int) -> Fraction:
        is_fixed = np.isin(np.arange(len(point)), members(fixed))
        return self._score(self.whole_expected(self.model.cells.of_point(point), is_fixed))

    @property
    def whole_values(self) -> np.ndarray:
        """Each edge's leaf value as an integer; inner edges have 0, and so has the index -1."""
        return self._whole[0]

    def reached(self, cells: np.ndarray) -> np.ndarray:
        """The last edge for each tree and row of cells, or -1 in a tree without splits."""
        trees = self.model.trees._replace(roots=self.walk.roots)
        return self._edge_into[leaves_reached(trees, self.walk.counts, cells)]

    @cached_property
    def _edge_into(self) -> np.ndarray:
        edges = np.full(len(self.model.trees.feature), -1, np.int32)
        edges[self.walk.ends] = np.arange(len(self.walk.ends))
        return edges

    @cached_property
    def _whole(self) -> tuple[np.ndarray, Any]:
        whole, unit = whole_floats(np.append(self.values, 0))
        return whole, unit * self.scale

    def _values_of(self, nodes: np.ndarray) -> np.ndarray:
        trees = self.model.trees
        if trees.values.shape[1] == 1:
            return trees.values[nodes, 0]
        owners = trees.roots.searchsorted(nodes, "right") - 1
        return trees.values[nodes, self.output - trees.output[owners]]

    def _score(self, whole: Any) -> Fraction:
        constants = [self.model.base[self.output], *self._values_of(self.walk.roots)]
        return fraction(sum(map(mpq, constants)) * self.scale + whole * self._whole[1])

"""The ensemble oracle for one sample: the compiled search, with its points replayed."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from fxshap.domains import Domain
from fxshap.masks import members
from fxshap.models.ensemble import Ensemble
from fxshap.oracles.base import Closest, Counterexample, Geometry, Known, Pivots, Proof
from fxshap.oracles.ensemble import paths
from fxshap.oracles.ensemble.boxes import Boxes, Outcome
from fxshap.oracles.ensemble.scaled import Clause, ScaledTrees
from fxshap.sample import Sample
from fxshap.space import Point

_WORK_PER_STEP = 64


class EnsembleOracle(Geometry):
    """`scaled` is `plain` with a clause for each tie that the library decided the other way."""

    def __init__(
        self,
        sample: Sample,
        model: Ensemble,
        plain: ScaledTrees,
        goals: np.ndarray,
        allowed: np.ndarray,
    ) -> None:
        super().__init__(sample)
        self.model, self.plain, self.scaled, self.goals = model, plain, plain, goals
        self.boxes = Boxes(model.cells.of_point(sample.point))
        self.allowed = allowed.copy()
        self.allowed.put(plain.offsets[:-1] + self.boxes.own, True)

    def check(self, fixed: int) -> Proof | Counterexample:
        cells, mask, _ = self.find(fixed, self.allowed)
        return Proof(mask) if cells is None else Counterexample(mask, lambda: self.readable(cells))

    def find(
        self, fixed: int, allowed: np.ndarray, *priced: Any, clauses: Sequence[Clause] = ()
    ) -> Outcome:
        """The cells of a dissimilar point in a box, if there is one."""
        while True:
            trees = self.scaled.with_clauses(clauses) if clauses else self.scaled
            cells, _, surplus = outcome = self.boxes.search(
                trees, self.goals, fixed, allowed, *priced
            )
            if cells is None or surplus > self.plain.doubt:
                return outcome
            if not self.sample.similar(self.model.evaluate_cells(cells)):
                return outcome
            same_leaves = paths.box_of_leaves(self.model, cells)
            self.scaled = self.scaled.with_clauses(
                [[(f, ~inside) for f, inside in same_leaves.items()]]
            )

    def readable(self, cells: np.ndarray) -> Point:
        pairs = enumerate(zip(cells.tolist(), self.sample.point, strict=True))
        return tuple(self.model.cells.readable(i, cell, value) for i, (cell, value) in pairs)

    @cached_property
    def _tree_cxps(self) -> list[int] | None:
        """A single tree has at most one CXp for each leaf."""
        if len(self.plain.roots) > 1:
            return None
        return paths.tree_cxps(self.model, self.boxes.own, self.allowed, self.sample.similar)

    def relevant(self, effort: int) -> int | None:
        if self._tree_cxps is None:
            return None
        return sum({1 << position for cxp in self._tree_cxps for position in members(cxp)})

    def cheapest(self, costs: Sequence[int], abductive: bool, effort: int) -> int | None:
        from fxshap.oracles.ensemble.nearest import cheapest_change

        if abductive:
            return None
        if self._tree_cxps is None:
            return cheapest_change(self, costs, effort * _WORK_PER_STEP)
        return min(self._tree_cxps, key=lambda cxp: sum(costs[i] for i in members(cxp)))

    def pivots(self, known: Known) -> Pivots | None:
        from fxshap.oracles.ensemble.pivots import pivots

        return pivots(self, known, self)

    def closest(self, fixed: int, norm: float, radius: Fraction | None) -> Closest | None:
        from fxshap.oracles.ensemble.nearest import closest

        return closest(self, fixed, norm)

    def widen(self, fixed: list[int]) -> dict[int, Domain]:
        from fxshap.oracles.ensemble.widening import widen

        return widen(self, fixed)

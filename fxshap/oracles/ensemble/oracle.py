"""Asking the compiled search about one sample."""

import numpy as np

from fxshap import deadline
from fxshap.models.ensemble import Ensemble
from fxshap.models.trees import goes_left, leaves_reached
from fxshap.oracles.base import Counterexample, Oracle, Proof
from fxshap.oracles.ensemble.scaled import Clause, ScaledTrees
from fxshap.oracles.ensemble.search import FOUND, STOPPED, search
from fxshap.sample import Sample
from fxshap.space import Point

_QUICK_WORK = 2_000_000
TUNE = np.array([20.0, 10.0, 1.0])
STATS = np.zeros(2, np.int64)


class EnsembleOracle(Oracle):
    def __init__(self, sample: Sample, model: Ensemble, scaled: ScaledTrees) -> None:
        super().__init__(sample)
        self.model, self.scaled = model, scaled
        self.own = model.cells.of_point(sample.point)
        self.allowed = model.cells.allowed.copy()
        self.allowed[model.cells.offsets[:-1] + self.own] = True
        self.goals = scaled.goals(model, sample.similar)
        self._bytes = (len(self.own) + 7) // 8

    def check(self, fixed: int) -> Proof | Counterexample:
        cells, marks = self._search(fixed, self.allowed)
        if cells is None:
            return Proof(marks)
        return Counterexample(marks, lambda: self._point(cells))

    def _search(self, fixed: int, allowed: np.ndarray) -> tuple[np.ndarray | None, int]:
        while True:
            deadline.check()
            marks, cells = np.zeros(self._bytes, np.uint8), np.empty_like(self.own)
            control = np.array([0, _QUICK_WORK, 0, 0, 0])
            arguments = (
                *self.scaled[:7], self.goals, self.own, allowed, fixed.to_bytes(self._bytes, "little"), marks, cells, control, TUNE
            )
            status = search(*arguments)
            if status == STOPPED:
                control[1] = 1 << 62
                status = deadline.detached(lambda: search(*arguments), lambda: control.put(0, 1))
            STATS[:] += control[2:4]
            if status != FOUND:
                return None, int.from_bytes(marks, "little")
            if not self.sample.similar(self.model.evaluate_cells(cells)):
                return cells, int.from_bytes(marks, "little")
            self.scaled = self.scaled.with_clauses([self._other_leaves(cells)])

    def _other_leaves(self, cells: np.ndarray) -> Clause:
        """The clause that holds wherever some tree has another leaf than at these cells."""
        trees, counts = self.model.trees, self.model.cells.counts
        leaving: dict[int, np.ndarray] = {}
        for node in trees.roots.tolist():
            while (feature := int(trees.feature[node])) >= 0:
                every = np.arange(counts[feature])
                left = goes_left(trees, np.full(len(every), node), every, counts[feature] - 1)
                leaving[feature] = leaving.get(feature, False) | (left != left[cells[feature]])
                node = trees.right[node] - left[cells[feature]]
        return list(leaving.items())

    def _point(self, cells: np.ndarray) -> Point:
        pairs = enumerate(zip(cells.tolist(), self.sample.point, strict=True))
        return tuple(self.model.cells.readable(i, cell, value) for i, (cell, value) in pairs)

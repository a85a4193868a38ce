"""Constraints that link features: the search proposes leaves, and Z3 looks for a point there.

Z3 sees only the constraints and a box, never the trees. Where it finds no point, its core becomes
a clause for the search, which holds for as long as the fixed features in that core stay fixed.
"""

from itertools import compress

import numpy as np

from fxshap.domains import Finite
from fxshap.encodings.smt import real
from fxshap.masks import mask_of
from fxshap.models.circuit import Circuit
from fxshap.models.ensemble import Ensemble
from fxshap.models.gates import TRUE, Gates
from fxshap.oracles.base import Counterexample, Known, Oracle, Pivots, Proof
from fxshap.oracles.ensemble import paths
from fxshap.oracles.ensemble.oracle import EnsembleOracle
from fxshap.oracles.ensemble.scaled import Clause
from fxshap.oracles.smt import SmtSolver
from fxshap.oracles.smt.rounding import allowed_point
from fxshap.space import Point


def rule_solver(model: Ensemble, constraints: Circuit) -> SmtSolver:
    return SmtSolver(Circuit(model.space, Gates(), TRUE), constraints)


class RuledOracle(Oracle):
    """Of the ensemble oracle's shortcuts, only the pivot search can allow for constraints."""

    def __init__(self, free: EnsembleOracle, solver: SmtSolver) -> None:
        super().__init__(free.sample)
        assert solver.constraints is not None
        self.free, self.solver, self.rules = free, solver, solver.constraints
        names = {name for atom in self.rules.atoms for name in atom.features}
        self._ruled = sorted(map(free.model.space.position, names))
        self._domains = solver.encoding.within_domains(free.sample)
        self._learned: list[tuple[int, Clause]] = []

    def check(self, fixed: int) -> Proof | Counterexample:
        free = self.free
        while True:
            holding = [(needs, clause) for needs, clause in self._learned if not needs & ~fixed]
            cells, used, _ = free.find(
                fixed, free.allowed, clauses=[clause for _, clause in holding]
            )
            if cells is None:
                for needs, _ in holding:
                    used |= needs
                return Proof(used)
            point: Point | None = free.readable(cells)
            if point is not None and not self.rules.evaluate(point):
                point = self._allowed_point(point, cells, fixed)
            if point is not None:
                return self.counterexample(point)

    def pivots(self, known: Known) -> Pivots:
        from fxshap.oracles.ensemble.pivots import pivots

        return pivots(self.free, known, self, mask_of(self._ruled))

    def _allowed_point(self, proposed: Point, cells: np.ndarray, fixed: int) -> Point | None:
        """A point with the same leaves that meets the constraints, or learn why there is none."""
        box, encoding = paths.box_of_leaves(self.free.model, cells), self.solver.encoding
        pinned = [feature for feature in self._ruled if fixed >> feature & 1]
        sides = [
            (feature, inside, term)
            for feature in self._ruled
            if feature in box and feature not in pinned
            for inside, term in self._sides(feature, box[feature], cells[feature])
        ]
        terms = [term for _, _, term in sides]
        terms += [encoding.equals(feature, self.sample.point[feature]) for feature in pinned]
        found = allowed_point(self.solver, [*terms, self._domains], self.sample)
        if isinstance(found, list):
            needs = sum(1 << pinned[n - len(sides)] for n in found if len(sides) <= n < len(terms))
            self._learned.append(
                (needs, [(sides[n][0], ~sides[n][1]) for n in found if n < len(sides)])
            )
            return None
        point = tuple(found[i] if i in self._ruled else value for i, value in enumerate(proposed))
        for feature in self._ruled:  # keep the proposed values wherever the constraints allow
            nearer = (*point[:feature], proposed[feature], *point[feature + 1 :])
            point = nearer if self.rules.evaluate(nearer) else point
        return point

    def _sides(self, feature: int, inside: np.ndarray, cell: int) -> list[tuple[np.ndarray, str]]:
        """Conditions, each as cells and as a term, that together keep the cell inside its box."""
        cells, encoding = self.free.model.cells, self.solver.encoding
        domain = encoding.space.domains[feature]
        if isinstance(domain, Finite):
            own, flags = self.sample.point[feature], inside[cells.of_codes(feature)]
            values = [*compress(domain.values, flags.tolist())]
            values += [own] * bool(own not in domain.codes and inside[cells.of_value(feature, own)])
            return [(inside, encoding.among(feature, values))]
        every, missing = np.arange(len(inside)), encoding.is_missing(feature)
        if cell == every[-1]:
            return [(every == cell, missing)]
        symbol, bounds = encoding.symbols[feature], cells.bounds[feature]
        sides = [(every < every[-1], f"(not {missing})")]
        for below in every[:cell][~inside[:cell]][-1:]:
            sides.append(
                (
                    every > below,
                    f"(or {missing} (>= {symbol} {real(np.nextafter(bounds[below], np.inf))}))",
                )
            )
        for above in every[cell:-1][~inside[cell:-1]][:1]:
            sides.append(
                (
                    (every < above) | (every == every[-1]),
                    f"(or {missing} (<= {symbol} {real(bounds[above - 1])}))",
                )
            )
        return sides

"""Constraints on single features, which narrow their cells and so need no solver.

A condition may cut through a cell. The cell stays allowed as long as one of its values passes, and
a witness then takes such a value.
"""

import math
from collections import defaultdict

import numpy as np

from fxshap import deadline
from fxshap.domains import Domain, Finite, Floats
from fxshap.encodings.smt import runs
from fxshap.models.cells import Cells
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Below
from fxshap.models.inputs import Input, Numbers
from fxshap.models.lattice import nearest_float
from fxshap.oracles.base import Counterexample, Proof, Relay
from fxshap.oracles.ensemble.oracle import EnsembleOracle
from fxshap.space import Point, Space
from fxshap.values import MISSING, Value


class Narrowing:
    """`allowed` is laid out as in `Cells`. It `is_complete` if no constraint links two features."""

    def __init__(self, cells: Cells, constraints: Circuit) -> None:
        self.cells, self.allowed = cells, cells.allowed.copy()
        self._pieces: dict[int, list[Cells]] = {}
        groups = _by_features(constraints)
        self.is_complete = all(len(names) == 1 for names in groups)
        for (name,), parts in (group for group in groups.items() if len(group[0]) == 1):
            feature, gates = cells.space.position(name), constraints.gates
            accepted, cuts = cells.inputs[feature], cells.bounds[feature]
            space = Space((name,), (cells.space.domains[feature],))
            self._pieces[feature] = pieces = [
                Cells(Space((name,), (domain,)), [accepted], [cuts])
                for domain in _passing(Circuit(space, gates, gates.all_of(parts)), accepted)
            ]
            span = slice(*cells.offsets[feature : feature + 2])
            self.allowed[span] = np.any([piece.allowed for piece in pieces], axis=0)

    def readable(self, cells: np.ndarray, own: Point) -> Point:
        """A point in these cells that meets the conditions, as the sample's `own` does."""
        return tuple(map(self._readable, range(len(own)), cells.tolist(), own))

    def _readable(self, feature: int, cell: int, own: Value) -> Value:
        home, missing = self.cells.of_value(feature, own), self.cells.counts[feature] - 1
        if cell in (home, missing) or feature not in self._pieces:
            return self.cells.readable(feature, cell, own)
        pieces = [piece for piece in self._pieces[feature] if piece.allowed[cell]]
        return pieces[0 if cell > home else -1].readable(0, cell, own)


class NarrowedOracle(Relay):
    """With a complete narrowing, all that the search proves about cells holds of the points."""

    inner: EnsembleOracle

    def __init__(self, inner: EnsembleOracle, narrowing: Narrowing) -> None:
        super().__init__(inner.sample)
        self.inner, self.narrowing = inner, narrowing

    def check(self, fixed: int) -> Proof | Counterexample:
        cells, mask, _ = self.inner.find(fixed, self.inner.allowed)
        if cells is None:
            return Proof(mask)
        return Counterexample(mask, lambda: self.narrowing.readable(cells, self.sample.point))


def _by_features(constraints: Circuit) -> dict[frozenset[str], list[int]]:
    """The literals that must all hold, grouped by the features that they test."""
    gates, groups = constraints.gates, defaultdict(list)
    for literal in gates.conjuncts(constraints.root):
        deadline.check()
        names = frozenset(name for atom in gates.atoms([literal]) for name in atom.features)
        groups[names].append(literal)
    return groups


def _passing(condition: Circuit, accepted: Input) -> list[Domain]:
    """The values of its one feature that meet a condition, as domains in ascending order."""
    (domain,) = condition.space.domains
    if isinstance(domain, Finite):
        codes = np.flatnonzero(condition.truth_table()).tolist()
        return [Finite(tuple(map(domain.values.__getitem__, codes)))] if codes else []
    assert isinstance(domain, Floats) and isinstance(accepted, Numbers)
    low, high = max(domain.low, accepted.low), min(domain.high, accepted.high)
    marks = {low, high}  # the condition is the same at all floats between two of them
    for atom in condition.atoms:
        assert isinstance(atom, Below)
        edge = nearest_float(atom.bound / atom.terms[0][1])
        marks |= {math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf)}
    values = sorted(mark for mark in marks if low <= mark <= high)
    passes = np.array([condition.evaluate((value,)) for value in values], bool)
    pieces: list[Domain] = [Floats(values[start], values[end - 1]) for start, end in runs(passes)]
    return pieces + [Finite((MISSING,))] * (domain.missing and condition.evaluate((MISSING,)))

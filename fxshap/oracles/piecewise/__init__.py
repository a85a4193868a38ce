"""The fastest oracle for a piecewise model.

Constant pieces in boxes are a circuit over cells, and get that oracle. Linear pieces are Z3's. With
curved pieces, Z3 only lists convex parts of their regions; exact branch and bound then decides each
part, and Z3's algebra gets those where the peak all but touches the limit.
"""

from functools import lru_cache
from typing import Any

from fxshap.domains import Finite
from fxshap.geometry.axes import Axes
from fxshap.masks import members
from fxshap.models.circuit import Circuit
from fxshap.models.gates import Gates
from fxshap.models.piecewise import Piecewise, where_similar
from fxshap.oracles import circuit
from fxshap.oracles.base import Counterexample, OracleMaker, Proof, Relay
from fxshap.sample import Sample, Similarity
from fxshap.space import Space
from fxshap.values import Value, rational


def build(model: Piecewise, constraints: Circuit | None) -> OracleMaker:
    if model.degree != 1:
        gates = Gates()
        allowed = constraints.literal_in(gates) if constraints else gates.true
        axes = Axes(model.space, gates, [*model.gates.fold(model.conditions, gates), allowed])
        if model.degree > 1:
            from fxshap.oracles.piecewise.curved import Curves

            return Curves(model, constraints, axes)
        if not axes.slanted:
            return _over_cells(model, axes)
    from fxshap.oracles.smt import SmtSolver

    return SmtSolver(model, constraints)


def _over_cells(model: Piecewise, axes: Axes) -> OracleMaker:
    domains = tuple(Finite(tuple(range(max(2, whole.bit_length())))) for whole in axes.whole)
    space, gates = Space(model.space.names, domains), Gates()

    def test(atom: Any) -> int:
        return gates.among(space, atom.axis, members(atom.cells))

    *conditions, allowed = axes.gates.fold(axes.roots, gates, test)

    @lru_cache(maxsize=8)
    def maker(similar: Similarity) -> OracleMaker:
        *outcomes, safe = (where_similar(gates, piece, similar) for piece in model.pieces)
        for condition, same in reversed(list(zip(conditions, outcomes, strict=False))):
            safe = gates.ite(condition, same, safe)
        return circuit.build(Circuit(space, gates, gates.any_of([safe, -allowed])), None)

    return lambda sample: CellOracle(sample, axes, maker(sample.similar))


class CellOracle(Relay):
    """Asks about the cells that the features lie in, and picks a value from each new cell.

    A feature of one cell gets a second that no test tells from it.
    """

    def __init__(self, sample: Sample, axes: Axes, maker: OracleMaker) -> None:
        super().__init__(sample)
        self.axes, places = axes, axes.coordinates(sample.point)
        self.own = tuple(axes.cell(axis, places) for axis in range(len(places)))
        self.inner = maker(Sample(self.own, Similarity(1)))

    def check(self, fixed: int) -> Proof | Counterexample:
        answer = self.inner.check(fixed)
        if isinstance(answer, Proof):
            return answer
        return Counterexample(
            answer.changed, lambda: tuple(self._value(*item) for item in enumerate(answer.point()))
        )

    def _value(self, axis: int, cell: int) -> Value:
        if cell == self.own[axis] or self.axes.whole[axis] == 1:
            return self.sample.point[axis]
        (span,) = self.axes.runs(axis, 1 << cell)
        listed = self.axes.listed.get(self.axes.space.names[axis])
        return listed[span.low[0]] if listed else rational(sum(span.ends) / 2)

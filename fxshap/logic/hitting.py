"""Cheapest hitting sets of a growing family, by the MaxSAT solver RC2."""

from collections.abc import Sequence

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from fxshap import deadline
from fxshap.masks import mask_of, members


class HittingSets:
    def __init__(self, costs: Sequence[int]) -> None:
        formula = WCNF()
        formula.nv = len(costs)
        for position, cost in enumerate(costs):
            if cost:
                formula.append([-position - 1], weight=cost)
        self._solver = RC2(formula, solver="m22", adapt=False, exhaust=False, minz=False)

    def add(self, features: int) -> None:
        self._solver.add_clause([position + 1 for position in members(features)])

    def cheapest(self) -> int:
        solver = self._solver
        model = deadline.detached(lambda: solver.compute(expect_interrupt=True), solver.interrupt)
        return mask_of(literal - 1 for literal in model if literal > 0)

"""Hitting sets of a growing family: a cheapest one by the MaxSAT solver RC2, or a nearby one."""

from collections.abc import Sequence

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from fxshap import deadline
from fxshap.masks import mask_of, members


class HittingSets:
    """Bit k of `hit[i]` says that feature i is in `sets[k]`."""

    def __init__(self, costs: Sequence[int]) -> None:
        formula = WCNF()
        formula.nv = len(costs)
        for position, cost in enumerate(costs):
            if cost:
                formula.append([-position - 1], weight=cost)
        self._solver = RC2(formula, solver="m22", adapt=False, exhaust=False, minz=False)
        self.costs, self.hit = costs, [0] * len(costs)
        self.sets: list[list[int]] = []

    def add(self, features: int) -> None:
        self.sets.append(members(features))
        self._solver.add_clause([position + 1 for position in self.sets[-1]])
        for position in self.sets[-1]:
            self.hit[position] |= 1 << len(self.sets) - 1

    def cheapest(self) -> int:
        solver = self._solver
        model = deadline.detached(lambda: solver.compute(expect_interrupt=True), solver.interrupt)
        return mask_of(literal - 1 for literal in model if literal > 0)

    def most_useful_first(self) -> list[int]:
        """The features, by how many sets they hit for their cost."""
        return sorted(
            range(len(self.hit)),
            key=lambda i: (self.costs[i] << 20) // (self.hit[i].bit_count() + 1),
        )

    def repaired(self, features: int, below: int, order: Sequence[int]) -> int | None:
        """Add or swap a feature, so that a set missing only the last hits all, below a cost."""
        chosen, once, twice = members(features), 0, 0
        for position in chosen:
            once, twice = once | self.hit[position], twice | once & self.hit[position]
        room = below - sum(self.costs[position] for position in chosen)
        last = set(self.sets[-1])
        for new in (position for position in order if position in last):
            if self.costs[new] < room:
                return features | 1 << new
            only_there = ~twice & ~self.hit[new]
            for old in chosen:
                if self.costs[new] - self.costs[old] < room and not self.hit[old] & only_there:
                    return features ^ 1 << old | 1 << new
        return None

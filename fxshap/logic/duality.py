"""Enumeration by minimal hitting set duality, in the manner of MARCO (Liffiton et al.).

Each AXp hits every CXp, and the other way round. So a set of fixed features that hits all known
CXps and holds no known AXp leads to a new explanation, and when no such set is left, all are known.
"""

import math
from collections.abc import Iterator, Sequence

from fxshap.logic.reasoner import FIRST_EFFORT, Reasoner
from fxshap.masks import mask_of, members
from fxshap.models.diagram import Diagram
from fxshap.oracles.base import Proof
from fxshap.oracles.solver import Solver

_PATIENCE = 32


class Seeds:
    """A SAT solver whose variable i + 1 says that feature i is fixed."""

    def __init__(self, reasoner: Reasoner) -> None:
        self.reasoner, self.solver = reasoner, Solver()
        self._axps = self._cxps = 0
        self.solver.add([[reasoner.count + 1]])  # makes every feature's variable exist

    def lean(self, fixed: int) -> None:
        """Prefer seeds that fix these features and free the others."""
        count = self.reasoner.count
        self.solver.prefer([i + 1 if fixed >> i & 1 else -i - 1 for i in range(count)])

    def next(self, assumptions: Sequence[int] = ()) -> int | None:
        axps, cxps = self.reasoner.axps, self.reasoner.cxps
        self.solver.add([[-i - 1 for i in members(axp)] for axp in axps[self._axps :]])
        self.solver.add([[i + 1 for i in members(cxp)] for cxp in cxps[self._cxps :]])
        self._axps, self._cxps = len(axps), len(cxps)
        if not self.solver.solve(assumptions):
            return None
        return mask_of(lit - 1 for lit in self.solver.model()[: self.reasoner.count] if lit > 0)

    def only(self, sufficiency: Diagram, sufficient: bool) -> None:
        """From now on, give only weak AXps, or only sets that are not."""
        first = self.reasoner.count + 2
        clauses = [[-first - (not sufficient)], [first + sufficiency.root]]
        for node, (position, (free, fixed)) in enumerate(sufficiency.nodes, start=first + 2):
            clauses += [[-node, position + 1, first + free], [-node, -position - 1, first + fixed]]
            clauses.append([-node, first + (fixed if sufficient else free)])  # by monotony
        self.solver.add(clauses)


def explanation_from(reasoner: Reasoner, fixed: int, order: Sequence[int]) -> tuple[bool, int]:
    """An AXp within `fixed` (true, and the set), or else a CXp outside it."""
    answer = reasoner.check(fixed)
    if isinstance(answer, Proof):
        return True, reasoner.axp(answer.used, order)
    return False, reasoner.cxp(answer.changed, order, answer)


def explanations(reasoner: Reasoner, abductive: bool, most: float = math.inf) -> Iterator[int]:
    """All AXps, or all CXps, the known ones first. It stops past `most` of both kinds together."""
    found = reasoner.axps if abductive else reasoner.cxps
    seeds, order = Seeds(reasoner), range(reasoner.count)[::-1]
    seeds.lean(reasoner.everything if abductive else 0)
    given = unwanted = 0
    patience: float = _PATIENCE
    while True:
        while given < len(found):
            yield found[given]
            given += 1
        if len(reasoner.axps) + len(reasoner.cxps) > most or (seed := seeds.next()) is None:
            return
        unwanted += explanation_from(reasoner, seed, order)[0] != abductive
        # The other kind may be far too many to list, and a diagram makes that needless.
        if unwanted > patience and most == math.inf:
            diagram = reasoner.sufficiency(int(FIRST_EFFORT * patience) // _PATIENCE)
            patience = patience * 4 if diagram is None else math.inf
            if diagram is not None:
                seeds.only(diagram, abductive)

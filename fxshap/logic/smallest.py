"""Cheapest explanations by implicit hitting sets.

A cheapest set that hits the known explanations of the other kind is a lower bound. If it is a weak
explanation it is the answer, and if not, it leads to another explanation that it does not hit.
"""

from collections.abc import Sequence

from fxshap.errors import Undecided
from fxshap.logic import sufficient_sets
from fxshap.logic.duality import explanation_from
from fxshap.logic.hitting import HittingSets
from fxshap.logic.reasoner import FIRST_EFFORT, Reasoner, Unfinished
from fxshap.masks import members

_FIRST_PATIENCE = 8


def smallest(reasoner: Reasoner, costs: Sequence[int], abductive: bool) -> int:
    """A cheapest AXp, or a cheapest CXp of a sample that has one."""
    wanted, duals = (reasoner.axps, reasoner.cxps) if abductive else (reasoner.cxps, reasoner.axps)
    flip = 0 if abductive else reasoner.everything
    dearest_first = sorted(range(reasoner.count), key=lambda i: (-costs[i], -i))

    def cost(features: int) -> int:
        return sum(costs[position] for position in members(features))

    def minimal(weak: int) -> int:
        return explanation_from(reasoner, weak ^ flip, dearest_first)[1]

    def is_weak(features: int) -> bool:
        return reasoner.is_weak_axp(features ^ flip) == abductive

    best, lower, effort = None, 0, FIRST_EFFORT
    try:
        minimal(reasoner.everything)
        best = min(wanted, key=cost)
        if (direct := reasoner.oracle.cheapest(costs, abductive, effort)) is not None:
            return minimal(direct)
        hitting, added, rounds, patience = HittingSets(costs), 0, 0, _FIRST_PATIENCE
        while lower < cost(best):
            if (rounds := rounds + 1) > patience:
                if (direct := reasoner.native.cheapest(costs, abductive, effort)) is not None:
                    return minimal(direct)
                diagram = reasoner.sufficiency(effort)
                if diagram is not None:
                    return minimal(sufficient_sets.cheapest(diagram, costs, abductive))
                patience, effort = patience * 4, effort * 4
            for dual in duals[added:]:
                hitting.add(dual)
            added = len(duals)
            candidate = hitting.cheapest()
            lower = cost(candidate)
            while not is_weak(candidate):  # disjoint duals raise the bound fastest
                candidate |= explanation_from(reasoner, candidate ^ flip, dearest_first[::-1])[1]
            best = min(best, minimal(candidate), key=cost)
    except Undecided as error:
        if best is not None:
            error.partial = Unfinished(best, True, lower)
        elif isinstance(error.partial, Unfinished):
            error.partial = error.partial._replace(lower_bound=0)
        raise
    return best

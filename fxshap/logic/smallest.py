"""Cheapest explanations by implicit hitting sets.

A cheapest set that hits the known explanations of the other kind is a lower bound. If it is a weak
explanation it is the answer, and if not, it leads to another explanation that it does not hit.
Any hitting set that is cheaper than the best so far does that too, and is far easier to find.
"""

from collections.abc import Sequence

from fxshap.errors import Undecided
from fxshap.logic import sufficient_sets
from fxshap.logic.duality import explanation_from
from fxshap.logic.hitting import HittingSets
from fxshap.logic.reasoner import FIRST_EFFORT, Reasoner, Unfinished
from fxshap.masks import members

_FIRST_PATIENCE = 32
_BOUND_GROWTH = 1.5  # of the family, from one cheapest hitting set to the next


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
        hitting, patience, candidate, next_bound = HittingSets(costs), _FIRST_PATIENCE, None, 0.0
        while lower < cost(best):
            if len(hitting.sets) >= patience:
                if (direct := _shortcut(reasoner, costs, abductive, effort)) is not None:
                    return minimal(direct)
                patience, effort = patience * 4 + 1, effort * 4
            if candidate is None or len(hitting.sets) > next_bound:
                for dual in duals[len(hitting.sets) :]:
                    hitting.add(dual)
                candidate = hitting.cheapest()
                lower, next_bound = cost(candidate), _FIRST_PATIENCE + len(duals) * _BOUND_GROWTH
            elif is_weak(candidate):
                best, candidate = min(best, minimal(candidate), key=cost), None
            else:
                # A dual without the useful features rules out the most candidates.
                order = hitting.most_useful_first()
                hitting.add(explanation_from(reasoner, candidate ^ flip, order)[1])
                candidate = hitting.repaired(candidate, cost(best), order)
    except Undecided as error:
        if best is not None:
            error.partial = Unfinished(best, True, lower)
        elif isinstance(error.partial, Unfinished):
            error.partial = error.partial._replace(lower_bound=0)
        raise
    return best


def _shortcut(reasoner: Reasoner, costs: Sequence[int], abductive: bool, effort: int) -> int | None:
    direct = reasoner.native.cheapest(costs, abductive, effort)
    if direct is None and (diagram := reasoner.sufficiency(effort)) is not None:
        return sufficient_sets.cheapest(diagram, costs, abductive)
    return direct

"""The diagram of "S is a weak AXp", from the diagram of a model.

At a node of feature i, the child that agrees with the instance must be safe in any case, and the
others must be safe unless i is fixed: W(node) = W(agreeing) and (i in S or all W(other)).
"""

from fxshap import deadline
from fxshap.encodings.bdd import Bdd, TooLarge
from fxshap.models.diagram import Diagram
from fxshap.space import Point, Space

FREE_OR_FIXED = (frozenset([0]), frozenset([1]))


def sufficiency(model: Diagram, good: int, space: Space, point: Point, cap: int) -> Diagram | None:
    """Which fixed sets keep the model at the terminal `good`, if `cap` nodes can say it."""

    def build() -> Diagram:
        bdd = Bdd(space, dict.fromkeys(model.groups, FREE_OR_FIXED), cap)
        free = {position: bdd.variable(level) for position, level in bdd.first_level.items()}
        agreeing = {
            position: next(n for n, group in enumerate(groups) if point[position] in group)
            for position, groups in model.groups.items()
        }
        safe = [bdd.false, bdd.true] if good else [bdd.true, bdd.false]
        for position, children in model.nodes:
            when_fixed = when_free = safe[children[agreeing[position]]]
            for child in children:
                if safe[child] is not when_fixed:
                    when_free = bdd.apply(when_free.__and__, safe[child])
            safe.append(bdd.ite(free[position], when_free, when_fixed))
        return bdd.diagram(safe[model.root])

    try:
        return deadline.detached(build)
    except TooLarge:
        return None

"""What the diagram of the weak AXps (see `Oracle.sufficiency`) answers by a walk over its nodes."""

import math
from collections.abc import Sequence

from fxshap import deadline
from fxshap.models.diagram import Diagram


def cheapest(sufficiency: Diagram, costs: Sequence[int], abductive: bool) -> int:
    """A cheapest weak AXp: fix features to reach 1. Or a weak CXp: free features to reach 0."""
    paid = int(abductive)  # both the terminal to reach and the branch that costs
    best: list[float] = [0 if terminal == paid else math.inf for terminal in (0, 1)]
    for position, children in sufficiency.nodes:
        best.append(min(best[children[1 - paid]], best[children[paid]] + costs[position]))
    chosen, node = 0, sufficiency.root
    while node > 1:
        position, children = sufficiency.nodes[node - 2]
        if best[node] == best[children[paid]] + costs[position]:
            chosen, node = chosen | 1 << position, children[paid]
        else:
            node = children[1 - paid]
    return chosen


def tipping_set(sufficiency: Diagram, feature: int) -> int:
    """A set that is no weak AXp until this relevant feature is added."""
    nodes = [(-1, ()), (-1, ()), *sufficiency.nodes]
    leads_there = [False, False]
    for position, children in sufficiency.nodes:
        leads_there.append(position == feature or any(leads_there[child] for child in children))
    fixed, node = 0, sufficiency.root
    while nodes[node][0] != feature:
        position, children = nodes[node]
        branch = int(not leads_there[children[0]])
        fixed, node = fixed | branch << position, children[branch]
    # Nodes differ exactly where their functions do, so keep the two walks apart to the end.
    level = {position: n for n, position in enumerate(sufficiency.groups)} | {-1: math.inf}
    pair = nodes[node][1]
    while max(pair) > 1:
        position = min((nodes[node][0] for node in pair), key=level.__getitem__)
        low, high = zip(
            *(nodes[n][1] if nodes[n][0] == position else (n, n) for n in pair), strict=True
        )
        branch = int(low[0] == low[1])
        fixed, pair = fixed | branch << position, high if branch else low
    return fixed


def count_axps(sufficiency: Diagram, count: int, most_states: int) -> tuple[int, list[int]] | None:
    """The number of AXps, and of those with each feature, unless that takes too many states.

    A state is a node, with the nodes that the path would have reached without each of its fixed
    features. The set is minimal when the node ends at 1 and all of those end at 0.
    """
    nodes = [(-1, ()), (-1, ()), *sufficiency.nodes]
    State = tuple[int, frozenset[int]]
    layer: dict[State, int] = {(sufficiency.root, frozenset()): 1}
    history = []
    for position in sufficiency.groups:
        following: dict[State, int] = {}
        arcs = []
        for state, ways in layer.items():
            deadline.check()
            node, rivals = state
            for branch in (0, 1) if nodes[node][0] == position else (0,):
                child, *others = (
                    nodes[n][1][branch] if nodes[n][0] == position else n for n in (node, *rivals)
                )
                others += [nodes[node][1][0]] if branch else []
                if child and child not in others and 1 not in others:
                    reached = child, frozenset(others) - {0}
                    following[reached] = following.get(reached, 0) + ways
                    arcs.append((state, reached, ways * branch))
        history.append((position, arcs))
        layer = following
        if (most_states := most_states - len(arcs)) < 0:
            return None
    endings, holding = dict.fromkeys(layer, 1), [0] * count
    for position, arcs in reversed(history):
        earlier: dict[State, int] = {}
        for state, reached, ways_with in arcs:
            earlier[state] = earlier.get(state, 0) + endings.get(reached, 0)
            holding[position] += ways_with * endings.get(reached, 0)
        endings = earlier
    return sum(layer.values()), holding

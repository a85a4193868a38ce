"""Feature orders for decision diagrams. No heuristic always wins, so the compiler races them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fxshap import deadline
from fxshap.models.circuit import Circuit

_FORCE_ROUNDS = 60


def candidate_orders(circuit: Circuit) -> Iterator[list[str]]:
    """Orders of the features that the circuit reads, the likeliest first."""
    depth_first = _depth_first(circuit)
    groups = _neighbourhoods(circuit)
    local = _force(_breadth_first(depth_first, groups), groups)
    yield from sorted([depth_first, local], key=lambda order: _span(order, groups))
    uses = Counter(name for group in groups for name in group)
    yield sorted(depth_first, key=lambda name: -uses[name])  # selectors before what they select
    yield sorted(depth_first, key=circuit.space.positions.__getitem__)


def _depth_first(circuit: Circuit) -> list[str]:
    """Shallow inputs first, so that a chain of gates adds each feature on top."""
    gates, depths = circuit.gates, {1: 0}
    for number in gates.cone([circuit.root]):
        depths[number] = 1 + max((depths[abs(item)] for item in gates[number].inputs), default=0)
    order: dict[str, None] = {}
    stack, seen = [abs(circuit.root)], set()

    def conjuncts(number: int) -> list[int]:
        """The inputs of nested and-gates, since the nesting says nothing."""
        found, queue = list[int](), [number]
        for inner in queue:
            for item in gates[inner].inputs:
                opens = item > 0 and gates[item].op == "all_of" and item not in seen
                (queue if opens else found).append(abs(item))
                seen.update([item] * opens)
        return found

    while stack:
        number = stack.pop()
        if number not in seen:
            seen.add(number)
            op, inputs, data = gates[number]
            below = conjuncts(number) if op == "all_of" else list(map(abs, inputs))
            if op == "atom":
                order[data.feature] = None
            if op == "at_least":
                heaviest_first = sorted(zip(data[1], below, strict=True), key=lambda pair: -pair[0])
                below = [item for _, item in heaviest_first]
            stack += reversed(below if op == "ite" else sorted(below, key=depths.__getitem__))
    return list(order)


def _neighbourhoods(circuit: Circuit, largest: int = 24) -> list[tuple[str, ...]]:
    """The features of each largest sub-circuit that is still small: they belong close together."""
    gates = circuit.gates
    small: dict[int, dict[str, None] | None] = {1: {}}
    groups: dict[int, tuple[str, ...]] = {}
    for number in gates.cone([circuit.root]):
        op, inputs, data = gates[number]
        parts = [small[abs(item)] for item in inputs]
        names = {data.feature: None} if op == "atom" else {}
        for part in parts:
            names.update(part or {})
        small[number] = names if None not in parts and len(names) <= largest else None
        if small[number] is not None and op != "atom" and number != abs(circuit.root):
            groups[number] = tuple(names)
    return [group for group in groups.values() if len(group) > 1]


def _breadth_first(names: list[str], groups: list[tuple[str, ...]]) -> list[str]:
    """Each connected part in turn, from one of its far ends."""
    touching: dict[str, list[tuple[str, ...]]] = {name: [] for name in names}
    for group in groups:
        for name in group:
            touching[name].append(group)

    def reached(start: str) -> list[str]:
        queue, seen = [start], {start}
        for name in queue:
            deadline.check()
            for group in touching[name]:
                queue += [other for other in group if other not in seen]
                seen.update(group)
        return queue

    order: dict[str, None] = {}
    for name in names:
        if name not in order:
            order.update(dict.fromkeys(reached(reached(name)[-1])))
    return list(order)


def _force(order: list[str], groups: list[tuple[str, ...]]) -> list[str]:
    """FORCE (Aloul, Markov and Sakallah): move each feature to the centre of its groups."""
    if not groups:
        return order
    index = {name: position for position, name in enumerate(order)}
    member = np.array([index[name] for group in groups for name in group])
    sizes = np.array(list(map(len, groups)))
    owner = np.repeat(np.arange(len(groups)), sizes)
    pull = 1 / sizes[owner]
    place = np.arange(len(order))
    for _ in range(_FORCE_ROUNDS):
        deadline.check()
        centres = np.bincount(owner, place[member]) / sizes
        total = np.bincount(member, pull, len(order))
        moved = np.bincount(member, pull * centres[owner], len(order))
        target = np.divide(moved, total, out=place.astype(float), where=total > 0)
        place = np.lexsort((place, target)).argsort()
    return [order[position] for position in place.argsort()]


def _span(order: list[str], groups: list[tuple[str, ...]]) -> int:
    place = {name: position for position, name in enumerate(order)}
    places = ([place[name] for name in group] for group in groups)
    return sum(max(group) - min(group) for group in places)

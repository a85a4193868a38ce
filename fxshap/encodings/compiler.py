"""Compiling a circuit to a decision diagram: several orders race under a growing cap on nodes."""

from collections import defaultdict
from collections.abc import Iterable

from fxshap import deadline
from fxshap.encodings import arithmetic
from fxshap.encodings.bdd import Bdd, TooLarge
from fxshap.encodings.order import candidate_orders
from fxshap.errors import LimitError
from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.gates import Is
from fxshap.values import Value

MAX_NODES = 1 << 22
_FIRST_CAP = 1 << 16
_BEFORE_SEARCHING = 1 << 18
_LARGEST_RACE = 1 << 20


def counting_circuit(circuit: Circuit) -> arithmetic.Arithmetic:
    """The gates as they are, or else a small diagram, a top-down search, or a large diagram."""
    if "arithmetic" not in circuit.cache:
        found = arithmetic.of_structure(circuit)
        if found is None and compiled_within(circuit, _BEFORE_SEARCHING) is None:
            from fxshap.encodings.topdown import circuit as topdown  # it loads numba

            found = topdown.compiled(circuit)
        circuit.cache["arithmetic"] = found or arithmetic.of_diagram(compiled(circuit))
    return circuit.cache["arithmetic"]


def compiled(circuit: Circuit) -> Diagram:
    diagram = compiled_within(circuit, MAX_NODES)
    if diagram is None:
        raise LimitError(
            f"the function is too large to compile: its decision diagram passes {MAX_NODES:,} "
            "nodes. Fix some features, or ask for an estimate with `samples`"
        )
    return diagram


def compiled_within(circuit: Circuit, cap: int) -> Diagram | None:
    """The diagram, if it fits. The circuit remembers it, and which caps were too small."""
    cache = circuit.cache
    while "diagram" not in cache and (step := cache.get("next cap", _FIRST_CAP)) <= min(
        cap, MAX_NODES
    ):
        if "orders" not in cache:
            cache["orders"] = list(dict.fromkeys(map(tuple, candidate_orders(circuit))))
        progress = {}
        for order in cache["orders"][: 1 if step > _LARGEST_RACE else None]:
            result = deadline.detached(lambda: _attempt(circuit, order, step))  # noqa: B023
            if isinstance(result, Diagram):
                cache["diagram"] = result
                break
            progress[order] = result
        else:
            cache["orders"] = sorted(progress, key=progress.__getitem__, reverse=True)
            cache["next cap"] = step * 4
    return cache.get("diagram")


def _attempt(circuit: Circuit, order: Iterable[str], cap: int) -> Diagram | int:
    """The diagram, or how many steps were done when it outgrew the cap."""
    bdd = None
    try:
        bdd = Bdd(circuit.space, value_groups(circuit, order), cap)
        return bdd.diagram(circuit.gates.fold([circuit.root], bdd)[0])
    except TooLarge:
        return bdd.steps if bdd else 0


def value_groups(circuit: Circuit, order: Iterable[str]) -> dict[int, list[frozenset[Value]]]:
    """For each feature, the sets of values that no atom of the circuit tells apart."""
    tests = defaultdict(list)
    for atom in circuit.atoms:
        assert isinstance(atom, Is)
        tests[atom.feature].append(atom.values)
    groups = {}
    for name in order:
        position, alike = circuit.space.positions[name], defaultdict(list)
        for value in circuit.space.values(position):
            alike[tuple(value in values for values in tests[name])].append(value)
        groups[position] = [frozenset(values) for values in alike.values()]
    return groups

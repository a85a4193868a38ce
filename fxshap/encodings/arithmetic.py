"""Arithmetic circuits that give the probability of a function under independent features."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxshap.models.circuit import Circuit
from fxshap.models.diagram import Diagram
from fxshap.models.gates import Algebra, Atom, Is
from fxshap.space import Space
from fxshap.values import Value

ZERO, ONE, MINUS_ONE, FIRST_LEAF = range(4)

Leaf = tuple[int, frozenset[Value]]
"""The event that the feature at this position has one of these values."""


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Registers hold the three constants, then each leaf's probability, then the inner nodes.

    Each row (node, left, right) of `steps` adds left times right to a node that starts at 0, and
    comes after the rows of its factors. The factors of a product share no feature, and `degree`
    bounds the number of features that any one chain of products multiplies.
    """

    leaves: Sequence[Leaf]
    steps: np.ndarray
    root: int
    degree: int

    @cached_property
    def size(self) -> int:
        return max(FIRST_LEAF + len(self.leaves), int(self.steps[:, 0].max(initial=0)) + 1)


def of_diagram(diagram: Diagram) -> Arithmetic:
    """A node is the sum of its children, each times the probability of getting there."""
    leaves: list[Leaf] = []
    first_leaf = {}
    for position in sorted(diagram.support()):
        first_leaf[position] = FIRST_LEAF + len(leaves)
        leaves += [(position, group) for group in diagram.groups[position]]
    shift = FIRST_LEAF + len(leaves) - 2
    steps: list[int] = []
    depths = [0, 0]
    for node, (position, children) in enumerate(diagram.nodes, start=2 + shift):
        for leaf, child in enumerate(children, start=first_leaf[position]):
            if child:
                steps += node, leaf, child + shift if child > 1 else ONE
        depths.append(1 + max([depths[child] for child in children]))
    root = diagram.root + shift if diagram.root > 1 else diagram.root
    return Arithmetic(leaves, np.array(steps, np.int32).reshape(-1, 3), root, depths[diagram.root])


def of_structure(circuit: Circuit) -> Arithmetic | None:
    """The circuit as it stands, if its gates are decomposable or deterministic, as in a d-DNNF."""
    atoms = [atom for atom in circuit.atoms if isinstance(atom, Is)]
    structure = _Structure(circuit.space, atoms)
    try:
        (root,) = circuit.gates.fold([circuit.root], structure)
    except _Entangled:
        return None
    leaves = [(circuit.space.positions[atom.feature], atom.values) for atom in atoms]
    steps = np.array(structure.steps, np.int32).reshape(-1, 3)
    return Arithmetic(leaves, steps, root.register, root.features.bit_count())


class _Entangled(Exception):
    """A gate's inputs share features, and do not visibly exclude each other."""


@dataclass(frozen=True)
class _Node:
    """`if_true` and `if_false` are the atoms that must hold, and must not, in each case."""

    register: int
    features: int = 0
    if_true: tuple[int, int] = (0, 0)
    if_false: tuple[int, int] = (0, 0)


class _Structure(Algebra[_Node]):
    true = _Node(ONE)

    def __init__(self, space: Space, atoms: Sequence[Hashable]) -> None:
        self.space, self.numbers = space, {atom: number for number, atom in enumerate(atoms)}
        self.size = FIRST_LEAF + len(atoms)
        self.steps: list[int] = []
        self.complements = {ZERO: ONE, ONE: ZERO}

    def _sum(self, *products: tuple[int, int]) -> int:
        for left, right in products:
            self.steps += self.size, left, right
        self.size += 1
        return self.size - 1

    def _complement(self, register: int) -> int:
        if register not in self.complements:
            other = self._sum((ONE, ONE), (MINUS_ONE, register))
            self.complements |= {register: other, other: register}
        return self.complements[register]

    def atom(self, atom: Atom) -> _Node:
        number, position = self.numbers[atom], self.space.positions[atom.features[0]]
        return _Node(FIRST_LEAF + number, 1 << position, (1 << number, 0), (0, 1 << number))

    def negate(self, item: _Node) -> _Node:
        return _Node(self._complement(item.register), item.features, item.if_false, item.if_true)

    def all_of(self, items: Sequence[_Node]) -> _Node:
        features, if_true, if_false, disjoint = 0, (0, 0), (-1, -1), True
        for item in items:
            disjoint &= not features & item.features
            features |= item.features
            if_true = if_true[0] | item.if_true[0], if_true[1] | item.if_true[1]
            if_false = if_false[0] & item.if_false[0], if_false[1] & item.if_false[1]
        if disjoint:
            register = items[0].register
            for item in items[1:]:
                register = self._sum((register, item.register))
            return _Node(register, features, if_true, if_false)
        for number, item in enumerate(items):
            ones, zeros = item.if_false
            if not all(
                ones & other.if_false[1] or zeros & other.if_false[0] for other in items[:number]
            ):
                raise _Entangled
        failures = [(self._complement(item.register), ONE) for item in items]
        return _Node(self._complement(self._sum(*failures)), features, if_true, if_false)

    def xor(self, first: _Node, second: _Node) -> _Node:
        return self.ite(first, self.negate(second), second)

    def ite(self, condition: _Node, then: _Node, otherwise: _Node) -> _Node:
        if condition.features & (branches := then.features | otherwise.features):
            raise _Entangled
        unless = self._complement(condition.register)
        register = self._sum((condition.register, then.register), (unless, otherwise.register))
        return _Node(register, condition.features | branches)

    def at_least(self, bound: int, weights: Sequence[int], items: Sequence[_Node]) -> _Node:
        raise _Entangled

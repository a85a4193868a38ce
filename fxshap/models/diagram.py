"""Ordered decision diagrams over finite features, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fxshap import deadline
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.space import Space
from fxshap.values import Value, show


@dataclass(frozen=True, eq=False)
class Diagram:
    """Numbers below `terminals` are outputs; number `terminals + k` is `nodes[k]`.

    A node is a feature's position and one child for each of that feature's `groups` of values.
    Children come before their parents, and the root reaches every node.
    """

    nodes: Sequence[tuple[int, tuple[int, ...]]]
    root: int
    groups: Mapping[int, Sequence[frozenset[Value]]]
    terminals: int = 2

    @staticmethod
    def of_table(codes: np.ndarray, space: Space, terminals: int = 2) -> "Diagram":
        """Merge equal sub-tables, from the last feature to the first."""
        nodes: list[tuple[int, tuple[int, ...]]] = []
        numbers = codes.astype(np.int64).ravel()
        for position in reversed(range(codes.ndim)):
            deadline.check()
            children = numbers.reshape(-1, codes.shape[position])
            numbers = children[:, 0].copy()
            tested = (children != children[:, :1]).any(axis=1)
            keys = children[tested].view(np.dtype((np.void, 8 * children.shape[1]))).ravel()
            _, first, picks = np.unique(keys, return_index=True, return_inverse=True)
            numbers[tested] = terminals + len(nodes) + picks
            rows = deadline.checked(children[tested][first])
            nodes += [(position, tuple(row.tolist())) for row in rows]
        groups = {
            position: [frozenset([value]) for value in deadline.checked(space.values(position))]
            for position in range(codes.ndim)
        }
        return Diagram(nodes, int(numbers[0]), groups, terminals)

    def support(self) -> set[int]:
        return {position for position, _ in self.nodes}

    def branches(self, position: int, children: Sequence[int]) -> dict[int, frozenset[Value]]:
        """For each distinct child of a node, the values that lead to it."""
        values: dict[int, list[frozenset[Value]]] = {}
        for child, group in zip(children, self.groups[position], strict=True):
            values.setdefault(child, []).append(group)
        return {child: frozenset().union(*groups) for child, groups in values.items()}

    def literal(self, gates: Gates, space: Space) -> int:
        """The gate that holds where a diagram with two terminals gives 1."""
        literals = [FALSE, TRUE]
        for position, children in self.nodes:
            deadline.check()
            (first, _), *others = self.branches(position, children).items()
            literal = literals[first]
            for child, values in others:
                literal = gates.ite(gates.among(space, position, values), literals[child], literal)
            literals.append(literal)
        return literals[self.root]

    def to_networkx(self, space: Space, outputs: Sequence[Value] = (0, 1)) -> Any:
        import networkx

        graph = networkx.DiGraph(root=self.root)
        graph.add_nodes_from((n, {"label": show(output)}) for n, output in enumerate(outputs))
        for number, (position, children) in enumerate(self.nodes, start=self.terminals):
            graph.add_node(number, label=space.names[position], feature=space.names[position])
            for child, values in self.branches(position, children).items():
                ordered = [value for value in space.values(position) if value in values]
                graph.add_edge(number, child, values=ordered, label=", ".join(map(show, ordered)))
        return graph

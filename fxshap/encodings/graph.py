"""Circuits as networkx graphs."""

import networkx

from fxshap.models.circuit import Circuit
from fxshap.models.gates import TRUE, Gates, Is


def circuit_graph(circuit: Circuit) -> networkx.MultiDiGraph:
    """Edges lead from each input to its gate, and at last to the node "output".

    An edge has `negated`, its number as an `argument` and, into a threshold, its `weight`.
    """
    gates = Gates()
    root = circuit.literal_in(gates)
    graph = networkx.MultiDiGraph()
    if abs(root) == TRUE:
        graph.add_node(TRUE, op="true", label="true")
    for number in gates.cone([root]):
        op, inputs, data = gates[number]
        if isinstance(data, Is):
            values = sorted(data.values, key=repr)
            graph.add_node(number, op="feature", label=data.feature, values=values)
        elif op == "at_least":
            graph.add_node(number, op=op, label=f">= {data[0]}", bound=data[0])
        else:
            name = "and" if op == "all_of" else op
            graph.add_node(number, op=name, label=name)
        for argument, item in enumerate(inputs):
            weight = {"weight": data[1][argument]} if op == "at_least" else {}
            graph.add_edge(abs(item), number, negated=item < 0, argument=argument, **weight)
    graph.add_node("output", op="output", label="output")
    graph.add_edge(abs(root), "output", negated=root < 0, argument=0)
    return graph

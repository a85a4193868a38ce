"""d-DNNF files as the compilers c2d and d4 write them.

They are read as ordinary circuits. The counter checks determinism and decomposability itself, so a
file that lacks them is still explained correctly.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from fxshap.errors import InputError
from fxshap.models.circuit import Circuit
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.readers.clauses import INTEGER
from fxshap.space import Space, check_width, numbered

_Line = tuple[int, str, list[int]]
"""A line's number, its leading letter (empty for a d4 arc), and its integers."""


def read_nnf(text: str) -> Circuit:
    lines = []
    for number, line in enumerate(text.splitlines(), start=1):
        words = line.lower().split()
        if words and not words[0].startswith("c"):
            letter = "" if INTEGER.fullmatch(words[0]) else words.pop(0)
            if not all(map(INTEGER.fullmatch, words)):
                raise InputError(f"line {number}: expected whole numbers")
            lines.append((number, letter, list(map(int, words))))
    if not lines:
        raise InputError("the file has no nodes")
    return _c2d(lines) if lines[0][1] == "nnf" else _d4(lines)


def _literal(gates: Gates, literal: int) -> int:
    return gates.variable(f"x{abs(literal)}") * (1 if literal > 0 else -1)


def _c2d(lines: list[_Line]) -> Circuit:
    """`nnf nodes edges variables`, then `L literal`, `A k children` or `O variable k children`."""
    number, _, header = lines[0]
    if len(header) != 3 or header[0] != len(lines) - 1 or min(header) < 0 or not header[0]:
        raise InputError(
            f"line {number}: expected `nnf NODES EDGES VARIABLES`, with {len(lines) - 1} nodes"
        )
    space, gates = Space.boolean(numbered(header[2])), Gates()
    nodes: list[int] = []
    for number, letter, numbers in lines[1:]:
        count, *children = numbers[letter == "o" :] or [-1]
        if letter == "l" and len(numbers) == 1 and 0 < abs(numbers[0]) <= len(space):
            nodes.append(_literal(gates, numbers[0]))
        elif letter in ("a", "o") and count == len(children):
            if not all(0 <= child < len(nodes) for child in children):
                raise InputError(f"line {number}: a child must be an earlier node")
            join = gates.all_of if letter == "a" else gates.any_of
            nodes.append(join([nodes[child] for child in children]))
        else:
            raise InputError(f"line {number}: not an L, A or O node over the declared variables")
    return Circuit(space, gates, nodes[-1])


def _d4(lines: list[_Line]) -> Circuit:
    """Nodes `o|a|t|f id 0` and arcs `parent child literals 0`. Node 1 is the root."""
    letters: dict[int, str] = {}
    arcs: dict[int, list[tuple[int, int, list[int]]]] = defaultdict(list)
    for number, letter, numbers in lines:
        if letter in ("o", "a", "t", "f") and numbers[1:] == [0] and numbers[0] not in letters:
            letters[numbers[0]] = letter
        elif not letter and len(numbers) >= 3 and numbers.count(0) == 1 and numbers[-1] == 0:
            arcs[numbers[0]].append((number, numbers[1], numbers[2:-1]))
        else:
            raise InputError(f"line {number}: expected a new node or an arc, ended by 0")
    highest = 0
    for parent, outgoing in arcs.items():
        for number, child, literals in outgoing:
            if letters.get(parent) not in ("o", "a") or child not in letters:
                raise InputError(f"line {number}: an arc must join an o or a node to a known node")
            highest = max([highest, *map(abs, literals)])
    check_width(highest)
    if 1 not in letters:
        raise InputError("there is no node 1, the root")
    children = {node: [child for _, child, _ in arcs[node]] for node in letters}
    try:
        order = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        raise InputError(f"the arcs form a cycle through node {error.args[1][0]}") from None
    gates, nodes = Gates(), dict[int, int]()
    for node in order:
        parts = [
            gates.all_of([*(_literal(gates, literal) for literal in literals), nodes[child]])
            for _, child, literals in arcs[node]
        ]
        join = gates.all_of if letters[node] == "a" else gates.any_of
        nodes[node] = {"t": TRUE, "f": FALSE}.get(letters[node]) or join(parts)
    return Circuit(Space.boolean(numbered(highest)), gates, nodes[1])

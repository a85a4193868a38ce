"""Compiling a circuit from the top down, by way of its clauses.

This suits functions with few models or few counter-models, such as tight random CNFs, whose
bottom-up diagrams are huge halfway even if they end small. Gates' variables follow from the
features, so each of their literals has the weight 1.
"""

from itertools import chain

import numpy as np

from fxshap import deadline
from fxshap.encodings.arithmetic import FIRST_LEAF, MINUS_ONE, ONE, Arithmetic, Leaf
from fxshap.encodings.cnf import Clauses
from fxshap.encodings.topdown import clause_search as kernels
from fxshap.encodings.topdown.clause_search import (
    BEGIN,
    DEPTH,
    FIRST_PRODUCT,
    LITERAL,
    NEXT,
    OPEN,
    WORK,
    Formula,
    Stack,
)
from fxshap.encodings.topdown.store import Store
from fxshap.models.circuit import Circuit

MAX_WORK = 2 * 10**10
"""In the search's own steps, which take about two nanoseconds each."""

MAX_CELLS = 1 << 25
"""Of 4 bytes, for each of the nodes, the memo and the open components."""

_TRIAL_WORK, _WORK_PER_SLICE = 10**9, 5 * 10**6


def compiled(circuit: Circuit) -> Arithmetic | None:
    """The circuit's probability, unless the search passes its limits or is set to."""
    encoder = Clauses(circuit.space)
    negated = circuit.root < 0  # a disjunction's complement is the one that propagates
    (root,) = circuit.gates.fold([abs(circuit.root)], encoder)
    root = encoder.all_of([root, *{c[0] for c in encoder.clauses if len(c) == 1} - {root}])
    formula, leaves = _formula(encoder)
    nodes = Store(FIRST_LEAF + len(leaves))
    if (result := _search(formula, _code(root), nodes)) is None:
        return None
    steps, register = nodes.steps(result)
    if negated:
        last = max(nodes.first, register + 1)
        complement = np.array([[last, ONE, ONE], [last, MINUS_ONE, register]], np.int32)
        steps, register = np.concatenate([steps, complement]), last
    return Arithmetic(leaves, steps, register, len({atom.features for atom in circuit.atoms}))


def _code(literal: int | np.ndarray) -> np.ndarray:
    return 2 * np.abs(literal) + (literal < 0)


def _formula(encoder: Clauses) -> tuple[Formula, list[Leaf]]:
    space, registers = encoder.space, np.full(2 * encoder.top + 2, ONE, np.int32)
    leaves: list[Leaf] = []
    for position, literals in enumerate(encoder.literals):
        registers[_code(np.array(literals))] = FIRST_LEAF + len(leaves) + np.arange(len(literals))
        leaves += [(position, frozenset([value])) for value in space.values(position)]
    clauses = [set(clause) for clause in encoder.clauses]
    sizes = list(map(len, clauses))
    codes = _code(np.fromiter(chain.from_iterable(clauses), np.int32))
    uses = np.repeat(np.arange(len(sizes)), sizes)[codes.argsort(kind="stable")]
    use_starts = np.cumsum([0, *np.bincount(codes, minlength=len(registers))])
    arrays = np.cumsum([0, *sizes]), codes, use_starts, uses, registers
    return Formula(*(array.astype(np.int32) for array in arrays)), leaves


def _search(formula: Formula, root: np.ndarray, nodes: Store) -> int | None:
    variables, clauses = len(formula.leaves) // 2, len(formula.starts) - 1
    room, memo = 6 * variables + clauses + 32, Store()
    stack = Stack(
        np.zeros(3, np.int64),
        np.zeros((variables + 1, 9), np.int32),
        np.array([variables, clauses, *range(variables), *range(clauses)], np.int32),
        np.zeros(2 * variables, bool),
        np.zeros(variables, np.int32),
        np.zeros((5, max(2 * variables, clauses + 1)), np.int32),
    )
    stack.frames[0, [LITERAL, BEGIN, NEXT]] = root, len(stack.arena), OPEN

    def run(work: int) -> int:
        stores = nodes.pool, nodes.table, memo.pool, memo.table
        return kernels.search(formula, stack, *stores, room, int(stack.status[WORK]) + work)

    result = OPEN
    while result == OPEN:
        deadline.check()
        frames = stack.frames[: stack.status[DEPTH] + 1]
        progress = (frames[1:, FIRST_PRODUCT] != OPEN) @ 0.5 ** np.arange(1, len(frames))
        allowed = min(MAX_WORK, _TRIAL_WORK + 4 * MAX_WORK * progress)
        if stack.status[WORK] > allowed or max(len(nodes), frames[-1, BEGIN]) + room >= MAX_CELLS:
            return None
        if len(stack.arena) - frames[-1, BEGIN] < room:
            stack = stack._replace(arena=np.pad(stack.arena, (0, len(stack.arena) + room)))
        if len(memo) + room >= MAX_CELLS:
            memo.clear()
        nodes.reserve(room)
        memo.reserve(room)
        result = run(_WORK_PER_SLICE)
    return result

"""Where an ensemble's output is similar, as a decision diagram that is faithful to `predict`.

A diagram that outgrows its store is handed over in pieces, which hold on disjoint sets of points.
So memory stays small, and only the time limits the size.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from fxshap import deadline
from fxshap.encodings.arithmetic import FIRST_LEAF, ONE, ZERO, Arithmetic
from fxshap.encodings.topdown import forest_search as kernels
from fxshap.encodings.topdown.forest import WAY_OUT, Sides
from fxshap.encodings.topdown.forest_search import ASK, LEVEL, OPEN, WORK, Forest, Stack
from fxshap.encodings.topdown.store import HEADER, Store
from fxshap.errors import LimitError
from fxshap.models.circuit import Circuit
from fxshap.models.ensemble import Ensemble
from fxshap.models.gates import FALSE, TRUE, Gates
from fxshap.sample import Similarity

MAX_WORK = 2 * 10**11
"""In the search's own steps, which take about a nanosecond each."""

MAX_CIRCUIT_STEPS = 1 << 19
_TRIAL_WORK, _WORK_PER_SLICE, _WORK_PER_ASK, _WORK_PER_STEP = 2 * 10**9, 10**7, 10**4, 300
_PIECE, _MEMO = 1 << 22, 1 << 23


class Budget:
    """The work on a job of equal parts. After a trial, its pace must keep within the limit."""

    def __init__(self, parts: int = 1) -> None:
        self.parts, self.finished, self.work = parts, 0, 0

    def spend(self, work: int, progress: float) -> None:
        self.work += work
        share = (self.finished + progress) / self.parts
        if self.work > min(MAX_WORK, _TRIAL_WORK + 2 * MAX_WORK * share):
            raise LimitError(
                f"the ensemble is too large to compile: at its pace the search would pass "
                f"{MAX_WORK:.0e} steps; {WAY_OUT}"
            )


def pieces(sides: Sides, cells: Sequence[Sequence[int]], budget: Budget) -> Iterator[Arithmetic]:
    """Circuits whose sum is 1 where the output is similar. Their leaves' values are `cells`."""
    forest, leaves = sides.forest(cells)
    stack, nodes, memo = _stack(forest), Store(FIRST_LEAF + len(leaves)), Store()
    room = 8 * (len(leaves) + len(stack.points)) + 4 * (len(forest.tree) + len(stack.raw))

    def piece(root: int) -> Arithmetic:
        steps, register = nodes.steps(root)
        budget.work += _WORK_PER_STEP * len(steps)
        return Arithmetic(leaves, steps, register, len(forest.first) - 1)

    def run(until: int) -> int:
        stores = nodes.pool, nodes.table, memo.pool, memo.table
        return kernels.search(forest, stack, *stores, room, until)

    result = OPEN
    while result < ZERO:
        deadline.check()
        if len(nodes) + room > _PIECE and len(nodes) > nodes.first:
            yield piece(kernels.cut_off(forest.first, stack, nodes.pool, nodes.table))
            nodes.clear()
            memo.clear()
        elif len(memo) + room > _MEMO and result != ASK:
            memo.clear()
        nodes.reserve(room + 8 * len(leaves))
        memo.reserve(room)
        stack.status[WORK] = 0
        if (result := run(_WORK_PER_SLICE)) == ASK:
            similar = sides.similar(sides.model.decision.decide_one(stack.raw.tolist()))
            memo.pool[len(memo) - 2 * len(stack.raw) - HEADER] = ONE if similar else ZERO
        budget.spend(int(stack.status[WORK]) + _WORK_PER_ASK, _progress(forest, stack))
    budget.finished += 1
    yield piece(result)


def _stack(forest: Forest) -> Stack:
    levels, (leaves, points) = forest.upper + 1, forest.covers.shape
    stack = Stack(
        np.zeros(4, np.int64),
        np.zeros((levels + 1, leaves), np.int32),
        np.zeros(levels, np.int64),
        np.zeros(levels, np.int64),
        np.zeros(levels, np.int64),
        np.zeros(forest.first[-1], np.int32),
        np.zeros((len(forest.sure), points), np.int32),
        np.zeros(points, np.int32),
        np.zeros(len(forest.base)),
    )
    stack.live[0], stack.sizes[0] = np.arange(leaves), leaves
    return stack


def _progress(forest: Forest, stack: Stack) -> float:
    """The share of the work that lies behind."""
    first, level = forest.first, stack.status[LEVEL]
    shares = np.cumprod(1 / np.diff(first[: level + 1]))
    return float((stack.column[:level] - first[:level]) @ shares)


def circuit(model: Ensemble, similar: Similarity) -> Circuit:
    """The circuit that holds where the output is similar. All domains must be finite."""
    space, gates = model.space, Gates()
    values = [space.values(feature) for feature in range(len(space))]
    cell_of = [model.cells.of_codes(feature).tolist() for feature in range(len(space))]

    @cache
    def test(feature: int, cells: frozenset[int]) -> int:
        pairs = zip(values[feature], cell_of[feature], strict=True)
        return gates.among(space, feature, [value for value, cell in pairs if cell in cells])

    roots, size = [], 0
    for piece in pieces(Sides(model, similar), [sorted(set(c)) for c in cell_of], Budget()):
        if (size := size + len(piece.steps)) > MAX_CIRCUIT_STEPS:
            raise LimitError(
                f"the ensemble's decision diagram has more than {MAX_CIRCUIT_STEPS:,} edges, too "
                "many for a CNF; use to_smt(), or oracle='auto'"
            )
        literals = [FALSE, TRUE, FALSE, *(test(*leaf) for leaf in piece.leaves)]
        literals += [FALSE] * (piece.size - len(literals))
        for node, leaf, child in piece.steps.tolist():  # a node's tests exclude each other
            deadline.check()
            sibling = literals[node]
            literals[node] = gates.ite(literals[leaf], literals[child], sibling)
        roots.append(literals[piece.root])
    return Circuit(space, gates, gates.any_of(roots))

"""Branch and bound: is there a point in a box where the trees' sum reaches a goal?

Each node sweeps (see `messages`) while that still pays, and tries the point that the features
choose. If neither settles it, the node splits the feature that the trees dispute most.

With `prices` for the cells, the point must also cost at most a `budget`. See `prices`.
"""

import numpy as np

from fxshap.jit import borrowing, kernel
from fxshap.models.ensemble_sums import goes_left
from fxshap.oracles.ensemble.dive import FOUND, NONE, STOPPED, dive
from fxshap.oracles.ensemble.messages import (
    BOUND,
    BRANCHED,
    DEAD,
    RATE,
    Scratch,
    State,
    state_of,
    sweep,
)
from fxshap.oracles.ensemble.network import Network, network_of, options_of
from fxshap.oracles.ensemble.prices import FIRST_RATE, afford, change_rate, charge
from fxshap.oracles.ensemble.reach import CHILD, NODE, bound_rows, live_nodes

STOP, WORK = range(2)
"""The entries of `control`. Another thread may set STOP, and WORK counts down."""

_CLOSE_CALL = 1.5  # how fast a cut loses weight as its worse side uses up the gap to the goal
_PATIENCE = 7  # sweep on while that many more at the same pace would close the gap


@kernel
def _root(net: Network, bound: int, own: np.ndarray) -> tuple[np.ndarray, Scratch, np.ndarray]:
    """The first state's memory, the scratch space, and each feature's slot nearest its own cell."""
    values, trees, features, slots, _, segments, runs = net
    count = len(features) - 1
    memory = np.zeros(
        3 + len(values) + len(runs) + len(trees) + len(features) + len(slots), np.int64
    )
    state = state_of(net, memory)
    state.head[BOUND], state.head[RATE] = bound, FIRST_RATE
    for tree in range(len(trees) - 1):
        state.best[tree] = DEAD
        for option in range(trees[tree], trees[tree + 1]):
            state.worth[option] = values[option]
            state.best[tree] = max(state.best[tree], values[option])
    home, widest = np.zeros(count, np.int64), 1
    for feature in range(count):
        widest = max(widest, features[feature + 1, 1] - features[feature, 1])
        for slot in range(features[feature, 1], features[feature + 1, 1]):
            if slots[slot] <= own[features[feature, 0]]:
                home[feature] = slot - features[feature, 1]
    log2 = np.zeros(widest + 1, np.int64)
    for width in range(2, widest + 1):
        log2[width] = log2[width >> 1] + 1
    highest = np.empty((log2[widest] + 1, widest), np.int64)
    marginal, stakes = np.empty(len(segments), np.int64), np.empty(len(slots), np.int64)
    return memory, Scratch(marginal, highest, log2, np.zeros(count, np.int64), stakes), home


@borrowing
def _dispute(
    net: Network, state: State, scratch: Scratch, gap: int, weights: np.ndarray
) -> tuple[int, int]:
    """The feature to split and the first slot of its upper side, or -1 if none is left.

    A cut weighs what the trees have at stake there, less so the more its worse side loses. The
    heaviest feature is split at the median of its weight.
    """
    chosen, cut, heaviest = -1, 0, 0.0
    for feature in range(len(net.features) - 1):
        first, end = net.features[feature, 1], net.features[feature + 1, 1]
        above = below = DEAD
        for slot in range(end - 1, first, -1):
            above = max(above, state.belief[slot])
            weights[slot] = above
        total = 0.0
        for slot in range(first + 1, end):
            below = max(below, state.belief[slot - 1])
            worse = min(below, weights[slot])
            if worse != DEAD:
                total += (scratch.stakes[slot] + 1) / (1 - _CLOSE_CALL * worse / gap) ** 2
            weights[slot] = total
        if total > heaviest:
            chosen, cut, heaviest = feature, first + 1, total
            while weights[cut] < total / 2:
                cut += 1
    return chosen, cut


@kernel
def _branch_and_bound(
    net: Network,
    nodes: np.ndarray,
    sets: np.ndarray,
    live: np.ndarray,
    starts: np.ndarray,
    most: np.ndarray,
    need: int,
    prices: np.ndarray,
    budget: int,
    offsets: np.ndarray,
    point: np.ndarray,
    control: np.ndarray,
) -> tuple[int, int]:
    """Depth first, better side first. `point` comes in as the default, and leaves as the answer."""
    features, slots = net.features, net.slots
    costs, charges = np.zeros(len(slots), np.int64), np.zeros(len(slots), np.int64)
    weights = np.empty(len(slots))
    bound = budget
    for tree in range(len(starts) - 1):
        bound += most[starts[tree]]
    for feature in range(len(features) - 1 if len(prices) else 0):
        for slot in range(features[feature, 1], features[feature + 1, 1]):
            costs[slot] = prices[offsets[features[feature, 0]] + slots[slot]]
    root, scratch, home = _root(net, bound, point)
    stack, spent = [root], 0
    while stack:
        memory = stack.pop()
        state = state_of(net, memory)
        if len(prices):
            if not afford(net, state, costs, budget):
                continue
            for slot in range(len(slots)):
                charges[slot] = charge(costs[slot], state.head[RATE])
        bound, fall = state.head[BOUND], -DEAD // _PATIENCE
        while bound >= need and fall * _PATIENCE > bound - need:
            control[WORK] -= len(net.runs) + len(net.links) + len(starts)
            if control[STOP] or control[WORK] < 0:
                return STOPPED, 0
            fall = bound
            bound = sweep(net, state, scratch, charges, home, need)
            fall -= bound
            if bound < need:
                break
            total = spent = 0
            for feature in range(len(features) - 1):
                slot = features[feature, 1] + scratch.choice[feature]
                point[features[feature, 0]] = slots[slot]
                spent += costs[slot]
            for tree in range(len(starts) - 1):
                row = starts[tree]
                while live[row, CHILD]:
                    node = live[row, NODE]
                    row = live[row, CHILD] + (
                        not goes_left(nodes, sets, node, point[nodes[node, 0]])
                    )
                total += most[row]
            if total >= need and spent <= budget:
                return FOUND, total
        feature, cut = (
            _dispute(net, state, scratch, bound - need + 1, weights) if bound >= need else (-1, 0)
        )
        if feature >= 0:
            state.head[BRANCHED] = feature
            other = memory.copy()
            rejected = state_of(net, other).belief
            for slot in range(features[feature, 1], features[feature + 1, 1]):
                is_better = (slot < cut) == (features[feature, 1] + scratch.choice[feature] < cut)
                (rejected if is_better else state.belief)[slot] = DEAD
            if len(prices):
                change_rate(net, state, costs, budget, spent > budget)
                change_rate(net, state_of(net, other), costs, budget, spent > budget)
            stack.append(other)
            stack.append(memory)
    return NONE, 0


@borrowing
def _lifted(need: int, floor: int, values: np.ndarray, trees: np.ndarray) -> int:
    """The goal, rounded up to a sum that can occur: pure leaves move a vote in whole steps."""
    step = 0
    for tree in range(len(trees) - 1):
        for option in range(trees[tree] + 1, trees[tree + 1]):
            rest = values[option] - values[trees[tree]]
            while rest and step != 1:
                step, rest = rest, step % rest
    return need + (floor - need) % step if step else need


@borrowing
def _start(
    offsets: np.ndarray, own: np.ndarray, allowed: np.ndarray, fixed: bytes, point: np.ndarray
) -> None:
    """Put each feature in its own cell or, if the box lacks that, in the next one that it has."""
    for feature in range(len(own)):
        cell, start = own[feature], offsets[feature]
        while not (allowed[start + cell] or fixed[feature >> 3] >> (feature & 7) & 1):
            cell = (cell + 1) % (offsets[feature + 1] - start)
        point[feature] = cell


@kernel
def search(
    nodes: np.ndarray,
    roots: np.ndarray,
    sets: np.ndarray,
    offsets: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
    bias: np.ndarray,
    goals: np.ndarray,
    own: np.ndarray,
    allowed: np.ndarray,
    fixed: bytes,
    prices: np.ndarray,
    budget: int,
    work: int,
    marks: np.ndarray,
    point: np.ndarray,
    control: np.ndarray,
) -> tuple[int, int]:
    """Try each goal (see `ScaledTrees`) in the box (see `reach`). Gives a status and a surplus.

    On FOUND, `point` holds the cells and `marks` has a bit for each that is not its `own`. On
    NONE, `marks` has a bit for each fixed feature that the proof used.
    """
    control[WORK], marks[:] = work, 0
    live, starts = live_nodes(nodes, roots, sets, offsets, own, allowed, fixed, marks)
    least, most = np.empty(len(live), np.int64), np.empty(len(live), np.int64)
    for goal in range(len(goals)):
        floor, bound = bound_rows(live, starts, outputs, values, bias, goals[goal], least, most)
        if bound < goals[goal, 2]:
            continue
        _start(offsets, own, allowed, fixed, point)
        need, status, total = goals[goal, 2], STOPPED, 0
        if not len(prices):
            room, path = np.empty((len(own), 2), np.int64), np.empty((len(live), 6), np.int64)
            status, spare = dive(
                nodes, sets, offsets, allowed, live, starts, most, room, path, point, bound - need
            )
            total = need + spare
        if status == STOPPED:
            _start(offsets, own, allowed, fixed, point)
            worth, trees, tests, firsts = options_of(nodes, live, starts, least, most, len(own))
            net = network_of(
                nodes, sets, offsets, allowed, point, prices, worth, trees, tests, firsts
            )
            lifted = _lifted(need, floor, worth, trees)
            status, total = _branch_and_bound(
                net,
                nodes,
                sets,
                live,
                starts,
                most,
                lifted,
                prices,
                budget,
                offsets,
                point,
                control,
            )
        if status == FOUND:
            marks[:] = 0
            for feature in range(len(own)):
                marks[feature >> 3] |= (point[feature] != own[feature]) << (feature & 7)
        if status != NONE:
            return status, total - need
    return NONE, 0

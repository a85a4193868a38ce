"""The kernels of a model counter that records its search, which is a decision-DNNF.

It decides a variable, propagates units, splits the open clauses into components that share no
variable, and remembers each component's result (as do Darwiche's c2d and Thurley's sharpSAT).
Variable v has the literals 2v and 2v + 1.
"""

from typing import NamedTuple

import numpy as np

from fxshap.encodings.arithmetic import ONE, ZERO
from fxshap.encodings.topdown.store import HEADER, intern, product, recall
from fxshap.jit import borrowing

OPEN = -1
DEPTH, TRAIL, WORK = range(3)
COMPONENT, LITERAL, MARK, BEGIN, NEXT, END, PRODUCT, FIRST_CUBE, FIRST_PRODUCT = range(9)


class Formula(NamedTuple):
    """All int32. Clause c is literals[starts[c] : starts[c + 1]]; `uses` is laid out alike."""

    starts: np.ndarray
    literals: np.ndarray
    use_starts: np.ndarray  # per literal
    uses: np.ndarray
    leaves: np.ndarray  # per literal: the register of its probability


class Stack(NamedTuple):
    """All that the search needs to go on after a pause.

    A component lies in `arena` as its numbers of variables and clauses, and then both, ascending.
    A clause that has lost a literal is stored inverted. A frame is one decision in a COMPONENT: the
    LITERAL being tried, the trail's MARK, the parts from BEGIN to END and the PRODUCT of those
    before NEXT, and the outcome of the first branch.
    """

    status: np.ndarray  # int64, by the names above
    frames: np.ndarray  # int32 (depth, 9); NEXT and FIRST_PRODUCT start as OPEN
    arena: np.ndarray  # int32
    holds: np.ndarray  # bool per literal
    trail: np.ndarray  # int32
    scratch: np.ndarray  # int32 (5, literals or clauses)


@borrowing
def search(
    formula: Formula,
    stack: Stack,
    nodes: np.ndarray,
    node_table: np.ndarray,
    memo: np.ndarray,
    memo_table: np.ndarray,
    room: int,
    until: int,
) -> int:
    """The root; or OPEN once the work reaches `until`, or a pool or the arena lacks `room`."""
    status, frames, arena, holds, trail, _ = stack
    while status[WORK] < until and min(len(nodes) - nodes[0], len(memo) - memo[0]) >= room:
        frame = frames[status[DEPTH]]
        component = frame[COMPONENT]
        if frame[NEXT] == OPEN:
            if len(arena) - frame[BEGIN] < room:
                break
            frame[NEXT] = frame[END] = frame[BEGIN]
            frame[PRODUCT] = ONE if _propagate(formula, stack, frame[LITERAL]) else ZERO
            if frame[PRODUCT] == ONE:
                frame[END] = _split(formula, stack, component, frame[BEGIN])
        if frame[PRODUCT] != ZERO and frame[NEXT] < frame[END]:
            part = frame[NEXT]
            frame[NEXT] += 2 + arena[part] + arena[part + 1]
            result = recall(memo, memo_table, _key(arena, part, memo))
            if result == OPEN:
                status[DEPTH] += 1
                below = frames[status[DEPTH]]
                below[COMPONENT], below[LITERAL] = part, _choose(formula, stack, part)
                below[MARK], below[BEGIN] = status[TRAIL], frame[END]
                below[NEXT] = below[FIRST_PRODUCT] = OPEN
            else:
                frame[PRODUCT] = product(nodes, node_table, frame[PRODUCT], result)
            continue
        cube = np.int64(frame[PRODUCT] != ZERO)
        for variable in arena[component + 2 : component + 2 + arena[component]]:
            if cube and (holds[2 * variable] or holds[2 * variable + 1]):
                leaf = formula.leaves[2 * variable + holds[2 * variable + 1]]
                cube = product(nodes, node_table, cube, leaf)
        for literal in trail[frame[MARK] : status[TRAIL]]:
            holds[literal] = False
        status[TRAIL] = frame[MARK]
        if not status[DEPTH]:
            return product(nodes, node_table, cube, frame[PRODUCT])
        if frame[FIRST_PRODUCT] == OPEN:
            frame[FIRST_CUBE], frame[FIRST_PRODUCT], frame[NEXT] = cube, frame[PRODUCT], OPEN
            frame[LITERAL] ^= 1
            continue
        result = _either(nodes, node_table, frame, cube)
        intern(memo, memo_table, _key(arena, component, memo), result)
        status[DEPTH] -= 1
        above = frames[status[DEPTH]]
        above[PRODUCT] = product(nodes, node_table, above[PRODUCT], result)
    return OPEN


@borrowing
def _either(nodes: np.ndarray, table: np.ndarray, frame: np.ndarray, cube: int) -> int:
    """The sum of a frame's two branches."""
    if frame[FIRST_PRODUCT] == ZERO:
        return product(nodes, table, cube, frame[PRODUCT])
    if frame[PRODUCT] == ZERO:
        return product(nodes, table, frame[FIRST_CUBE], frame[FIRST_PRODUCT])
    draft = nodes[nodes[0] + HEADER :]
    draft[0], draft[1] = frame[FIRST_CUBE], frame[FIRST_PRODUCT]
    draft[2], draft[3] = cube, frame[PRODUCT]
    return intern(nodes, table, 4, 0)


@borrowing
def _propagate(formula: Formula, stack: Stack, decision: int) -> bool:
    """Put the literal and all that it forces on the trail. False on a conflict."""
    starts, literals, use_starts, uses, _ = formula
    status, holds, trail = stack.status, stack.holds, stack.trail
    done = status[TRAIL]
    trail[done], holds[decision], status[TRAIL] = decision, True, done + 1
    while done < status[TRAIL]:
        falsified = trail[done] ^ 1
        done += 1
        status[WORK] += 8 * (use_starts[falsified + 1] - use_starts[falsified])
        for use in range(use_starts[falsified], use_starts[falsified + 1]):
            count, last = 0, 0
            for place in range(starts[uses[use]], starts[uses[use] + 1]):
                possible = not holds[literals[place] ^ 1]
                count, last = count + possible, literals[place] if possible else last
            if count == 0:
                return False
            if count == 1 and not holds[last]:
                trail[status[TRAIL]], holds[last] = last, True
                status[TRAIL] += 1
    return True


@borrowing
def _leader(leaders: np.ndarray, variable: int) -> int:
    while leaders[variable] != variable:
        leaders[variable] = leaders[leaders[variable]]
        variable = leaders[variable]
    return variable


@borrowing
def _split(formula: Formula, stack: Stack, component: int, end: int) -> int:
    """Lay out, from `end` on, the components of what is left of this one. Returns their end."""
    starts, literals, holds, arena = formula.starts, formula.literals, stack.holds, stack.arena
    scratch = stack.scratch
    leaders, variable_at, clause_at = scratch[0], scratch[1], scratch[2]
    left, anchors = scratch[3], scratch[4]
    middle = component + 2 + arena[component]
    variables, count = arena[component + 2 : middle], 0
    stack.status[WORK] += 100 + 10 * len(variables) + 20 * arena[component + 1]
    for variable in variables:
        leaders[variable], variable_at[variable], clause_at[variable] = variable, 0, 0
    for item in arena[middle : middle + arena[component + 1]]:
        clause, satisfied, touched = max(item, ~item), False, False
        for place in range(starts[clause], starts[clause + 1]):
            satisfied |= holds[literals[place]]
            touched |= holds[literals[place] ^ 1]
        left[count] = ~clause if touched else clause
        count += not satisfied
    for number in range(count):
        clause, anchor = max(left[number], ~left[number]), -1
        for place in range(starts[clause], starts[clause + 1]):
            if not holds[literals[place] ^ 1]:
                other = _leader(leaders, literals[place] >> 1)
                anchor = other if anchor < 0 else anchor
                leaders[max(anchor, other)] = anchor = min(anchor, other)
        anchors[number] = anchor
    for variable in variables:  # ascending, and a leader is the least of its component
        leaders[variable] = leaders[leaders[variable]]
        variable_at[leaders[variable]] += 1
    for number in range(count):
        clause_at[leaders[anchors[number]]] += 1
    for variable in variables:
        if clause_at[variable]:
            arena[end], arena[end + 1] = variable_at[variable], clause_at[variable]
            variable_at[variable], clause_at[variable] = end + 2, end + 2 + arena[end]
            end += 2 + arena[end] + arena[end + 1]
        if clause_at[leaders[variable]]:
            arena[variable_at[leaders[variable]]] = variable
            variable_at[leaders[variable]] += 1
    for number in range(count):
        arena[clause_at[leaders[anchors[number]]]] = left[number]
        clause_at[leaders[anchors[number]]] += 1
    return end


@borrowing
def _key(arena: np.ndarray, component: int, memo: np.ndarray) -> int:
    """Draft the variables and the shortened clauses. Whole clauses follow from the variables."""
    draft, length = memo[memo[0] + HEADER :], 0
    for place in range(arena[component] + arena[component + 1]):
        draft[length] = arena[component + 2 + place]
        length += place < arena[component] or draft[length] < 0
    return length


@borrowing
def _choose(formula: Formula, stack: Stack, component: int) -> int:
    """A literal of the variable that is in most clauses, above all short ones, with both signs."""
    starts, literals, holds, arena = formula.starts, formula.literals, stack.holds, stack.arena
    middle, scores = component + 2 + arena[component], stack.scratch[0]
    for variable in arena[component + 2 : middle]:
        scores[2 * variable] = scores[2 * variable + 1] = 10
    for item in arena[middle : middle + arena[component + 1]]:
        clause, length = max(item, ~item), 0
        for place in range(starts[clause], starts[clause + 1]):
            length += not holds[literals[place] ^ 1]
        for place in range(starts[clause], starts[clause + 1]):
            scores[literals[place]] += (1 + (length == 2)) * (not holds[literals[place] ^ 1])
    best, most = 0, -1
    for variable in arena[component + 2 : middle]:
        score = np.int64(scores[2 * variable]) * scores[2 * variable + 1]
        if score > most:
            best, most = variable, score
    return 2 * best

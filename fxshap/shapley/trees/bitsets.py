"""The kernels of the background game. A set of background rows is `span` vectors of 512 bits."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fxshap.jit import inlined
from fxshap.shapley.trees.lanes import (
    LANES,
    bit_counts,
    floats,
    load,
    spread,
    store,
    total,
)
from fxshap.shapley.trees.walk import CUT, FEATURE, MISSING, PLACE, PRIOR_PLACE, SET_AT

WEIGHTED_COST = 256
"""Roughly the operations that it takes to add up the weights of one vector of rows."""

unsigned = np.uint64  # spares an index the test for being negative


class Leaves(NamedTuple):
    """What to add up. Each of a leaf's features has an entry, as in `Walk.paths`."""

    starts: np.ndarray  # per edge, where its entries start
    values: np.ndarray  # per edge, zero unless it ends in a leaf
    places: np.ndarray  # per entry, of the feature's last edge
    targets: np.ndarray  # per entry, the row of the scores to add to
    table: np.ndarray  # [i, j]: the Shapley weight of i given players before one, and j after


class Block(NamedTuple):
    """Some background rows, and room for sets of them."""

    planes: np.ndarray  # as in `Background`
    weights: np.ndarray  # per row; empty if they are all 1
    meeting: np.ndarray  # per place, the rows that meet its condition; place 0 has all rows
    failing: np.ndarray  # per k, the rows that reach a leaf but for k conditions


class Instances(NamedTuple):
    """Instances in one group meet the same conditions, down to a depth."""

    cells: np.ndarray  # [instance, feature]
    holds: np.ndarray  # [place, instance]: 1 if it meets the place's condition
    groups: np.ndarray  # [depth, instance]; one more column has the number of groups
    lists: np.ndarray  # rows of scratch: see below
    shares: np.ndarray  # [entry of the current leaf, group]
    scores: np.ndarray  # [target, instance]


_NEW_GROUP, _MEMBER, _MET, _FAILED, LISTS = range(5)


@inlined
def add_scores(
    steps: np.ndarray,
    sets: np.ndarray,
    counts: np.ndarray,
    leaves: Leaves,
    block: Block,
    instances: Instances,
    step: int,
    budget: int,
) -> int:
    """Walk on from a step until about `budget` operations are spent, and return the next step."""
    span, rows = block.planes.shape[1], len(instances.cells)
    while step < len(steps) and budget > 0:
        own = steps[unsigned(step)]
        budget -= rows + _split_background(own, sets, counts, block)
        _split_instances(own, sets, instances)
        groups = instances.groups[unsigned((own[PLACE] >> 1) + 1)]
        count = groups[rows]
        for edge in range(unsigned(2 * step), unsigned(2 * step + 2)):
            value = leaves.values[edge]
            if value != 0:
                start, end = leaves.starts[edge], leaves.starts[edge + unsigned(1)]
                for group in range(unsigned(count)):
                    _share_leaf(leaves.places[start:end], leaves.table, block, instances, group)
                for entry in range(unsigned(end - start)):
                    scores = instances.scores[unsigned(leaves.targets[unsigned(start) + entry])]
                    for row in range(unsigned(rows)):
                        scores[row] += value * instances.shares[entry, unsigned(groups[row])]
                each = span * (end - start + (WEIGHTED_COST if len(block.weights) else 0))
                budget -= (end - start) * (rows + count * each)
        step += 1
    return step


@inlined
def _split_background(step: np.ndarray, sets: np.ndarray, counts: np.ndarray, block: Block) -> int:
    """Find the rows that meet each of a step's two edges, and return the operations spent."""
    planes, meeting, set_at = block.planes, block.meeting, step[SET_AT]
    span, bits, left = planes.shape[1], planes.shape[2] - 1, (step[PLACE] | 1) + 1
    count = 1 if set_at < 0 else counts[step[FEATURE]]
    for part in range(span):
        at = (step[FEATURE] * span + part) * (bits + 1)
        if set_at < 0:
            missing = load(planes, at + bits) & ~(step[MISSING] >> 31)
            chosen = _below(planes, at, bits, step[CUT] + 1) | missing
        else:  # each change between neighbours flips all the cells below it
            chosen = spread(-np.int64(sets[set_at + count - 1]))
            for cell in range(1, count):
                if sets[set_at + cell] != sets[set_at + cell - 1]:
                    chosen = chosen ^ _below(planes, at, bits, np.int64(cell))
        before = load(meeting, step[PRIOR_PLACE] * span + part)
        store(meeting, left * span + part, before & chosen)
        store(meeting, (left + 1) * span + part, before & (chosen ^ -1))
    return span * bits * count


@inlined
def _below(planes: np.ndarray, at: int, bits: int, limit: int) -> np.ndarray:
    """The rows whose cell is less than `limit`, comparing from the lowest bit up."""
    below = spread(0)
    for bit in range(bits):
        zero = load(planes, at + bit)
        below = below & zero | (below | zero) & -(limit >> bit & 1)
    return below


@inlined
def _split_instances(step: np.ndarray, sets: np.ndarray, instances: Instances) -> None:
    """Test the instances, and find their groups below the step. Each group gets a `_MEMBER`."""
    cells, holds, lists = instances.cells, instances.holds, instances.lists
    rows, depth, count = unsigned(len(cells)), step[PLACE] >> 1, 0
    old, new = instances.groups[unsigned(depth)], instances.groups[unsigned(depth + 1)]
    left, right = holds[unsigned(2 * depth + 2)], holds[unsigned(2 * depth + 3)]
    before, feature = holds[unsigned(step[PRIOR_PLACE])], unsigned(step[FEATURE])
    cut, missing, set_at = step[CUT], step[MISSING], step[SET_AT]
    for stale in range(unsigned(2 * old[rows])):
        lists[_NEW_GROUP, stale] = -1
    for row in range(rows):
        cell = cells[row, feature]
        goes_left = sets[set_at + cell] if set_at >= 0 else (cell <= cut) | (cell == missing)
        taken = before[row] & goes_left
        left[row], right[row] = taken, before[row] ^ taken
        key = unsigned(2 * old[row] + taken)
        if lists[_NEW_GROUP, key] < 0:
            lists[_NEW_GROUP, key], lists[_MEMBER, unsigned(count)] = count, row
            count += 1
        new[row] = lists[_NEW_GROUP, key]
    new[rows] = count


@inlined
def _share_leaf(
    places: np.ndarray, table: np.ndarray, block: Block, instances: Instances, group: int
) -> None:
    """Set one group's column of `shares`, for a leaf of value 1 with these conditions."""
    lists, shares, span = instances.lists, instances.shares, block.planes.shape[1]
    row, met, failed = unsigned(lists[_MEMBER, group]), 0, 0
    for entry in range(unsigned(len(places))):
        lists[_MET, unsigned(met)] = lists[_FAILED, unsigned(failed)] = entry
        holds = instances.holds[unsigned(places[entry]), row]
        met, failed, shares[entry, group] = met + holds, failed + 1 - holds, 0
    if not _sort_by_failures(places, lists[_MET, :met], lists[_FAILED, :failed], block):
        return
    if failed:
        loss = _weighted_count(block, table[unsigned(failed - 1), : met + 1], 0, span)
        for entry in lists[_FAILED, :failed]:
            shares[unsigned(entry), group] = -loss
    for entry in lists[_MET, :met]:
        at = places[unsigned(entry)] * span
        shares[unsigned(entry), group] = _weighted_count(
            block, table[unsigned(failed), :met], 1, at
        )


@inlined
def _sort_by_failures(
    places: np.ndarray, met: np.ndarray, failed: np.ndarray, block: Block
) -> bool:
    """Fill `failing` with the rows that meet what the instance `failed`; say if there are any."""
    meeting, failing, span, found = block.meeting, block.failing, block.planes.shape[1], spread(0)
    for part in range(span):
        rows = load(meeting, part)
        for entry in failed:
            rows &= load(meeting, places[unsigned(entry)] * span + part)
        store(failing, part, rows)
        found += bit_counts(rows)
    if not total(found):
        return False
    for index in range(len(met)):
        at = places[unsigned(met[unsigned(index)])] * span
        for part in range(span):
            meets, carry = load(meeting, at + part), spread(0)
            for k in range(index + 1):
                rows = load(failing, k * span + part)
                store(failing, k * span + part, rows & meets | carry)
                carry = rows & (meets ^ -1)
            store(failing, (index + 1) * span + part, carry)
    return True


@inlined
def _weighted_count(block: Block, factors: np.ndarray, first: int, but: int) -> float:
    """The sum of factors[i] times the weight of `failing[first + i]`, less the set at `but`.

    Place 1 is unused, so its set is empty.
    """
    meeting, failing, span = block.meeting, block.failing, block.planes.shape[1]
    sums, weighted = spread(0.0), 0.0
    for index in range(len(factors)):
        at, factor = (first + index) * span, factors[unsigned(index)]
        if len(block.weights):
            for word in range(span * LANES):
                rows = failing[unsigned(at * LANES + word)] & ~meeting[unsigned(but * LANES + word)]
                while rows:
                    weighted += factor * block.weights[unsigned(64 * word + trailing_zeros(rows))]
                    rows &= rows - 1
        else:
            counts = spread(0)
            for part in range(span):
                counts += bit_counts(load(failing, at + part) & (load(meeting, but + part) ^ -1))
            sums += floats(counts) * factor
    return weighted + total(sums)

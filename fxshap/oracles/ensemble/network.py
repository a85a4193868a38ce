"""The live trees as a network of options and features, which `search` maximises over.

A tree is worth the best of its *options* that the point satisfies. An option is a subtree of one
value, with the tests above it; a test is dropped where failing it leads to no less. The tree's
least value is an option without tests.

A feature's *slots* are its runs of allowed cells that no test tells apart. A *link* joins a tree to
a feature, and cuts the slots into the *segments* that this tree tells apart. A *run* is a range of
a link's segments that one option accepts; an option without runs in a link accepts them all.
"""

from typing import NamedTuple

import numpy as np

from fxshap.jit import borrowing, kernel
from fxshap.models.ensemble_sums import CUT, FEATURE, MISSING_CELL, SET_AT, goes_left
from fxshap.oracles.ensemble.reach import CHILD, NODE, PARENT


class Network(NamedTuple):
    """Each table has one more row than it has items, so that the next row ends an item's range."""

    values: np.ndarray  # int64 per option
    trees: np.ndarray  # first option
    features: np.ndarray  # the model's feature, first slot, first link
    slots: np.ndarray  # the cell that stands for it
    links: np.ndarray  # tree, first segment, first run
    segments: np.ndarray  # first slot, last slot; both counted within the feature
    runs: np.ndarray  # option, first segment, last segment


@kernel
def options_of(
    nodes: np.ndarray,
    live: np.ndarray,
    starts: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The options' values, each tree's first option, and the tests with each feature's first.

    Tests are rows (tree, option, node, side), sorted by feature and then by option. Trees of one
    value are left out. `least` and `most` bound each live row's subtree.
    """
    values, trees = np.empty(len(live), np.int64), np.empty(len(starts), np.int32)
    firsts = np.zeros(count + 2, np.int32)
    tests = np.empty((0, 4), np.int32)
    options = kept = 0
    for filling in range(2):
        options = kept = 0
        for tree in range(len(starts) - 1):
            root = starts[tree]
            if least[root] == most[root]:
                continue
            trees[kept], values[options] = options, least[root]
            options += 1
            for row in range(root + 1, starts[tree + 1]):
                value, parent = least[row], live[row, PARENT]
                if value != most[row] or value == least[root] or least[parent] == most[parent]:
                    continue
                values[options], below = value, row
                while parent >= 0:
                    side = below - live[parent, CHILD]
                    if least[below + 1 - 2 * side] < value:
                        node = live[parent, NODE]
                        if filling:
                            at = firsts[nodes[node, FEATURE] + 1]
                            tests[at, 0], tests[at, 1] = kept, options
                            tests[at, 2], tests[at, 3] = node, side
                        firsts[nodes[node, FEATURE] + 2 - filling] += 1
                    below, parent = parent, live[parent, PARENT]
                options += 1
            kept += 1
        if not filling:
            for feature in range(count):
                firsts[feature + 2] += firsts[feature + 1]
            tests = np.empty((firsts[count + 1], 4), np.int32)
    trees[kept] = options
    return values[:options], trees[: kept + 1], tests, firsts


@borrowing
def _cut_into_slots(
    nodes: np.ndarray,
    sets: np.ndarray,
    tests: np.ndarray,
    allowed: np.ndarray,
    own: int,
    prices: np.ndarray,
    slots: np.ndarray,
    upto: np.ndarray,
) -> int:
    """Put one feature's slots into `slots`, and into upto[c] how many start at or before cell c.

    A slot is named by its cheapest cell or, without prices, the one nearest the feature's own.
    """
    cells = len(allowed)
    for cell in range(cells):
        upto[cell] = cell == cells - 1  # for now: whether some test has an edge before the cell
    for test in range(len(tests)):
        node = tests[test, 2]
        if nodes[node, SET_AT] < 0:
            upto[nodes[node, CUT] + 1] = 1
        else:
            for cell in range(1, cells):
                upto[cell] |= (
                    sets[nodes[node, SET_AT] + cell] != sets[nodes[node, SET_AT] + cell - 1]
                )
    count, edge = 0, 1
    for cell in range(cells):
        edge |= upto[cell]
        if edge and allowed[cell]:
            slots[count], edge = cell, 0
            count += 1
        elif allowed[cell] and (
            prices[cell] < prices[slots[count - 1]] if len(prices) else cell <= own
        ):
            slots[count - 1] = cell
        upto[cell] = count
    return count


@borrowing
def _accepted_runs(
    nodes: np.ndarray,
    sets: np.ndarray,
    tests: np.ndarray,
    slots: np.ndarray,
    upto: np.ndarray,
    runs: np.ndarray,
    size: int,
) -> int:
    """Append the runs of slots that pass each option's tests of one feature. Returns the new size.

    An option that no slot satisfies gets the empty run (0, -1).
    """
    first = 0
    while first < len(tests):
        option, end = tests[first, 1], first
        ordered = upto[abs(nodes[tests[first, 2], MISSING_CELL]) - 1]
        low, high, missing, by_set = 0, ordered - 1, ordered < len(slots), False
        while end < len(tests) and tests[end, 1] == option:
            node, right = tests[end, 2], tests[end, 3]
            edge = upto[nodes[node, CUT]] if nodes[node, CUT] >= 0 else 0
            by_set |= nodes[node, SET_AT] >= 0
            low, high = (max(low, edge), high) if right else (low, min(high, edge - 1))
            missing &= (nodes[node, MISSING_CELL] < 0) == right
            end += 1
        before = size
        if not by_set and low <= high:
            runs[size, 0], runs[size, 1], runs[size, 2] = option, low, high
            size += 1
        for slot in range(0 if by_set else len(slots) - missing, len(slots)):
            passes = True
            for test in range(first, end):
                passes &= goes_left(nodes, sets, tests[test, 2], slots[slot]) != tests[test, 3]
            if passes and size > before and runs[size - 1, 2] == slot - 1:
                runs[size - 1, 2] = slot
            elif passes:
                runs[size, 0], runs[size, 1], runs[size, 2] = option, slot, slot
                size += 1
        if size == before:
            runs[size, 0], runs[size, 1], runs[size, 2] = option, 0, -1
            size += 1
        first = end
    return size


@kernel
def network_of(
    nodes: np.ndarray,
    sets: np.ndarray,
    offsets: np.ndarray,
    allowed: np.ndarray,
    own: np.ndarray,
    prices: np.ndarray,
    values: np.ndarray,
    trees: np.ndarray,
    tests: np.ndarray,
    firsts: np.ndarray,
) -> Network:
    room = 1
    for test in range(len(tests)):
        node = tests[test, 2]
        room += 2 if nodes[node, SET_AT] < 0 else abs(nodes[node, MISSING_CELL]) // 2 + 1
    features, slots = np.empty((len(offsets), 3), np.int32), np.empty(offsets[-1], np.int32)
    links, runs = np.empty((len(tests) + 1, 3), np.int32), np.empty((room, 3), np.int32)
    segments = np.empty((2 * room + len(tests), 2), np.int32)
    upto, segment_at = np.empty(offsets[-1] + 1, np.int32), np.full(offsets[-1] + 1, -1, np.int32)
    kept = slot_count = link = segment = size = 0
    for feature in range(len(offsets) - 1):
        own_tests = tests[firsts[feature] : firsts[feature + 1]]
        if not len(own_tests):
            continue
        features[kept, 0], features[kept, 1], features[kept, 2] = feature, slot_count, link
        cells = slice(offsets[feature], offsets[feature + 1])
        width = _cut_into_slots(
            nodes,
            sets,
            own_tests,
            allowed[cells],
            own[feature],
            prices[cells],
            slots[slot_count:],
            upto,
        )
        run = size
        size = _accepted_runs(
            nodes, sets, own_tests, slots[slot_count : slot_count + width], upto, runs, size
        )
        test = 0
        while run < size:
            while own_tests[test, 1] != runs[run, 0]:
                test += 1
            tree, first_run, first_segment = own_tests[test, 0], run, segment
            links[link, 0], links[link, 1], links[link, 2] = tree, segment, run
            segments[segment, 0] = 0
            segment += 1
            while run < size and runs[run, 0] < trees[tree + 1]:
                for edge in (runs[run, 1], np.int32(runs[run, 2] + 1)):
                    if 0 < edge < width and segment_at[edge] <= first_segment:
                        segment_at[edge] = at = segment
                        while segments[at - 1, 0] > edge:
                            segments[at, 0] = segments[at - 1, 0]
                            at -= 1
                        segments[at, 0] = edge
                        segment += 1
                run += 1
            for at in range(first_segment, segment):
                segment_at[segments[at, 0]] = at
                segments[at, 1] = (segments[at + 1, 0] if at + 1 < segment else width) - 1
            for at in range(first_run, run):
                end = segment if runs[at, 2] + 1 == width else segment_at[runs[at, 2] + 1]
                runs[at, 1], runs[at, 2] = segment_at[runs[at, 1]], end - 1
            link += 1
        kept += 1
        slot_count += width
    features[kept, 1], features[kept, 2] = slot_count, link
    links[link, 1], links[link, 2] = segment, size
    return Network(
        values,
        trees,
        features[: kept + 1],
        slots[:slot_count],
        links[: link + 1],
        segments[:segment],
        runs[:size],
    )
